"""Roll-outs: reports drawn from the policy, and their log-probabilities under it."""

from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from inspect import signature
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import DynamicCache

from cxrmate.decoding.grammar import Grammar

from .losses import entropies, sampled_log_probabilities


@dataclass(frozen=True)
class Prompts:
    """A batch's prompts, computed once a step for both the roll-outs and the pass that is learnt from."""

    ids: Tensor
    findings_only: Tensor
    image_embeds: Tensor
    cache: Any  # the keys and values of all but each prompt's last token, with gradients


class Scored(NamedTuple):
    """For each sequence. Tokens that the grammar forced do not count."""

    log_probability: Tensor  # summed, under the distribution that is sampled
    entropy: Tensor  # a token
    cross_entropy: Tensor  # a token, over the whole vocabulary: teacher forcing's loss


class _FilledError(Exception):
    pass


def read_prompts(body: Any, inputs: dict[str, Any]) -> Prompts:
    """`body` is a CXRMateModel, and `inputs` is the processor's output."""
    ids, cache = inputs["input_ids"], DynamicCache()
    with torch.no_grad():
        image_embeds = body.embed_images(ids, inputs["pixel_values"], inputs.get("finding_states"))
    with _stopping_at_the_last_keys(body.language_model), suppress(_FilledError):
        body(ids[:, :-1], image_embeds=image_embeds[:, :-1], **_cache_arguments(body, cache))
    return Prompts(ids, inputs.get("findings_only", torch.zeros(len(ids), dtype=torch.bool)), image_embeds, cache)


def roll_out(model: Any, prompts: Prompts, draws: Tensor, top_k: int) -> Tensor:
    """(studies, sequences, tokens), padded on the right: a sequence for each row of `draws`."""
    studies, sequences, tokens = draws.shape
    ids = model.generate(
        input_ids=prompts.ids,
        image_embeds=prompts.image_embeds,
        findings_only=prompts.findings_only,
        prompt_cache=prompts.cache,
        draws=draws,
        do_sample=True,
        top_k=top_k,
        top_p=1.0,
        temperature=1.0,
        num_return_sequences=sequences,
        max_new_tokens=tokens,
    )
    return ids[:, prompts.ids.shape[1] :].unflatten(0, (studies, sequences))


def score(model: Any, body: Any, grammar: Grammar, prompts: Prompts, sequences: Tensor, top_k: int) -> Scored:
    """Of (studies, sequences, tokens), in one pass. It uses up the prompts' cache."""
    each = sequences.shape[1]
    tokens = sequences.flatten(0, 1)
    is_real = tokens != body.config.pad_token_id
    length = int(is_real.sum(1).max())
    tokens, is_real = tokens[:, :length], is_real[:, :length]
    steps = [grammar.phases(prompts.ids, prompts.findings_only).repeat_interleave(each)]
    for column in tokens.T[:-1]:
        steps.append(grammar.after[steps[-1], column])
    phases = torch.stack(steps, 1)
    chosen = grammar.free[phases, 0] & is_real

    if each > 1:
        prompts.cache.batch_repeat_interleave(each)
    ids = torch.cat([prompts.ids.repeat_interleave(each, 0), tokens[:, :-1]], 1)
    logits = model(input_ids=ids, logits_to_keep=chosen, **_cache_arguments(body, prompts.cache)).logits.float()

    def total(values: Tensor) -> Tensor:
        return logits.new_zeros(chosen.shape).masked_scatter(chosen, values).sum(1).view(sequences.shape[:2])

    counts = chosen.sum(1).view(sequences.shape[:2])
    return Scored(
        total(sampled_log_probabilities(logits, grammar.allowed[phases[chosen]], tokens[chosen], top_k)),
        total(entropies(logits)) / counts,
        total(logits.logsumexp(1) - logits.gather(1, tokens[chosen][:, None])[:, 0]) / counts,
    )


def _stopping_at_the_last_keys(decoder: Any) -> AbstractContextManager[Any]:
    """Nothing reads the last layer's output for a prompt. Only a Llama's layers are known here."""

    def stop(*_: Any) -> None:
        raise _FilledError

    try:
        return decoder.layers[-1].self_attn.o_proj.register_forward_pre_hook(stop)
    except AttributeError:
        return nullcontext()


def _cache_arguments(body: Any, cache: Any) -> dict[str, Any]:
    name = "cache" if "cache" in signature(body.language_model.forward).parameters else "past_key_values"
    return {name: cache, "use_cache": True}  # transformers renamed it
