"""Reading other people's checkpoints without running any code that they hold."""

import pickle
from pathlib import Path
from typing import Any


def read_checkpoint(path: Path, shown_as: Path | None = None) -> Any:
    """A safetensors file, or a PyTorch file of tensors and plain containers. Errors name `shown_as`, or else `path`."""
    import torch
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        return load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError) as error:
        raise ValueError(f"{shown_as or path}: damaged, or holds more than tensors; download it again") from error
