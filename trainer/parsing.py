"""Arguments from the command line, over a recipe's, over those that the starting model suggests."""

import argparse
import logging
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import yaml
from transformers import HfArgumentParser

from cxrmate.files.libraries import choose_device, choose_dtype, has_fast_bfloat16

from .arguments import ReportArguments, SFTArguments
from .suggestions import suggested_arguments

RECIPES = Path(__file__).with_name("recipes")
NEW_MODEL_ONLY = ("tokenizer", "vocab_size", "encoder_weights", "decoder_weights")
LORA_ONLY = ("lora_", "use_rslora", "use_dora")  # how their names begin
Arguments = TypeVar("Arguments", bound=ReportArguments)
logger = logging.getLogger(__name__)


def parse(kind: type[Arguments], argv: Sequence[str] | None = None) -> Arguments:
    """`--config` is a YAML file or a bundled recipe's name."""
    parser = HfArgumentParser(kind, allow_abbrev=False)
    parser.add_argument("--config", help=f"A YAML recipe, or one of: {', '.join(_recipe_names())}.")
    typed = _typed(parser, argv)
    recipe = _read_recipe(typed["config"], kind) if "config" in typed else {}
    if recipe.get("bf16") == "auto":
        recipe["bf16"] = has_fast_bfloat16(choose_device("cpu" if (recipe | typed).get("use_cpu") else None))
    if model := (recipe | typed).get("model"):
        if given := [name for name in NEW_MODEL_ONLY if name in typed]:
            raise ValueError(f"--{given[0]} is for a new model, and --model names a trained one")
        if "model" in typed:  # it takes the place of the new model that the recipe describes
            recipe = {name: value for name, value in recipe.items() if name != "architecture" or "model" in recipe}
        if kind is SFTArguments:
            recipe = suggested_arguments(model, recipe | typed) | recipe
    if not (recipe | typed).get("use_peft") and (given := [name for name in typed if name.startswith(LORA_ONLY)]):
        raise ValueError(f"--{given[0]} needs --use_peft")
    if "metric_for_best_model" in typed and (recipe | typed).get("eval_strategy") == "no":
        if "eval_strategy" in typed:
            logger.warning("--eval_strategy no saves the last model, so --metric_for_best_model is not used")
        recipe.pop("eval_strategy", None)
    parser.set_defaults(**recipe)
    values = vars(parser.parse_args(argv))
    del values["config"]
    if not values["dataset"]:
        raise ValueError("--dataset is needed: a manifest, or a folder made by `cxrmate prepare`")
    args = kind(**values)
    if args.bf16:
        choose_dtype("bfloat16", args.device)  # it warns where that is slow
    return args


def _typed(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> dict[str, Any]:
    """The arguments that stand on the command line."""
    unset = object()
    blank = argparse.Namespace(**dict.fromkeys(vars(parser.parse_args(argv)), unset))
    return {name: value for name, value in vars(parser.parse_args(argv, blank)).items() if value is not unset}


def _recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.yaml"))


class _UniqueKeys(yaml.SafeLoader):
    """YAML lets the last of two equal keys win in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for key, _ in reversed(node.value):
            if keys.count(key.value) > 1:
                raise ValueError(f"line {key.start_mark.line + 1}: {key.value} is set twice")
        return super().construct_mapping(node, deep)


def _read_recipe(name: str, kind: type) -> dict[str, Any]:
    path = RECIPES / f"{name}.yaml" if name in _recipe_names() else Path(name)
    try:
        recipe = yaml.load(path.read_bytes(), _UniqueKeys)
    except yaml.YAMLError as error:
        raise ValueError(f"{path}: not YAML ({' '.join(str(error).split())})") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if not isinstance(recipe, dict):
        raise ValueError(f"{path}: a recipe is a mapping from arguments to values")
    if unknown := recipe.keys() - {argument.name for argument in fields(kind) if argument.init}:
        raise ValueError(f"{path}: no such argument: {', '.join(sorted(map(str, unknown)))}")
    # YAML reads a bare `no` as false.
    return {name: "no" if value is False and name.endswith("_strategy") else value for name, value in recipe.items()}
