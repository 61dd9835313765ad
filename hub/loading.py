"""`cxrmate.load`: any model name to a model and its processor. No code in the model's folder is run."""

import hashlib
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from huggingface_hub import cached_assets_path
from safetensors import SafetensorError

from cxrmate.configuration_cxrmate import FORMAT_VERSION
from cxrmate.encoders.packed import Replay
from cxrmate.files.libraries import DTYPES, choose_device, choose_dtype, is_experimenting, quiet
from cxrmate.modeling_cxrmate import CXRMateForConditionalGeneration
from cxrmate.processing_cxrmate import CXRMateProcessor

from . import conversion
from .adapters import base_of, is_adapter, merge_adapter
from .locating import AUTHORS_FILES, DEFAULT_MODEL, folder_digest, locate, read_json


def load(
    model: str | Path = DEFAULT_MODEL,
    device: str | torch.device | None = None,
    dtype: str | torch.dtype = "float32",
    **options: Any,
) -> tuple[CXRMateForConditionalGeneration, CXRMateProcessor]:
    """`model` is "openi-small", a folder or a Hub id. The authors' layout is converted once, and the result cached.
    A peft adapter is merged into the model that it belongs to.

    The default device is CUDA if there is one. `dtype="auto"` is bfloat16 where the device computes in it. `options` go
    to `from_pretrained`: `attn_implementation`, `quantization_config`, `device_map` and the like.
    """
    device = choose_device(device)
    if (dtype := choose_dtype(dtype, device)) not in DTYPES:
        raise ValueError(f"dtype must be one of {', '.join(DTYPES)}, not {dtype}")
    if "quantization_config" in options:  # a quantised model is loaded where it stays
        options.setdefault("device_map", device)
    folder = model_folder(model)
    if is_adapter(folder):
        network, processor = load(base_of(folder), device, dtype, **options)
        network = merge_adapter(network, folder)
    else:
        network, processor = _network(folder, dtype, options), CXRMateProcessor.from_pretrained(folder)
    network.config.name_or_path = network.name_or_path = str(model)
    if is_experimenting(device):
        network.model.encoder.replay = Replay.GRAPHS
    return network if "device_map" in options else network.to(device), processor


def _network(folder: Path, dtype: str | torch.dtype, options: dict[str, Any]) -> Any:
    try:
        with quiet():
            network, loading = CXRMateForConditionalGeneration.from_pretrained(
                folder,
                dtype=dtype,
                use_safetensors=True,
                output_loading_info=True,
                ignore_mismatched_sizes=True,
                **options,
            )
    except SafetensorError as error:
        raise ValueError(f"{folder}: its weights are damaged ({error})") from None
    for fault in ("missing_keys", "unexpected_keys", "mismatched_keys"):
        if keys := sorted(loading[fault]):
            raise ValueError(f"{folder}: the weights do not fit config.json; {fault.replace('_', ' ')}: {keys[:5]}")
    vars(network.config).pop("custom_pipelines", None)  # it names a file that only `publish` writes
    return network


def model_identity(model: str | Path) -> str:
    """A digest that tells models apart, whatever they are called."""
    folder = model_folder(model)
    digest = folder_digest(folder)
    if is_adapter(folder):
        return hashlib.sha256(f"{digest} {model_identity(base_of(folder))}".encode()).hexdigest()[: len(digest)]
    return digest


def model_settings(model: str | Path) -> dict[str, Any]:
    """Its config.json, for a caller that has not loaded it yet."""
    folder = model_folder(model)
    return model_settings(base_of(folder)) if is_adapter(folder) else read_json(folder / "config.json")


def model_folder(model: str | Path) -> Path:
    """The model's files, in our layout; or an adapter's."""
    folder = locate(model)
    if is_adapter(folder):
        return folder
    kind = read_json(folder / "config.json").get("model_type")
    if kind == "vision-encoder-decoder":
        return _converted(model)
    if kind != "cxrmate":
        raise ValueError(f"{model}: a {kind} model, not a cxrmate one")
    return folder


def _converted(model: str | Path) -> Path:
    source = locate(model, AUTHORS_FILES)
    target = cached_assets_path("cxrmate", "converted", f"format-{FORMAT_VERSION}") / folder_digest(
        source, AUTHORS_FILES
    )
    with FileLock(f"{target}.lock"):  # a second process waits for the first
        if not target.exists():
            conversion.convert(source, target)
    return target
