"""Intervals and paired tests, from resampling the studies."""

from collections.abc import Iterator, Sequence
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
        return {"score": self.score, "interval": interval(self.resampled)}

    def against(self, other: "Estimate") -> dict[str, Any]:
        """The other's score, and the paired test of this score minus it. `p` is two-sided."""
        differences = (self.resampled - other.resampled).round(12)  # so that rounding cannot break a tie
        differences = differences[~np.isnan(differences)]
        rarer_side = int(min((differences <= 0).sum(), (differences >= 0).sum()))
        difference, p = round(self.score - other.score, 12), min(1.0, 2 * (rarer_side + 1) / (len(differences) + 1))
        return other.summary() | {
            "difference": difference,
            "difference_interval": interval(differences),
            "p": p,
            "beaten": difference > 0 and p < 1 - LEVEL,
            "worse": difference < 0 and p < 1 - LEVEL,
        }


def interval(resampled: np.ndarray) -> list[float] | None:
    """None if there is no resample on which the figure is defined."""
    values = resampled[~np.isnan(resampled)]
    return np.quantile(values, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist() if len(values) else None


def draws(count: int, resamples: int, seed: int) -> Iterator[np.ndarray]:
    """Blocks with a row for each resample: the share of it that each of `count` studies makes up."""
    random, step = np.random.default_rng(seed), max(1, DRAWS_AT_ONCE // count)
    for done in range(0, resamples, step):
        chosen = random.integers(count, size=(min(step, resamples - done), count))
        yield np.stack([np.bincount(draw, minlength=count) for draw in chosen]) / count


def resampled_means(tables: Sequence[np.ndarray], resamples: int, seed: int) -> list[np.ndarray]:
    """For tables that have a row for each study, the mean row of each resample. All get the same draws."""
    means = [[table[:0]] for table in tables]
    for shares in draws(len(tables[0]), resamples, seed):
        for table, found in zip(tables, means, strict=True):
            found.append(shares @ table)
    return [np.concatenate(found) for found in means]


def estimates(tables: Sequence[tuple[Metric, np.ndarray]], resamples: int, seed: int) -> list[Estimate]:
    """Scores each table of statistics with its metric."""
    means = resampled_means([table for _, table in tables], resamples, seed)
    return [
        Estimate(metric.corpus_score(table.mean(0)), metric.corpus_scores(resampled))
        for (metric, table), resampled in zip(tables, means, strict=True)
    ]


def estimate(metric: Metric, tables: Sequence[np.ndarray], resamples: int, seed: int) -> list[Estimate]:
    return estimates([(metric, table) for table in tables], resamples, seed)
