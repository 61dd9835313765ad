"""Running a BERT-like encoder on texts of mixed lengths."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from cxrmate.decoding.kernels import PackedLinear, uses_onednn
from cxrmate.files.libraries import choose_device, choose_dtype

from .registry import Options

BATCH_TOKENS = 4096
# A batch ends where going on would add more padding than this. On a CPU padding costs as much as text.
PADDING_TOKENS = {"cpu": 64}


@contextmanager
def inference() -> Iterator[None]:
    """No autograd, and no autocast: a reward is the same inside a training step as outside."""
    with torch.inference_mode(), torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        yield


class _Packed(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = PackedLinear(linear.weight, linear.bias, linear.weight.dtype)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.packed(x)


class Encoder:
    """A frozen encoder on the device and in the precision that the options ask for."""

    def __init__(self, model: Any, options: Options) -> None:
        self.device = choose_device(options.device or None)
        self.precision = choose_dtype(options.dtype, self.device)
        if self.precision not in ("float32", "bfloat16", "float16"):
            raise ValueError(f"dtype must be float32, bfloat16, float16 or auto, not {options.dtype}")
        self.model = model.eval().requires_grad_(False).to(self.device, getattr(torch, self.precision))
        if uses_onednn(self.device, self.model.dtype):
            for name, module in list(self.model.named_modules()):
                if isinstance(module, nn.Linear):
                    self.model.set_submodule(name, _Packed(module))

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

    @inference()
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
