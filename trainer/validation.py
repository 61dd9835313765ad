"""A model's scores on the validation studies, among them one that sees whether it looks at the image."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from statistics import fmean
from typing import Any

from torch import Tensor

from cxrmate.configuration_cxrmate import UNKNOWN
from cxrmate.data.collation import Example
from cxrmate.metrics import load_metric
from cxrmate.metrics.auroc import auroc
from cxrmate.metrics.labeller import ABNORMAL, stated_findings
from cxrmate.metrics.language import is_english, mostly

from .arguments import DEFAULT_METRIC, ReportArguments

# In `score`, where the reports' F1 weighs 1. A decoder that follows its prompt less loses up to this share in F1.
TEXT_WEIGHT, FOLLOWING_WEIGHT = 0.5, 0.4
SHUFFLES = 5
PROBES, MOST_PROBED = 96, 4  # prompts, and findings in one
OWN_METRICS = (DEFAULT_METRIC, "loss", "reward", "finding_f1", "finding_auroc", "follows_prompt", "chrf_above_shuffled")

Scores = dict[str, float]


class ReportScorer:
    """Scores generated reports against the examples' references."""

    def __init__(self, examples: Sequence[Example], args: ReportArguments) -> None:
        references = [example.reference for example in examples if example.reference]
        names = ["chrf", *(["abnormal-f1"] if mostly(is_english, references) else [])]
        if args.metric_for_best_model not in (None, *OWN_METRICS):
            names.append(str(args.metric_for_best_model))
        self.metrics = {name: load_metric(name, device=args.device, weights=args.weights) for name in names}
        for metric in self.metrics.values():
            metric.check_language(references)

    def __call__(self, written: Sequence[str], references: Sequence[str]) -> Scores:
        scores = {name: metric.score(written, references) for name, metric in self.metrics.items()}
        shifts = range(1, min(SHUFFLES + 1, max(2, len(written))))
        shuffled = fmean(self.metrics["chrf"].score([*written[n:], *written[:n]], references) for n in shifts)
        distinct = len(set(written)) / len(written)
        return scores | {"chrf_above_shuffled": scores["chrf"] - shuffled, "distinct_reports": distinct}


def prompt_probes(names: Sequence[str], train: Sequence[Example], validation: Sequence[Example]) -> list[Example]:
    """Validation images with other findings in their prompts: each alone, and random sets of the usual ones.

    A few validation studies have too few findings to show that a decoder has stopped saying them. These show it, for
    the findings that the labeller reads. There are none for another language. The training studies' own sets
    would not do, since a decoder learns their reports by heart.
    """
    readable, reported = [name for name in names if name in ABNORMAL], [e for e in validation if e.reference]
    if not (readable and reported and mostly(is_english, [example.reference for example in reported])):
        return []
    rng, weights = random.Random(0), [1 + sum(bool(e.present.get(name)) for e in train) for name in readable]
    prompts = [[name] for name in readable]
    prompts += [rng.choices(readable, weights, k=rng.randint(1, MOST_PROBED)) for _ in range(PROBES - len(prompts))]
    studies = cycle(replace(example.study, images=example.study.images[:1]) for example in reported)
    return [Example(next(studies), "", {name: name in prompt for name in readable}) for prompt in prompts]


def follows_prompt(probes: Sequence[Example], written: Sequence[str]) -> float:
    """F1 between the findings that the prompts give and those that the reports state."""
    both = either = 0
    for probe, text in zip(probes, written, strict=True):
        prompted = {name for name in ABNORMAL if probe.present.get(name)}
        stated = stated_findings(text).intersection(ABNORMAL, probe.present)
        both, either = both + len(prompted & stated), either + len(prompted) + len(stated)
    return 2 * both / either


def head_scores(head: Any, logits: Tensor, states: Tensor) -> Scores:
    """Micro F1 at the thresholds, and the mean AUROC of the findings that are both present and absent somewhere."""
    stated, true = head.present(logits) & (states != UNKNOWN), states == 1
    columns = zip(logits.T.numpy(), true.T.numpy(), (states != UNKNOWN).T.numpy(), strict=True)
    areas = (auroc(scores[known], present[known]) for scores, present, known in columns)
    aurocs = [area for area in areas if not math.isnan(area)]
    if not aurocs:
        return {}
    return {
        "finding_f1": float(2 * (stated & true).sum() / (stated.sum() + true.sum())),
        "finding_auroc": fmean(aurocs),
    }


def overall_score(scores: Scores) -> float:
    """How well the reports tell the findings, by the best measure at hand, and less so their wording.

    The loss and text metrics alone favour a model that writes the usual report for every image.
    """
    if "chrf" not in scores:
        return scores.get("finding_auroc", -scores["loss"])
    # With a head, seeing and saying are measured apart, which is far steadier on few studies than the reports' F1.
    if "follows_prompt" in scores:
        told = FOLLOWING_WEIGHT * scores["follows_prompt"]
    else:
        told = scores.get("abnormal-f1", scores["chrf_above_shuffled"])
    return scores.get("finding_auroc", 0) + told + TEXT_WEIGHT * scores["chrf"]
