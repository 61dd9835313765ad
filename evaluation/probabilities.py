"""A finding head's probabilities: reading them, and their AUROC and calibration."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cxrmate.data.labels import label_states
from cxrmate.data.study import Study
from cxrmate.metrics.auroc import weighted_auroc
from cxrmate.metrics.base import ratio
from cxrmate.metrics.labeller import LABELS

from .bootstrap import draws, interval

BINS = 10


def read_probabilities(records: Iterable[Study], path: str | Path) -> dict[str, dict[str, float]]:
    """By study and finding. A finding that is one of LABELS under another spelling gets its name there."""
    found, renamings = {}, {}
    for record in records:
        given = (record.extra or {}).get("probabilities")
        if given in (None, "") or given != given:  # pandas writes NaN for an empty cell
            continue
        try:
            given = json.loads(given) if isinstance(given, str) else given
            given = {name: value for name, value in given.items() if value is not None}
            valid = all(isinstance(value, int | float) and 0 <= value <= 1 for value in given.values())
        except (ValueError, AttributeError):
            valid = False
        if not valid:
            raise ValueError(
                f"{path}: study {record.study_id!r}: `probabilities` must map each finding to a number from 0 to 1"
            )
        if (names := tuple(given)) not in renamings:
            renamings[names] = _our_names(names)
        found[record.study_id] = dict(zip(renamings[names], given.values(), strict=True))
    return found


def _our_names(names: Sequence[str]) -> list[str]:
    """Two names for parts of one label, such as Mass and Nodule, stay apart."""
    ours = [next((label for label in LABELS if label_states({name: True}, [label])[0]), name) for name in names]
    return [label if ours.count(label) == 1 else name for name, label in zip(names, ours, strict=True)]


class _Finding:
    """The studies for which one finding has both a probability and a known state, by rising probability."""

    def __init__(self, probabilities: np.ndarray, truth: np.ndarray) -> None:
        usable = np.flatnonzero(~np.isnan(probabilities) & (truth >= 0))
        self.rows = usable[np.argsort(probabilities[usable], kind="stable")]
        self.probabilities, self.present = probabilities[self.rows], truth[self.rows] == 1

    def figures(self, weights: np.ndarray) -> np.ndarray:
        """The AUROC and the Brier score under each row of weights for all the studies; NaN where undefined."""
        positives, negatives = weights[:, self.rows[self.present]], weights[:, self.rows[~self.present]]
        scores = self.probabilities[self.present], self.probabilities[~self.present]
        auroc = weighted_auroc(*scores, positives, negatives)
        errors = (self.probabilities - self.present) ** 2
        error = positives @ errors[self.present] + negatives @ errors[~self.present]
        return np.stack([auroc, ratio(error, positives.sum(1) + negatives.sum(1), np.nan)])

    def calibration(self) -> dict[str, Any]:
        bins = np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], self.probabilities)
        counts, predicted, observed = (np.bincount(bins, each) for each in (None, self.probabilities, self.present))
        return {
            "ece": float(abs(predicted - observed).sum() / len(bins)),
            "calibration": [
                {"predicted": float(ours / count), "observed": float(theirs / count), "studies": int(count)}
                for count, ours, theirs in zip(counts, predicted, observed, strict=True)
                if count
            ],
        }


def score_probabilities(
    probabilities: np.ndarray, truth: np.ndarray, resamples: int, seed: int
) -> list[dict[str, Any]]:
    """For each column of two tables of studies by findings. A finding without a usable study gets no keys."""
    findings = {at: _Finding(*columns) for at, columns in enumerate(zip(probabilities.T, truth.T, strict=True))}
    findings = {at: finding for at, finding in findings.items() if len(finding.rows)}
    resampled: dict[int, list[np.ndarray]] = {at: [np.empty((2, 0))] for at in findings}
    for shares in draws(len(truth), resamples if findings else 0, seed):
        for at, finding in findings.items():
            resampled[at].append(finding.figures(shares))

    results: list[dict[str, Any]] = [{} for _ in truth.T]
    for at, finding in findings.items():
        whole = finding.figures(np.ones((1, len(truth))))[:, 0]
        for name, value, values in zip(("auroc", "brier"), whole, np.hstack(resampled[at]), strict=True):
            results[at] |= {name: None if np.isnan(value) else float(value), f"{name}_interval": interval(values)}
        results[at] |= finding.calibration()
    return results
