"""The prompts' keys and values, computed once a step: for both the roll-outs and the pass that is learnt from."""

from contextlib import suppress
from inspect import signature
from typing import Any

from torch import Tensor
from transformers import DynamicCache


class _FilledError(Exception):
    pass


def _stop(*_: Any) -> None:
    raise _FilledError


def prompt_cache(model: Any, prompts: Tensor, image_embeds: Tensor) -> Any:
    """Of all but each prompt's last token, with gradients. `model` is a CXRMateModel.

    Nothing reads the last layer's output for these tokens, so the pass stops once that layer's keys are stored.
    """
    cache = DynamicCache()
    with model.language_model.layers[-1].self_attn.o_proj.register_forward_pre_hook(_stop), suppress(_FilledError):
        model(prompts[:, :-1], image_embeds=image_embeds[:, :-1], **cache_arguments(model, cache))
    return cache


def cache_arguments(model: Any, cache: Any) -> dict[str, Any]:
    name = "cache" if "cache" in signature(model.language_model.forward).parameters else "past_key_values"
    return {name: cache, "use_cache": True}  # transformers renamed it
