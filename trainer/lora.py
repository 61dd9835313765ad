"""LoRA, through peft. Beside the adapters, the small parts that join the encoder to the decoder are trained whole.

A run without LoRA does not import peft.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from cxrmate.data.vocabulary import MARKER_SETTINGS
from cxrmate.files.extras import require
from cxrmate.hub.adapters import BASE, base_of, save_base, with_adapter

from .arguments import ReportArguments, SFTArguments

JOINING_PARTS = (
    *("model.encoder.layer_norm", "model.encoder.projection", "model.encoder.finding_head"),
    *("model.source_embeddings", "model.finding_embeddings"),
)
BACKBONE, DECODER = "model.encoder.backbone", "model.language_model"


def adapted(model: Any, args: ReportArguments, checkpoint: Path | None) -> Any:
    """A PeftModel. A run that resumes keeps the adapter's shape that it began with."""
    require("train", "peft")
    from peft import LoraConfig, get_peft_model

    model.name_or_path = str(Path(args.output_dir, BASE).resolve())
    if checkpoint:
        model = with_adapter(model, checkpoint, trainable=True)
    else:
        model = get_peft_model(model, LoraConfig(**_lora_settings(model, args)))
    model.create_or_update_model_card = lambda folder: None  # peft's is a blank form, with a local path on it
    return model


def keep_base(model: Any, processor: Any, run: Path, checkpoint: Path | None) -> None:
    """Leaves in the run's folder the model that the PeftModel `model` adapts."""
    if checkpoint is None:
        with _unwrapped(model, _original):
            save_base(model.get_base_model(), processor, run)
    elif not (run / BASE).exists() or not (run / BASE).samefile(base_of(checkpoint)):
        shutil.copytree(base_of(checkpoint), run / BASE, dirs_exist_ok=True)


def merged(model: Any) -> AbstractContextManager[None]:
    """Within it, merged copies stand in for the decoder's adapted layers, so that the fast decoder serves the model."""
    return _unwrapped(model, _merged_copy, keep="model.encoder.")


def trained_part(module: Any) -> Any:
    """Of a part that is trained whole, peft trains a copy."""
    return module.modules_to_save["default"] if hasattr(module, "modules_to_save") else module


def _lora_settings(model: Any, args: ReportArguments) -> dict[str, Any]:
    modules = dict(model.named_modules())
    linear = {name: module for name, module in modules.items() if isinstance(module, nn.Linear | Conv1D)}
    asked, also_whole = args.lora_target_modules or [], args.lora_modules_to_save or []
    for name in {*asked, *also_whole} - {"all-linear"}:
        if not any(_is_named(module, [name]) for module in modules):
            raise ValueError(f"this model has no module {name} for LoRA to train")
    whole = [name for name in JOINING_PARTS if name in modules] + also_whole
    if isinstance(args, SFTArguments) and not (args.model or args.encoder_weights):
        whole.append(BACKBONE)  # it is random

    targets: str | list[str] = asked
    if asked in ([], ["all-linear"]):
        parts = [DECODER, BACKBONE] if asked and BACKBONE not in whole else [DECODER]
        targets = [name for name in linear if name.startswith(tuple(parts))]
    # Only the markers' rows of the embeddings are trained, unless more is asked for.
    tables = [name for name, module in modules.items() if module in (model.get_input_embeddings(), model.lm_head)]
    markers = [getattr(model.config, setting) for setting in MARKER_SETTINGS.values()]
    rows = {name: markers for name in tables if not _is_named(name, [*asked, *also_whole])}
    trains_a_tied_table = model.config.tie_word_embeddings and len(rows) < len(tables)
    return {
        "r": args.lora_r,
        **{name: getattr(args, name) for name in ("lora_alpha", "lora_dropout", "use_rslora", "use_dora")},
        "target_modules": targets,
        "fan_in_fan_out": any(isinstance(module, Conv1D) for module in linear.values()),
        "modules_to_save": whole,
        "trainable_token_indices": rows if rows and not trains_a_tied_table else None,
        "ensure_weight_tying": trains_a_tied_table,
    }


def _is_named(module: str, names: list[str]) -> bool:
    """As peft matches: by the end of the name."""
    return any(f".{module}".endswith(f".{name}") for name in names)


@contextmanager
def _unwrapped(model: Any, plain: Callable[[Any], nn.Module], keep: str | None = None) -> Iterator[None]:
    """Puts `plain(wrapper)` in the place of each of peft's wrappers, but for those whose names hold `keep`."""
    wrappers: dict[str, nn.Module] = {}
    inside = "."
    for name, module in model.named_modules():
        if hasattr(type(module), "adapter_layer_names") and not name.startswith(inside) and not (keep and keep in name):
            wrappers[name], inside = module, f"{name}."
    try:
        with torch.no_grad(), torch.autocast(model.device.type, enabled=False):
            for name, wrapper in wrappers.items():
                model.set_submodule(name, plain(wrapper))
        yield
    finally:
        for name, wrapper in wrappers.items():
            model.set_submodule(name, wrapper)


def _original(wrapper: Any) -> nn.Module:
    return wrapper.get_base_layer() if hasattr(type(wrapper), "get_base_layer") else wrapper.original_module


def _merged_copy(wrapper: Any) -> nn.Module:
    """Merging in place and undoing it would round the base's weights a little more at each step."""
    wrapper = deepcopy(wrapper)
    if hasattr(type(wrapper), "unload_and_optionally_merge_module"):
        return wrapper.unload_and_optionally_merge_module(merge=True, safe_merge=False, adapter_names=None)
    wrapper.merge()
    return wrapper.get_base_layer()
