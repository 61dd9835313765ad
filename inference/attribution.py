"""What in a study made the model write a sentence: places of its images, or findings of its prompt.

A sentence is a list of token ids. Maps are (sentences, images, side, side).
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from cxrmate.decoding.segments import Source, is_picture, sources_of
from cxrmate.encoders.encoder import as_grid
from cxrmate.modeling_cxrmate import body_of


@dataclass(frozen=True)
class Sight:
    """One study as the encoder left it, so that no image is encoded twice."""

    prompt: Tensor  # (length,): its ids up to [BOS], without padding. The study's own images come first
    embeds: Tensor  # (length, hidden)
    features: Tensor  # (images, side, side, width), without a prior's images
    tokens_per_image: int
    present: list[int]  # the head's findings that the prompt gives as present


@contextmanager
def keeping_features(model: Any) -> Iterator[list[Tensor]]:
    """Gives a list that gains the encoder's features, before any pooling, whenever this thread runs the encoder."""
    kept: list[Tensor] = []
    thread = threading.get_ident()

    def keep(layer: Any, inputs: Any, features: Tensor) -> None:
        if threading.get_ident() == thread:
            kept.append(features)

    with body_of(model).encoder.layer_norm.register_forward_hook(keep):
        yield kept


def sights(model: Any, input_ids: Tensor, seen: Any, kept: list[Tensor]) -> list[Sight]:
    """Of a batch of prompts, what `model.see` made of them, and the features that were kept meanwhile."""
    all_features = torch.cat(kept)
    sources = sources_of(input_ids, model.config)
    picture_tokens = is_picture(sources).sum(1)
    tokens = int(picture_tokens.sum()) // len(all_features)
    found = []
    for row, features in enumerate(as_grid(all_features).split((picture_tokens // tokens).tolist())):
        own = (sources[row] == Source.IMAGE).nonzero()[:, 0]
        span = slice(int(own[0]), input_ids[row].tolist().index(model.config.bos_token_id) + 1)
        present = [] if seen.prompted is None else seen.prompted[row].nonzero()[:, 0].tolist()
        prompt, embeds = input_ids[row, span], seen.embeds[row, span]
        found.append(Sight(prompt, embeds, features[: len(own) // tokens], tokens, present))
    return found


@torch.no_grad()
def head_maps(model: Any, sight: Sight, findings: list[int]) -> Tensor:
    """One sentence's maps: the finding head's logits, averaged over its findings."""
    return body_of(model).encoder.finding_head(sight.features)[..., findings].mean(-1)


@torch.enable_grad()
def attention_maps(model: Any, sight: Sight, sentences: Sequence[list[int]]) -> Tensor:
    """The attention that a sentence gives each image token, where more of it would make the sentence likelier.

    That is attention times its gradient (Chefer et al., 2021), which equals the cached value times its gradient. So
    the prompt is computed once, and only the sentences' own tokens are differentiated.
    """
    with torch.no_grad():
        prefill = model(sight.prompt[None, :-1], image_embeds=sight.embeds[None, :-1], use_cache=True, logits_to_keep=1)
    name = "cache" if "cache" in prefill else "past_key_values"  # transformers renamed it
    prefill[name].batch_repeat_interleave(len(sentences))
    values = [layer.values.requires_grad_() for layer in prefill[name].layers]  # (sentences, heads, length, width)
    score = _log_probabilities(model, sight, sentences, **{name: prefill[name]}).sum()
    pairs = zip(values, torch.autograd.grad(score, values), strict=True)
    support = torch.stack([(value.detach() * gradient).float().sum(-1).relu().sum(1) for value, gradient in pairs])
    by_image = support.sum(0)[:, : len(sight.features) * sight.tokens_per_image].reshape(-1, sight.tokens_per_image)
    return as_grid(by_image).unflatten(0, (len(sentences), -1))


@torch.enable_grad()
def gradient_maps(model: Any, sight: Sight, sentences: Sequence[list[int]]) -> Tensor:
    """For a model that reads an image as one token: each place's share of that token, along the gradient.

    That is Grad-CAM (Selvaraju et al., 2017).
    """
    embeds = sight.embeds.repeat(len(sentences), 1, 1).requires_grad_()
    score = _log_probabilities(model, sight, sentences, image_embeds=embeds, use_cache=False).sum()
    [gradient] = torch.autograd.grad(score, embeds)
    places = body_of(model).encoder.projection(sight.features).detach()
    return torch.einsum("sih,iyxh->siyx", gradient[:, : len(places)].float(), places.float())


@torch.no_grad()
def finding_gains(model: Any, sight: Sight, pieces: Sequence[list[int]], findings: Sequence[int]) -> Tensor:
    """(pieces, findings): the nats that each piece of a report loses when a finding is taken out of the prompt."""
    embeds = sight.embeds.repeat(1 + len(findings), 1, 1)
    slots = (sources_of(sight.prompt[None], model.config)[0] == Source.FINDING_SLOT).nonzero()[:, 0]
    absent = body_of(model).finding_embeddings.weight[::2]
    for row, finding in enumerate(findings, 1):
        embeds[row, slots[finding]] = absent[finding]
    report = [token for piece in pieces for token in piece]
    scores = _log_probabilities(model, sight, [report] * len(embeds), image_embeds=embeds, use_cache=False)
    losses = (scores[:1] - scores[1:]).split(list(map(len, pieces)), 1)
    return torch.stack([loss.sum(1) for loss in losses])


def _log_probabilities(model: Any, sight: Sight, texts: Sequence[list[int]], **inputs: Any) -> Tensor:
    """(texts, tokens): of each text as the opening of the report, and 0 past its end."""
    pad = model.config.pad_token_id
    tokens = pad_sequence([sight.prompt.new_tensor(text) for text in texts], batch_first=True, padding_value=pad)
    input_ids = torch.cat([sight.prompt.expand(len(texts), -1), tokens], 1)
    logits = model(input_ids, logits_to_keep=tokens.shape[1] + 1, **inputs).logits[:, :-1]
    return logits.float().log_softmax(-1).gather(2, tokens[..., None])[..., 0] * (tokens != pad)
