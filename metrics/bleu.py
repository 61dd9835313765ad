"""BLEU-4, on sacrebleu."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version

import numpy as np
from sacrebleu.metrics import BLEU
from sacrebleu.metrics.helpers import extract_all_word_ngrams

from .base import Metric, Reader, ratio
from .registry import Options

ORDER = 4
Ngrams = tuple[Counter, int]  # the counts, and the text's length


class Bleu(Metric):
    """A row is the matches and the totals of each order, then the prediction's and the reference's lengths."""

    def compare(self, prediction: Ngrams, reference: Ngrams) -> list[float]:
        (ours, length), (theirs, reference_length) = prediction, reference
        matches = [0] * ORDER
        for ngram in ours.keys() & theirs.keys():
            matches[len(ngram) - 1] += min(ours[ngram], theirs[ngram])
        return [*matches, *(max(0, length - order) for order in range(ORDER)), length, reference_length]

    def corpus_scores(self, mean_rows: np.ndarray) -> np.ndarray:
        matches, totals, (length, reference_length) = np.split(mean_rows.T, [ORDER, 2 * ORDER])
        brevity = np.exp(np.minimum(0, 1 - ratio(reference_length, length)))
        return np.minimum(1, brevity * ratio(matches, totals).prod(0) ** (1 / ORDER))

    def report_score(self, row: np.ndarray) -> float:
        # sacrebleu's sentence BLEU. Unsmoothed, every report without a matching 4-gram would tie at 0.
        *counts, length, reference_length = map(round, row.tolist())
        bleu = BLEU.compute_bleu(
            counts[:ORDER], counts[ORDER:], length, reference_length, smooth_method="exp", effective_order=True
        )
        return min(1.0, bleu.score / 100)


def load(names: Sequence[str], options: Options) -> list[Metric]:
    read = Reader(lambda texts: [extract_all_word_ngrams(text, 1, ORDER) for text in texts], size=2048)
    return [Bleu(name, read, text="rrg24", smooth="none", sacrebleu=version("sacrebleu")) for name in names]
