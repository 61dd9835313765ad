"""Rewards: our metrics, users' callables in trl's convention, and weighted sums of them."""

import math
import re
import runpy
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from cxrmate.metrics import load_metric

from .rewording import abnormal_findings, contradictions

# Called by keyword with prompts, completions, completion_ids and the data set's columns; None counts as 0.
Reward = Callable[..., Sequence[float | None]]
FALSE_FINDING_COST = 0.15


def load_reward(description: str, **metric_options: Any) -> Reward:
    """From a text such as "radgraph-f1" or "0.7*abnormal-f1 + 0.3*rewards.py:brevity"."""
    terms = []
    for term in description.split("+"):
        match = re.fullmatch(r"\s*(?:(-?\d*\.?\d+)\s*\*\s*)?([^*]*[^*\s])\s*", term)
        if not match:
            raise ValueError(f"cannot read the reward {description!r}; write it like 0.7*abnormal-f1+0.3*rouge-l")
        name = match[2]
        terms.append(
            (name, float(match[1] or 1), _imported(name) if ":" in name else metric_reward(name, **metric_options))
        )

    def reward(**arguments: Any) -> list[float]:
        scores = [[weight * x for x in checked_rewards(function, name, arguments)] for name, weight, function in terms]
        return list(map(sum, zip(*scores, strict=True)))

    return reward


def metric_reward(name: str, **options: Any) -> Reward:
    """One of our metrics, against the column `reference`. trl's trainers take it too, with chat completions or text."""
    metric = load_metric(name, **options)

    def reward(completions: Sequence[Any], reference: Sequence[str], **_: Any) -> list[float]:
        return metric.rewards([c if isinstance(c, str) else c[-1]["content"] for c in completions], reference)

    reward.__name__ = name
    return reward


def finding_gain(completions: Sequence[str], reference: Sequence[str], **_: Any) -> list[float]:
    """1 for each true abnormal finding, less a cost for each false one.

    Its sum rises with corpus F1. The mean of per-report F1 does not: calling every study normal does well on that.
    """
    pairs = zip(map(abnormal_findings, completions), map(abnormal_findings, reference), strict=True)
    return [len(ours & theirs) - FALSE_FINDING_COST * len(ours - theirs) for ours, theirs in pairs]


def consistency(completions: Sequence[str], **_: Any) -> list[float]:
    """-1 for each normal statement that a finding of the same English report contradicts."""
    return [-float(contradictions(completion)) for completion in completions]


def checked_rewards(reward: Reward, name: str, arguments: dict[str, Any]) -> list[float]:
    scores = [0.0 if score is None else float(score) for score in reward(**arguments)]
    if len(scores) != len(arguments["completions"]) or not all(map(math.isfinite, scores)):
        raise ValueError(f"the reward {name} must give one finite number for each completion")
    return scores


def _imported(name: str) -> Reward:
    home, function = name.rsplit(":", 1)
    namespace = runpy.run_path(home) if home.endswith(".py") else vars(import_module(home))
    if not callable(namespace.get(function)):
        raise ValueError(f"{home} has no function {function}")
    return namespace[function]
