"""Running a BERT-like encoder on texts of mixed lengths."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import nn

from .registry import Options

BATCH_TOKENS = 4096
# A batch ends where going on would add more padding than this. On a CPU padding costs as much as text.
PADDING_TOKENS = {"cpu": 64}


class Encoder:
    """A frozen encoder on the device and in the precision that the options ask for."""

    def __init__(self, model: Any, options: Options) -> None:
        try:
            self.device = torch.device(options.device or ("cuda" if torch.cuda.is_available() else "cpu"))
            torch.empty(0, device=self.device)
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"cannot use the device {options.device}: {str(error).splitlines()[0]}") from None
        self.precision = str(options.dtype).removeprefix("torch.")
        if self.precision not in ("float32", "bfloat16", "float16"):
            raise ValueError(f"dtype must be float32, bfloat16 or float16, not {options.dtype}")
        self.model = model.eval().requires_grad_(False).to(self.device, getattr(torch, self.precision))

    def _batches(self, sequences: Sequence[list[int]]) -> Iterator[list[int]]:
        batch: list[int] = []
        padding = 0
        for index in sorted(range(len(sequences)), key=lambda index: -len(sequences[index])):
            if batch:
                width = len(sequences[batch[0]])
                padding += width - len(sequences[index])
                if padding > PADDING_TOKENS.get(self.device.type, BATCH_TOKENS) or width * len(batch) > BATCH_TOKENS:
                    yield batch
                    batch, padding = [], 0
            batch.append(index)
        if batch:
            yield batch

    @torch.inference_mode()
    def __call__(self, sequences: Sequence[list[int]]) -> list[torch.Tensor]:
        """The last layer's float32 states of each sequence of token ids, as (length, width)."""
        states = {}
        for batch in self._batches(sequences):
            rows = [torch.tensor(sequences[index]) for index in batch]
            ids = nn.utils.rnn.pad_sequence(rows, batch_first=True)
            mask = torch.arange(ids.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
            hidden = self.model(input_ids=ids.to(self.device), attention_mask=mask.to(self.device)).last_hidden_state
            for index, row, state in zip(batch, rows, hidden, strict=True):
                states[index] = state[: len(row)].to(torch.float32, copy=True)
        return [states[index] for index in range(len(sequences))]
