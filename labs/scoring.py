"""Exact-pair precision, recall and F1."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .documents import Document
from .inputs import Sources, read
from .pubtator import BREAKS

RESAMPLES = 1000
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Score:
    """Micro averages, from 0 to 1. The interval is a 95% bootstrap interval over documents."""

    precision: float
    recall: float
    f1: float
    f1_interval: tuple[float, float]
    correct: int
    predicted: int
    gold: int
    documents: int

    def __str__(self) -> str:
        rates = (100 * rate for rate in (self.precision, self.recall, self.f1, *self.f1_interval))
        counts = f"{self.correct} correct of {self.predicted} predicted and {self.gold} gold pairs"
        line = "P {:.1f}  R {:.1f}  F1 {:.1f} ({:.1f} to {:.1f})".format(*rates)
        return f"{line}\n{counts}, in {self.documents} documents"


def score(gold: Sources, predicted: Sources) -> Score:
    """A pair is right if both spans are exact, and counts once. Pairs in a document without gold pairs are false."""
    try:
        counts = _counts(read(gold), read(predicted))
    except LookupError as error:
        raise ValueError(f"{predicted if isinstance(predicted, str | Path) else 'the predictions'}: {error}") from None
    rng = np.random.default_rng(0)
    resampled = [_f1(counts[rng.integers(len(counts), size=len(counts))].sum(0)) for _ in range(RESAMPLES)]
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    correct, found, wanted = totals = counts.sum(0).tolist()
    rates = correct / max(found, 1), correct / max(wanted, 1), _f1(totals)
    return Score(*rates, (low, high), correct, found, wanted, len(counts))


def _f1(totals: Sequence[int]) -> float:
    return 2 * totals[0] / max(totals[1] + totals[2], 1)


def _counts(gold: Sequence[Document], predicted: Sequence[Document]) -> np.ndarray:
    """(gold documents, 3): correct, predicted and gold pairs."""
    if not gold:
        raise ValueError("there is no gold document")
    texts = {document.id: BREAKS.sub(" ", document.text).rstrip() for document in gold}
    for place, document in enumerate(predicted, 1):
        if document.id not in texts:
            raise LookupError(f"document {place} has an id that no gold document has")
        if BREAKS.sub(" ", document.text).rstrip() != texts[document.id]:
            raise LookupError(f"document {place} has another text than the gold document with its id")
    if missing := len(gold) - len(predicted):
        logger.warning("%d gold documents have no prediction; their pairs count as missed", missing)
    found = {document.id: set(document.pairs) for document in predicted}
    sides = ((found.get(document.id, set()), set(document.pairs)) for document in gold)
    return np.array([(len(ours & theirs), len(ours), len(theirs)) for ours, theirs in sides])
