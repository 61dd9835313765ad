"""Rewards: our metrics, users' callables in trl's convention, and weighted sums of them."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from cxrmate.data.collation import Example
from cxrmate.decoding.sections import SECTIONS
from cxrmate.metrics import load_metric
from cxrmate.metrics.faults import contradictions
from cxrmate.metrics.functions import load_function, scores_of
from cxrmate.metrics.language import require_english

from .cleaning import abnormal_findings

# Called by keyword with prompts, completions, completion_ids and the data set's columns; None counts as 0.
Reward = Callable[..., Sequence[float | None]]
FALSE_FINDING_COST = 0.15
COLUMNS = ("study_id", "split", "patient", "indication", "prior", "labels")


def load_reward(description: str, references: Sequence[str] = (), **metric_options: Any) -> Reward:
    """From a text such as "radgraph-f1" or "0.7*abnormal-f1 + 0.3*rewards.py:brevity".

    A metric that cannot read the language of `references` is refused at once.
    """
    terms = []
    for term in description.split("+"):
        match = re.fullmatch(r"\s*(?:(-?\d*\.?\d+)\s*\*\s*)?([^*]*[^*\s])\s*", term)
        if not match:
            raise ValueError(f"cannot read the reward {description!r}; write it like 0.7*abnormal-f1+0.3*rouge-l")
        weight, name = float(match[1] or 1), match[2]
        function = load_function(name) if ":" in name else metric_reward(name, references, **metric_options)
        terms.append((f"the reward {name}", weight, function))

    def reward(**arguments: Any) -> list[float]:
        scores = [[weight * x for x in scores_of(function, title, arguments)] for title, weight, function in terms]
        return list(map(sum, zip(*scores, strict=True)))

    return reward


def metric_reward(name: str, references: Sequence[str] = (), **options: Any) -> Reward:
    """One of our metrics, against the column `reference`. trl's trainers take it too, with chat completions or text."""
    metric = load_metric(name, **options)
    metric.check_language(references)

    def reward(completions: Sequence[Any], reference: Sequence[str], **columns: Any) -> list[float]:
        studies = [{"prior": is_read} for is_read in columns.get("reads_prior", ())]  # the model may not be shown it
        return metric.rewards([c if isinstance(c, str) else c[-1]["content"] for c in completions], reference, studies)

    reward.__name__ = name
    return reward


def finding_gain(completions: Sequence[str], reference: Sequence[str], **_: Any) -> list[float]:
    """1 for each true abnormal finding, less a cost for each false one.

    Its sum rises with corpus F1. The mean of per-report F1 does not: calling every study normal does well on that.
    """
    require_english("finding_gain", reference)
    pairs = zip(map(abnormal_findings, completions), map(abnormal_findings, reference), strict=True)
    return [len(ours & theirs) - FALSE_FINDING_COST * len(ours - theirs) for ours, theirs in pairs]


def consistency(completions: Sequence[str], reference: Sequence[str] = (), **_: Any) -> list[float]:
    """-1 for each sentence that denies a finding which the same English report states."""
    require_english("consistency", reference)
    return [-float(len(contradictions(completion))) for completion in completions]


def reward_columns(examples: Sequence[Example], others: Sequence[str]) -> dict[str, list[Any]]:
    """The manifest's columns, with `reference` and `reads_prior`. A study that lacks one of `others` has None."""
    studies = [example.study for example in examples]
    columns = {name: [(study.extra or {}).get(name) for study in studies] for name in others}
    columns |= {name: [getattr(study, name) for study in studies] for name in COLUMNS}
    columns |= {name: [getattr(study, name) or "" for study in studies] for name in SECTIONS}
    columns["images"] = [list(map(str, study.images)) for study in studies]
    columns["reference"] = [example.reference for example in examples]
    columns["reads_prior"] = [example.prior is not None for example in examples]
    return columns
