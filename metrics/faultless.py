"""no-contradiction, no-invented-comparison and no-loop: the share of reports without that fault."""

from collections.abc import Callable, Sequence

import numpy as np

from .base import Columns, Metric, Reader
from .faults import comparisons, contradictions, loops
from .labeller import rules_digest
from .registry import Options
from .text import has_words

FAULTS: dict[str, Callable[[str], object]] = {
    "no-contradiction": contradictions,
    "no-invented-comparison": comparisons,
    "no-loop": loops,
}


class Faultless(Metric):
    """1 for a report without the fault, whatever its reference. An empty report earns nothing."""

    def __init__(self, name: str) -> None:
        read = Reader(lambda texts: [has_words(text) and not FAULTS[name](text) for text in texts], clean=str.strip)
        super().__init__(name, read, rules=rules_digest())
        self.english_only = name != "no-loop"
        self.whole_reports = name != "no-loop"  # an impression may repeat the findings

    def compare(self, prediction: bool, reference: bool) -> list[float]:
        return [prediction]

    def exploits(self, references: Sequence[str]) -> list[str]:
        return ["Normal."]


class NoInventedComparison(Faultless):
    def statistics(self, predictions: Sequence[str], references: Sequence[str], columns: Columns = ()) -> np.ndarray:
        """A study that has a prior may be compared with it."""
        rows = super().statistics(predictions, references)
        for at, study in enumerate(columns):
            if study.get("prior"):
                rows[at] = has_words(predictions[at])
        return rows


def load(names: Sequence[str], options: Options) -> list[Metric]:
    return [(NoInventedComparison if name == "no-invented-comparison" else Faultless)(name) for name in names]
