"""Reading other people's checkpoints, and fitting their tensors to our modules."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from cxrmate.files.checkpoints import read_checkpoint
from cxrmate.files.libraries import quiet

NAMES_SHOWN = 20


def read_tensors(path: Path) -> dict[str, Tensor]:
    """From a folder's safetensors files, one such file, or a PyTorch file, in which no code is run."""
    if path.is_dir():
        if not (files := sorted(path.glob("model*.safetensors"))):
            raise ValueError(f"{path}: it has no model.safetensors")
        return {name: tensor for file in files for name, tensor in read_tensors(file).items()}
    tensors = read_checkpoint(path)
    return tensors.get("state_dict_ema") or tensors.get("state_dict") or tensors.get("model") or tensors


def load_pretrained(auto_class: Any, folder: Path, source: str, wanted: str) -> Any:
    """A transformers model in float32, of which no weight that we use is random. No code in the folder is run."""
    try:
        with quiet():
            options = {"dtype": torch.float32, "trust_remote_code": False, "output_loading_info": True}
            network, loading = auto_class.from_pretrained(folder, **options)
    except (OSError, RuntimeError, SafetensorError, ValueError) as error:
        raise ValueError(f"{source}: it does not load as {wanted} ({first_line(error)})") from None
    if missing := sorted(name for name in loading["missing_keys"] if "pooler" not in name):
        raise ValueError(f"{source}: as {wanted}, it lacks {len(missing)} tensors, such as {missing[0]}")
    return network


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def fill(module: nn.Module, tensors: Mapping[str, Tensor], their_name: Callable[[str], str], source: object) -> None:
    """Loads `tensors` into `module`, or names each that is missing, extra or misshapen, as its source calls it."""
    ours = module.state_dict()
    names = {their_name(name): name for name in ours}
    faults = {
        "missing": [name for name in names if name not in tensors],
        "extra": [name for name in tensors if name not in names],
        "misshapen": [
            f"{name} is {list(tensor.shape)}, not {list(ours[names[name]].shape)}"
            for name, tensor in tensors.items()
            if name in names and tensor.shape != ours[names[name]].shape
        ],
    }
    if any(faults.values()):
        listed = (
            f"{len(found)} {kind}: {', '.join(found[:NAMES_SHOWN])}{', ...' * (len(found) > NAMES_SHOWN)}"
            for kind, found in faults.items()
            if found
        )
        raise ValueError(f"{source}: its tensors do not fit the model; {'; '.join(listed)}")
    module.load_state_dict({name: tensors[theirs].to(ours[name].dtype) for theirs, name in names.items()}, assign=True)
