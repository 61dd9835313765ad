"""Samples of each study's report, which are the same on every run."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .settings import Record, Settings

ROUND = 16  # samples that share a cache; attention over it grows with the square of their number


def draw_samples(model: Any, processor: Any, inputs: Mapping[str, Tensor], settings: Settings) -> list[list[Record]]:
    """`settings.samples` reports for each study. With `image_embeds` among the inputs, no image is encoded again."""
    tokens = settings.max_new_tokens or model.generation_config.max_new_tokens or processor.max_report_tokens
    samples: list[list[Record]] = [[] for _ in inputs["input_ids"]]
    for start in range(0, settings.samples, ROUND):
        count = min(ROUND, settings.samples - start)
        ids = model.generate(
            **inputs,
            do_sample=True,
            temperature=settings.temperature,
            num_return_sequences=count,
            max_new_tokens=tokens,
            draws=stratified_draws(start, count, tokens).expand(len(samples), -1, -1),
        )
        for study, rows in zip(samples, ids[:, inputs["input_ids"].shape[1] :].split(count), strict=True):
            study += processor.decode_reports(rows)
    return samples


def stratified_draws(seed: int, samples: int, tokens: int) -> Tensor:
    """(samples, tokens) in [0, 1). For each token, one sample falls in each of `samples` equal parts of the range.

    Every study gets the same numbers, so plain random ones would bias them all alike. A higher limit on the tokens
    only adds columns.
    """
    order, offset = torch.rand(tokens, 2, samples, generator=torch.Generator().manual_seed(seed)).unbind(1)
    return ((order.argsort(1) + offset) / samples).T
