"""F1 between the sets of findings that two reports state, whichever labeller read them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from .base import Metric, Reader, ratio

Labelled = tuple[frozenset[str], bool]  # the labels stated, and whether the report has any text


class LabelF1(Metric):
    """A row is, for each label, whether both state it; then how many of the two do; then whether text was written."""

    english_only = True

    def __init__(self, name: str, read: Reader, labels: Sequence[str], **settings: object) -> None:
        self.labels, self.macro = labels, "macro" in name
        super().__init__(name, read, labels=len(labels), average="macro" if self.macro else "micro", **settings)

    def compare(self, prediction: Labelled, reference: Labelled) -> list[float]:
        (ours, written), (theirs, _) = prediction, reference
        both = [label in ours and label in theirs for label in self.labels]
        return [*both, *((label in ours) + (label in theirs) for label in self.labels), written]

    def exploits(self, references: Sequence[str]) -> list[str]:
        return self.commonest_lists([stated for stated, _ in self.read(references)])

    def commonest_lists(self, studies: Sequence[frozenset[str]]) -> list[str]:
        """Lists of the commonest findings, of each length."""
        counts = Counter(label for stated in studies for label in stated - {"No Finding"})
        ranked = [f"{label}." for label in sorted(self.labels, key=counts.__getitem__, reverse=True) if counts[label]]
        return [" ".join(ranked[: count + 1]) for count in range(len(ranked))]

    def corpus_scores(self, mean_rows: np.ndarray) -> np.ndarray:
        both, stated = np.split(mean_rows[:, :-1], 2, axis=1)
        return ratio(2 * both, stated).mean(1) if self.macro else ratio(2 * both.sum(1), stated.sum(1))

    def report_score(self, row: np.ndarray) -> float:
        """Two reports that state none of the labels agree fully, but an empty prediction earns nothing."""
        both, stated = row[:-1].reshape(2, -1).sum(1)
        return float(row[-1] * (2 * both / stated if stated else 1))
