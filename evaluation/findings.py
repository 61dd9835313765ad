"""The table of findings: how often each is found, missed and invented."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from cxrmate.metrics.base import ratio
from cxrmate.metrics.labeller import LABELS, stated_findings

from .bootstrap import LEVEL, Estimate, resampled_means
from .corpus import Corpus
from .joining import text_of
from .probabilities import score_probabilities
from .truth import UNKNOWN, states_of

Z = NormalDist().inv_cdf((1 + LEVEL) / 2)
RATES = "precision", "recall", "f1"


class Findings:
    """Tables of studies by findings: the truth, and what each system stated and how sure it was."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        given = (name for system in corpus.systems for each in system.probabilities.values() for name in each)
        self.names = list(dict.fromkeys([*LABELS, *given]))
        count = len(corpus.studies)
        self.truth = np.full((count, len(self.names)), UNKNOWN, np.int8)
        self.stated = [np.zeros((count, len(LABELS)), bool) for _ in corpus.systems] if corpus.readable else []
        self.probabilities = {
            number: np.array(
                [
                    [system.probabilities.get(study.study_id, {}).get(name, np.nan) for name in self.names]
                    for study in corpus.studies
                ]
            )
            for number, system in enumerate(corpus.systems)
            if system.probabilities
        }

    def take(self, places: range) -> None:
        """Reads the reports of the studies at `places`."""
        corpus = self.corpus
        for at in places:
            study, sections = corpus.studies[at], corpus.whole
            if study.labels is not None and (corpus.by_labels[at] or len(self.names) > len(LABELS)):
                self.truth[at] = states_of(study, self.names)
            if not corpus.by_labels[at]:
                text = text_of(study, sections) if corpus.english_references else ""
                self.truth[at, : len(LABELS)] = _flags(text) if text else UNKNOWN
            for stated, system in zip(self.stated, corpus.systems, strict=False):
                stated[at] = _flags(text_of(system.studies[study.study_id], sections))

    def outcomes(self, system: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Whether each of LABELS was found, invented or missed in each study, as (study, outcome, label)."""
        truth, stated = self.truth[rows, : len(LABELS)], self.stated[system][rows]
        return np.stack([stated & (truth == 1), stated & (truth == 0), ~stated & (truth == 1)], axis=1)

    def table(self, rows: np.ndarray, resamples: int, seed: int) -> dict[str, dict[str, Any]]:
        """An entry for each finding whose state is known in some of the studies at `rows`."""
        truth = self.truth[rows]
        entries: list[dict[str, Any]] = [
            dict.fromkeys(RATES) | {"support": int((column == 1).sum()), "studies": int((column != UNKNOWN).sum())}
            for column in truth.T
        ]
        if self.stated:
            outcomes = [self.outcomes(system, rows) for system in range(len(self.stated))]
            for entry, rates in zip(entries, _entries(outcomes, resamples, seed), strict=False):
                entry |= rates
        for system, probabilities in self.probabilities.items():
            scores = score_probabilities(probabilities[rows], truth, resamples, seed)
            for entry, found in zip(entries, scores, strict=True):
                if found:
                    (entry.setdefault("compared", {}) if system else entry).update(found)
        return {
            name: entry
            for name, entry in zip(self.names, entries, strict=True)
            if entry["studies"] and (entry["f1"] is not None or "brier" in entry)
        }


def _flags(text: str) -> list[bool]:
    stated = stated_findings(text)
    return [label in stated for label in LABELS]


def _wilson(hits: int, count: int) -> list[float] | None:
    """Wilson's interval for a share. Resampling would give [0, 0] for none of four cases."""
    if not count:
        return None
    middle = (hits + Z**2 / 2) / (count + Z**2)
    half = Z * math.sqrt(hits * (count - hits) / count + Z**2 / 4) / (count + Z**2)
    return [middle - half if hits else 0.0, middle + half if hits < count else 1.0]


def _rates(found: int, invented: int, missed: int) -> dict[str, Any]:
    """A rate without cases is 0, as in scikit-learn, and has no interval."""
    # F1 is 2J / (1 + J), where J is the share of agreement among the studies in which either side has the finding.
    agreement = _wilson(found, found + invented + missed)
    return {
        "found": found,
        "invented": invented,
        "missed": missed,
        "precision": found / max(1, found + invented),
        "precision_interval": _wilson(found, found + invented),
        "recall": found / max(1, found + missed),
        "recall_interval": _wilson(found, found + missed),
        "f1": 2 * found / max(1, 2 * found + invented + missed),
        "f1_interval": agreement and [2 * bound / (1 + bound) for bound in agreement],
    }


def _entries(outcomes: Sequence[np.ndarray], resamples: int, seed: int) -> list[dict[str, Any]]:
    """For each of LABELS, the first system's rates, and under `compared` the second's with a paired test of F1."""
    entries, *others = ([_rates(*counts) for counts in each.sum(0).T.tolist()] for each in outcomes)
    if others:
        means = resampled_means([each.reshape(len(each), -1).astype(float) for each in outcomes], resamples, seed)
        counts = [np.split(mean, 3, axis=1) for mean in means]
        f1 = [ratio(2 * found, 2 * found + invented + missed, np.nan) for found, invented, missed in counts]
        for label, (ours, theirs) in enumerate(zip(entries, others[0], strict=True)):
            test = Estimate(ours["f1"], f1[0][:, label]).against(Estimate(theirs["f1"], f1[1][:, label]))
            ours["compared"] = theirs | {key: value for key, value in test.items() if key not in ("score", "interval")}
    return entries
