"""ROUGE-L, with rouge-score's tokeniser and stemmer."""

from collections.abc import Sequence
from functools import lru_cache
from importlib.metadata import version
from types import SimpleNamespace

from nltk.stem.porter import PorterStemmer
from rouge_score.tokenize import tokenize

from .base import Metric, Reader
from .language import ADVICE, NotEnglishError, is_latin, mostly
from .registry import Options


def common_subsequence_length(first: Sequence[str], second: Sequence[str]) -> int:
    """The bit-parallel algorithm: one integer holds a whole row of the usual table, as its steps."""
    places: dict[str, int] = {}
    for index, word in enumerate(first):
        places[word] = places.get(word, 0) | 1 << index
    row = full = (1 << len(first)) - 1
    for word in second:
        matched = row & places.get(word, 0)
        row = (row + matched | row - matched) & full
    return len(first) - row.bit_count()


class RougeL(Metric):
    def check_language(self, references: Sequence[str]) -> None:
        if not mostly(is_latin, references):
            raise NotEnglishError(
                f"{self.name} reads only the letters a to z, and these references are in another script{ADVICE}"
            )

    def compare(self, prediction: list[str], reference: list[str]) -> list[float]:
        return [2 * common_subsequence_length(prediction, reference) / max(1, len(prediction) + len(reference))]


def load(names: Sequence[str], options: Options) -> list[Metric]:
    stemmer = SimpleNamespace(stem=lru_cache(maxsize=2**16)(PorterStemmer().stem))
    read = Reader(lambda texts: [tokenize(text, stemmer) for text in texts])
    libraries = {name: version(name) for name in ("rouge-score", "nltk")}
    return [RougeL(name, read, text="rrg24", stem="porter", **libraries) for name in names]
