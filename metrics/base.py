"""What all metrics share: read each distinct text once, compare pairs, and add up."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .language import require_english
from .text import normalise

PAIRS_AT_ONCE = 1024  # bounds the memory that parsed texts take, whatever the size of the corpus

Columns = Sequence[Mapping[str, Any]]  # for each pair, what the manifest says of its study


class Reader:
    """Turns texts into what a metric compares. It parses each distinct text once, and keeps the latest `size`."""

    def __init__(
        self, parse: Callable[[list[str]], Iterable[Any]], size: int = 8192, clean: Callable[[str], str] = normalise
    ) -> None:
        self.parse, self.size, self.clean = parse, size, clean
        self.cache: OrderedDict[str, Any] = OrderedDict()

    def __call__(self, texts: Sequence[str]) -> list[Any]:
        keys = {text: self.clean(text) for text in dict.fromkeys(texts)}
        distinct = dict.fromkeys(keys.values())
        found = {key: self.cache.pop(key) for key in distinct if key in self.cache}
        if new := [key for key in distinct if key not in found]:
            found.update(zip(new, self.parse(new), strict=True))
        self.cache.update(found)
        while len(self.cache) > self.size:
            self.cache.popitem(last=False)
        return [found[keys[text]] for text in texts]


def ratio(numerator: np.ndarray, denominator: np.ndarray, undefined: float = 0.0) -> np.ndarray:
    return np.divide(numerator, denominator, out=np.full(np.shape(numerator), undefined), where=denominator > 0)


class Metric(ABC):
    """A score of predictions against references, where higher is better and 1 is best.

    Each pair gives a row of statistics, and a corpus score depends only on the mean row. So any resample or
    subset of a corpus is scored without reading a text again.
    """

    whole_reports = False  # whether it is also reported on both sections joined
    english_only = False
    costly = False  # whether its controls should make do with fewer pairs

    def __init__(self, name: str, read: Reader, **settings: object) -> None:
        self.name, self.read = name, read
        self.signature = "|".join([name, *(f"{key}:{value}" for key, value in settings.items())])

    @abstractmethod
    def compare(self, prediction: Any, reference: Any) -> Sequence[float]:
        """The statistics of one pair of parsed texts."""

    def corpus_scores(self, mean_rows: np.ndarray) -> np.ndarray:
        """The score of each of several corpora, such as resamples, from its mean row."""
        return mean_rows[:, 0]

    def corpus_score(self, mean_row: np.ndarray) -> float:
        return float(self.corpus_scores(mean_row[None])[0])

    def report_score(self, row: np.ndarray) -> float:
        return self.corpus_score(row)

    def exploits(self, references: Sequence[str]) -> list[str]:
        """Texts that are no one's report, but may score well as the answer to every study."""
        return []

    def statistics(self, predictions: Sequence[str], references: Sequence[str], columns: Columns = ()) -> np.ndarray:
        """One row for each pair, in their order. Most metrics ignore `columns`."""
        if isinstance(predictions, str) or isinstance(references, str):
            raise TypeError(f"{self.name} takes lists of texts, not one text")
        if len(predictions) != len(references):
            raise ValueError(f"{self.name}: {len(predictions)} predictions for {len(references)} references")
        rows: list[Sequence[float]] = []
        for start in range(0, len(predictions), PAIRS_AT_ONCE):
            texts = [*predictions[start : start + PAIRS_AT_ONCE], *references[start : start + PAIRS_AT_ONCE]]
            if not all(isinstance(text, str) for text in texts):
                raise TypeError(f'{self.name} takes texts; give "" for a report that is missing')
            parsed, half = self.read(texts), len(texts) // 2
            rows += map(self.compare, parsed[:half], parsed[half:])
        return np.array(rows, dtype=np.float64)

    def score(self, predictions: Sequence[str], references: Sequence[str]) -> float:
        """The corpus score."""
        rows = self.statistics(predictions, references)
        if not len(rows):
            raise ValueError(f"{self.name}: no reports to score")
        self.check_language(references)
        return self.corpus_score(rows.mean(0))

    def rewards(self, predictions: Sequence[str], references: Sequence[str], columns: Columns = ()) -> list[float]:
        """A score for each report, in their order."""
        scores = self.similarities(predictions, references, columns)
        self.check_language(references)
        return scores

    def check_language(self, references: Sequence[str]) -> None:
        """Raises NotEnglishError for references that the metric cannot read. Predictions may be garbled."""
        if self.english_only:
            require_english(self.name, references)

    def similarities(self, predictions: Sequence[str], references: Sequence[str], columns: Columns = ()) -> list[float]:
        """`rewards` without the check of the language, for when both sides are a model's samples."""
        return [self.report_score(row) for row in self.statistics(predictions, references, columns)]
