"""chrF (Popović, 2015) with sacrebleu's defaults. It compares runs of characters, so it works in any script."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version

import numpy as np
from sacrebleu.metrics import CHRF
from sacrebleu.metrics.helpers import extract_all_char_ngrams

from .base import Metric, Reader, ratio
from .registry import Options


class Chrf(Metric):
    """A row has, for each length of run, the prediction's count, the reference's count and the matches."""

    def compare(self, prediction: list[Counter], reference: list[Counter]) -> list[float]:
        row: list[float] = []
        for ours, theirs in zip(prediction, reference, strict=True):
            matches = sum(min(ours[run], theirs[run]) for run in ours.keys() & theirs.keys())
            row += [ours.total() if theirs else 0, theirs.total(), matches]
        return row

    def corpus_scores(self, mean_rows: np.ndarray) -> np.ndarray:
        ours, theirs, matches = mean_rows.reshape(len(mean_rows), -1, 3).T
        lengths = ((ours > 0) & (theirs > 0)).sum(0)  # a short text has no long runs
        precision, recall = (ratio(ratio(matches, count).sum(0), lengths) for count in (ours, theirs))
        return ratio((1 + CHRF.BETA**2) * precision * recall, CHRF.BETA**2 * precision + recall)


def load(names: Sequence[str], options: Options) -> list[Metric]:
    read = Reader(lambda texts: [extract_all_char_ngrams(t, CHRF.CHAR_ORDER) for t in texts], 1024, clean=str.strip)
    settings = {"case": "mixed", "order": CHRF.CHAR_ORDER, "beta": CHRF.BETA, "sacrebleu": version("sacrebleu")}
    return [Chrf(name, read, **settings) for name in names]
