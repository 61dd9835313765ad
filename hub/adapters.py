"""Adapters' folders: the model that one belongs to, and merging it into that model.

A LoRA run keeps its own copy of that model in `base/`. The copy and each adapter hold its id in ADAPTER_NOTE, so a
run's folder can move, and a checkpoint is never merged into another run's base.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import nn

from cxrmate.configuration_cxrmate import FORMAT_VERSION
from cxrmate.files.extras import require

from .locating import folder_digest, read_json
from .saving import save
from .weights import first_line

ADAPTER_CONFIG, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"  # peft's names
ADAPTER_NOTE, BASE = "cxrmate_adapter.json", "base"


def is_adapter(folder: Path) -> bool:
    return (folder / ADAPTER_CONFIG).is_file()


def base_of(folder: Path) -> str | Path:
    """The name of the model that the adapter in `folder` changes."""
    named = read_json(folder / ADAPTER_CONFIG).get("base_model_name_or_path")
    if not named:
        raise ValueError(f"{folder / ADAPTER_CONFIG}: it has no base_model_name_or_path; set it to the adapted model")
    if not (folder / ADAPTER_NOTE).exists():  # peft's own
        if Path(named).resolve() == folder.resolve():
            raise ValueError(f"{folder}: it is its own base model; keep the adapter's files in a folder of their own")
        return named
    for base in (folder / BASE, folder.resolve().parent / BASE, Path(named)):
        if (base / ADAPTER_NOTE).exists() and _base_id(base) == _base_id(folder):
            return base
    raise ValueError(f"{folder}: this adapter needs the folder {BASE} of its training run, in it or beside it")


def save_base(model: Any, processor: Any, run: Path) -> None:
    shutil.rmtree(run / BASE, ignore_errors=True)
    save(model, processor, run / BASE)
    _write_note(run / BASE, base=folder_digest(run / BASE))


def note_base(adapter: Path, run: Path, config: Any) -> None:
    """Ties an adapter that peft saved to its run's base. Of the config, training changes only `training_data`."""
    _write_note(adapter, base=_base_id(run / BASE), training_data=config.training_data)


def with_adapter(model: Any, folder: Path, trainable: bool = False) -> Any:
    """A PeftModel. peft itself passes over tensors that do not fit."""
    require("train", "peft")
    from peft import PeftConfig, get_peft_model

    if not (folder / ADAPTER_WEIGHTS).is_file():
        raise ValueError(f"{folder}: it has no {ADAPTER_WEIGHTS}")
    config = PeftConfig.from_pretrained(str(folder), inference_mode=not trainable)
    if config.is_prompt_learning:
        raise ValueError(f"{folder}: an adapter that learns a prompt cannot be merged into the weights")
    config.inference_mode, config.base_model_name_or_path = not trainable, model.name_or_path
    try:
        adapted: Any = get_peft_model(model, config)
        loading = adapted.load_adapter(str(folder), "default", is_trainable=trainable, torch_device="cpu")
    except (KeyError, RuntimeError, SafetensorError, ValueError) as error:
        raise ValueError(f"{folder}: it is damaged, or not for {model.name_or_path} ({first_line(error)})") from None
    if unfit := [*loading.missing_keys, *loading.unexpected_keys]:
        raise ValueError(f"{folder}: its tensors do not fit {model.name_or_path}, such as {unfit[0]}")
    if (folder / ADAPTER_NOTE).exists():
        model.config.training_data = read_json(folder / ADAPTER_NOTE)["training_data"]
    return adapted


def merge_adapter(model: Any, folder: Path) -> Any:
    """An ordinary model, which the fast decoder serves."""
    embeddings, was_tied = model.get_input_embeddings().weight, model.config.tie_word_embeddings
    adapted = with_adapter(model, folder)
    for layer in model.lm_head.modules():  # else what the adapter adds to the head would reach the embeddings too
        if layer._parameters.get("weight") is embeddings:
            layer.weight = nn.Parameter(embeddings.detach().clone())
    if was_tied:
        model.config.tie_word_embeddings = False  # or peft warns of that
    model = adapted.merge_and_unload()
    vars(model).pop("peft_config", None)
    if was_tied and torch.equal(model.lm_head.weight, model.get_input_embeddings().weight):
        model.config.tie_word_embeddings, model.lm_head.weight = True, model.get_input_embeddings().weight
    elif was_tied:
        model.config.text_config.tie_word_embeddings = False
        model._tied_weights_keys, model.all_tied_weights_keys = {}, {}
    for parameter in model.parameters():
        parameter.requires_grad_(parameter.is_floating_point())
    return model


def _base_id(folder: Path) -> str | None:
    return read_json(folder / ADAPTER_NOTE).get("base")


def _write_note(folder: Path, **content: Any) -> None:
    (folder / ADAPTER_NOTE).write_text(json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1))
