"""The layers that turn an encoder's token vectors into tags, and into each result's exams."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from .examples import TAGS

REACH = 12  # tokens further than this from a result share one position


class BothWays(nn.Module):
    """An LSTM in each direction over padded rows. Packed sequences would miss oneDNN's fast kernel."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.forwards, self.backwards = (nn.LSTM(width, hidden, batch_first=True) for _ in range(2))

    def forward(self, rows: Sequence[Tensor]) -> list[Tensor]:
        ahead = self.forwards(pad_sequence(list(rows), True))[0]
        back = self.backwards(pad_sequence([row.flip(0) for row in rows], True))[0]
        return [torch.cat([a[: len(r)], b[: len(r)].flip(0)], 1) for r, a, b in zip(rows, ahead, back, strict=True)]


class Standardise(nn.Module):
    """A few dimensions of an encoder's middle layers are so large that they would drown the rest."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def fit(self, vectors: Tensor) -> None:
        self.mean, self.spread = vectors.mean(0), vectors.std(0).clamp(min=1e-3)

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors - self.mean) / self.spread


class Heads(nn.Module):
    def __init__(self, width: int, hidden: int = 128, dropout: float = 0.3) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.standardise = Standardise(width)
        self.narrow = nn.Sequential(nn.LayerNorm(width), self.dropout, nn.Linear(width, 2 * hidden), nn.GELU())
        self.context = BothWays(2 * hidden, hidden)
        self.tag = nn.Linear(2 * hidden, len(TAGS))
        self.candidate, self.result = nn.Linear(2 * hidden, hidden), nn.Linear(2 * hidden, hidden)
        self.position, self.in_result = nn.Embedding(2 * REACH + 1, hidden), nn.Embedding(2, hidden)
        self.between = BothWays(hidden, hidden // 2)
        self.link = nn.Sequential(nn.Linear(3 * hidden, hidden), nn.GELU(), nn.Linear(hidden, 1))
        for table in (self.position, self.in_result):
            nn.init.normal_(table.weight, std=0.3)

    def states(self, vectors: Sequence[Tensor]) -> list[Tensor]:
        rows = self.narrow(self.standardise(torch.cat(list(vectors)))).split(list(map(len, vectors)))
        return [self.dropout(row + more) for row, more in zip(rows, self.context(rows), strict=True)]

    def exam_logits(self, states: Sequence[Tensor], results: Sequence[Sequence[range]]) -> list[Tensor]:
        """For each result of each sentence (tokens,). The sentence is read again, with the results marked."""
        marked, own = [], []
        for state, spans in zip(states, results, strict=True):
            index = torch.arange(len(state), device=state.device)
            offsets = [index - index.clamp(span.start, span.stop - 1) for span in spans]
            if offsets:
                tokens = self.candidate(state)
                plain = tokens + self.in_result((torch.stack(offsets) == 0).any(0).long())
            for span, offset in zip(spans, offsets, strict=True):
                result = self.result(state[span.start : span.stop].mean(0))
                marked.append(plain + result + self.position(offset.clamp(-REACH, REACH) + REACH))
                own.append(torch.cat([marked[-1], tokens * result], 1))
        if not marked:
            return []
        logits = self.link(torch.cat([torch.cat(self.between(marked)), torch.cat(own)], 1))
        return list(logits[:, 0].split(list(map(len, marked))))
