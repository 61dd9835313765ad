"""A model's scores on the validation studies, among them one that sees whether it looks at the image."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from cxrmate.data.collation import Example
from cxrmate.encoders.finding_head import UNKNOWN
from cxrmate.metrics import load_metric
from cxrmate.metrics.language import is_english, mostly

from .arguments import DEFAULT_METRIC, ReportArguments

TEXT_WEIGHT = 0.5  # of chrF in `score`; the findings weigh 1
SHUFFLES = 5
OWN_METRICS = (DEFAULT_METRIC, "loss", "reward", "finding_f1", "finding_auroc", "chrf_above_shuffled")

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


def head_scores(head: Any, logits: Tensor, states: Tensor) -> Scores:
    """Micro F1 at the thresholds, and the mean AUROC of the findings that are both present and absent somewhere."""
    stated, true = head.present(logits) & (states != UNKNOWN), states == 1
    aurocs = []
    for column, state in zip(logits.T, states.T, strict=True):
        present, absent = column[state == 1], column[state == 0].sort().values
        if len(present) and len(absent):
            below = sum(torch.searchsorted(absent, present, side=side).sum() for side in ("left", "right")) / 2
            aurocs.append(float(below) / (len(present) * len(absent)))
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
    findings = next(scores[name] for name in ("abnormal-f1", "finding_f1", "chrf_above_shuffled") if name in scores)
    return findings + TEXT_WEIGHT * scores["chrf"]
