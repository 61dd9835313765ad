"""The parts of a sequence. They follow from its ids alone, and so do its positions and its mask.

    images  prior images  findings' slots  indication  prior report  [BOS] findings [SEP]  impression [EOS]
    ------------------------ the prompt ---------------------------  ------------ the report -------------

The paper's prompt has only the images.
"""

from enum import IntEnum

import torch
from torch import Tensor

from cxrmate.configuration_cxrmate import CXRMateConfig


class Source(IntEnum):
    """A token's source type, whose embedding is added to its own."""

    IMAGE = 0
    FINDINGS = 1
    IMPRESSION = 2
    FINDING_SLOT = 3
    INDICATION = 4
    PRIOR_IMAGE = 5
    PRIOR_REPORT = 6


PAPER_SOURCES = (Source.IMAGE, Source.FINDINGS, Source.IMPRESSION)


def sources_of(input_ids: Tensor, config: CXRMateConfig) -> Tensor:
    """Each token's Source: that of the last marker or placeholder up to it. Text before any counts as findings."""
    openers = {config.image_token_id: Source.IMAGE, config.bos_token_id: Source.FINDINGS}
    if config.finding_labels:
        openers[config.finding_token_id] = Source.FINDING_SLOT
    if config.context:
        openers[config.indication_token_id] = Source.INDICATION
        openers[config.prior_image_token_id] = Source.PRIOR_IMAGE
        openers[config.prior_report_token_id] = Source.PRIOR_REPORT
    opened, last_opener = torch.full_like(input_ids, Source.FINDINGS), torch.zeros_like(input_ids)
    index = torch.arange(input_ids.shape[1], device=input_ids.device)
    for token, source in openers.items():
        opened = opened.masked_fill(input_ids == token, source)
        last_opener = torch.where(input_ids == token, index, last_opener)
    sources = opened.gather(1, last_opener.cummax(1).values)
    is_sep = input_ids == config.sep_token_id
    return sources.masked_fill(is_sep.cumsum(1) > is_sep, Source.IMPRESSION)  # [SEP] itself closes the findings


def is_picture(sources: Tensor) -> Tensor:
    return (sources == Source.IMAGE) | (sources == Source.PRIOR_IMAGE)


def is_placeholder(sources: Tensor) -> Tensor:
    """Where the encoder gives the embedding."""
    return is_picture(sources) | (sources == Source.FINDING_SLOT)


def positions_of(sources: Tensor, real: Tensor, config: CXRMateConfig) -> Tensor:
    """The paper counts from 1. Text alone counts from 0, as a language model does."""
    has_images = is_picture(sources).any(1, keepdim=True)
    if config.image_positions == "sequential":
        return (real.cumsum(1) - (~has_images).long()).clamp(min=0)
    counted = (real & ~is_placeholder(sources)).cumsum(1)
    return (counted + torch.where(has_images, 1, -1)).clamp(min=0)


def mixed_mask(sources: Tensor, real: Tensor, dtype: torch.dtype, start: int = 0) -> Tensor:
    """(batch, 1, queries from `start`, keys): all tokens see the prompt, and the report sees its earlier tokens.

    It is additive, since eager attention misreads a boolean mask.
    """
    index = torch.arange(sources.shape[1], device=sources.device)
    in_prompt = (sources != Source.FINDINGS) & (sources != Source.IMPRESSION)
    seen = (in_prompt[:, None] | (index <= index[start:, None])) & real[:, None]
    return torch.zeros_like(seen, dtype=dtype).masked_fill_(~seen, torch.finfo(dtype).min)[:, None]
