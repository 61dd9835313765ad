"""Intervals and paired tests, from resampling the studies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cxrmate.metrics.base import Metric

LEVEL = 0.95
DRAWS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Estimate:
    """A corpus score, and the same score on each resample."""

    score: float
    resampled: np.ndarray

    def summary(self) -> dict[str, Any]:
        return {"score": self.score, "interval": _interval(self.resampled)}

    def against(self, other: "Estimate") -> dict[str, Any]:
        """The other's score, and the paired test of this score minus it. `p` is two-sided."""
        differences = (self.resampled - other.resampled).round(12)  # so that rounding cannot break a tie
        rarer_side = int(min((differences <= 0).sum(), (differences >= 0).sum()))
        difference, p = round(self.score - other.score, 12), min(1.0, 2 * (rarer_side + 1) / (len(differences) + 1))
        return other.summary() | {
            "difference": difference,
            "difference_interval": _interval(differences),
            "p": p,
            "beaten": difference > 0 and p < 1 - LEVEL,
        }


def _interval(values: np.ndarray) -> list[float]:
    return np.quantile(values, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()


def estimate(metric: Metric, tables: Sequence[np.ndarray], resamples: int, seed: int) -> list[Estimate]:
    """Scores tables of statistics that have a row for each study. All are resampled with the same draws."""
    count, random = len(tables[0]), np.random.default_rng(seed)
    scores: list[list[float]] = [[] for _ in tables]
    step = max(1, DRAWS_AT_ONCE // count)
    for done in range(0, resamples, step):
        draws = random.integers(count, size=(min(step, resamples - done), count))
        shares = np.stack([np.bincount(draw, minlength=count) for draw in draws]) / count
        for table, found in zip(tables, scores, strict=True):
            found += map(metric.corpus_score, shares @ table)
    return [
        Estimate(metric.corpus_score(table.mean(0)), np.array(found))
        for table, found in zip(tables, scores, strict=True)
    ]
