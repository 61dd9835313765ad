"""The launch scripts' arguments: TrainingArguments and ours, from a recipe and the command line."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

import torch
import yaml
from transformers import HfArgumentParser, TrainingArguments

RECIPES = Path(__file__).with_name("recipes")


def option(default: Any, text: str) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass
class ReportArguments(TrainingArguments):
    """`metric_for_best_model` is "loss" or any of cxrmate's metrics, which is then scored on generated reports."""

    ddp_find_unused_parameters: bool | None = option(False, "Every trainable parameter is used in every step.")
    model: str | None = option(None, "The model to start from: a folder, a Hub id or openi-small.")
    dataset: str | None = option(None, "A manifest, or a folder made by `cxrmate prepare`.")
    train_split: str = option("train", "A manifest without splits is all training data.")
    eval_split: str = option("validation", "The split that selects checkpoints.")
    max_images: int = option(5, "A study with more images gives a random subset.")
    augment: bool = option(True, "The paper's random crop and rotation.")
    jitter: float = option(0.0, "Also zoom in, and change contrast and gamma, by up to this share.")
    single_image_share: float = option(0.0, "How often a study keeps only one of its images.")
    cache_images: bool = option(False, "Freeze the encoder and keep its output in memory. Needs --augment false.")
    clean_reports: bool = option(
        False, "In English training reports, drop XXXX and comparisons, and put findings first."
    )
    reword_reports: int = option(
        0, "In English training reports, give findings standard words, and keep only sentences that so many share."
    )
    generation_num_beams: int | None = option(None, "Beams for validation reports. Default: the model's.")
    max_new_tokens: int | None = option(None, "The longest report to generate. Default: the model's.")

    def __post_init__(self) -> None:
        if self.cache_images and self.augment:
            raise ValueError("--cache_images needs --augment false, since no augmented image comes twice")
        self.remove_unused_columns = False
        if self.eval_strategy == "no":
            self.metric_for_best_model, self.load_best_model_at_end = None, False
        if not torch.accelerator.is_available():
            self.use_cpu, self.dataloader_pin_memory = True, False
        super().__post_init__()


@dataclass
class SFTArguments(ReportArguments):
    """Without `model`, a new one is built from `architecture`, `tokenizer` and `encoder_weights`."""

    architecture: dict | str | None = option(None, "CXRMateConfig's arguments, as JSON. Default: the paper's.")
    tokenizer: str | None = option(None, "A folder or Hub id with a tokenizer.json. Default: train a vocabulary.")
    vocab_size: int = option(30000, "The most entries of a vocabulary that is trained.")
    encoder_weights: str | None = option(None, "A warm start: a Hub id, a folder or a file; `timm` for timm's own.")
    encoder_learning_rate: float | None = option(None, "The backbone's rate. Default: learning_rate.")
    frozen: str | None = option(None, "A regular expression: parameters whose names hold a match are not trained.")
    finding_loss_weight: float = option(0.0, "Weight of an auxiliary loss on the findings that English reports state.")
    finding_bias: float = option(0.0, "With that loss, added to the findings' logits once training ends.")
    finding_slope: float = option(
        0.0, "With that loss and reword_reports, the decoder learns to write with the chance sigmoid(slope * logit)."
    )
    borrowed_findings_share: float = option(
        0.0, "With that loss and reword_reports, how often a target also states another study's findings."
    )


@dataclass
class RLArguments(ReportArguments):
    reward: str = option("radgraph-f1", "A metric, `module:function` or `file.py:function`; or a mix: 0.7*a+0.3*b.")
    entropy_weight: float = option(0.05, "EAST's lambda. 0 is plain SCST.")
    top_k: int = option(50, "Sample among this many likeliest tokens.")
    log_reports: bool = option(False, "Write roll-outs to reports-RANK.jsonl in output_dir.")


Arguments = TypeVar("Arguments", bound=ReportArguments)


def parse(kind: type[Arguments], argv: Sequence[str] | None = None) -> Arguments:
    """`--config` is a YAML file or a bundled recipe's name. The command line overrides it."""
    parser = HfArgumentParser(kind, allow_abbrev=False)
    first = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for reader in (first, parser):
        reader.add_argument("--config", help=f"A YAML recipe, or one of: {', '.join(_recipe_names())}.")
    if recipe := first.parse_known_args(argv)[0].config:
        parser.set_defaults(**_read_recipe(recipe, kind))
    values = vars(parser.parse_args(argv))
    del values["config"]
    if not values["dataset"]:
        raise ValueError("--dataset is needed: a manifest, or a folder made by `cxrmate prepare`")
    return kind(**values)


def _recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.yaml"))


def _read_recipe(name: str, kind: type) -> dict[str, Any]:
    path = RECIPES / f"{name}.yaml" if name in _recipe_names() else Path(name)
    try:
        recipe = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise ValueError(f"{path}: not YAML ({' '.join(str(error).split())})") from None
    if not isinstance(recipe, dict):
        raise ValueError(f"{path}: a recipe is a mapping from arguments to values")
    if unknown := recipe.keys() - {argument.name for argument in fields(kind)}:
        raise ValueError(f"{path}: no such argument: {', '.join(sorted(map(str, unknown)))}")
    # YAML reads a bare `no` as false.
    return {name: "no" if value is False and name.endswith("_strategy") else value for name, value in recipe.items()}
