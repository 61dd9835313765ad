"""Texts, and the exams and results in them."""

from dataclasses import dataclass
from typing import NamedTuple


class Span(NamedTuple):
    """Code points from 0, in the text as given. The end is excluded."""

    start: int
    end: int


class Pair(NamedTuple):
    result: Span
    exam: Span


@dataclass(frozen=True)
class Document:
    id: str
    text: str
    pairs: tuple[Pair, ...] = ()

    def __getitem__(self, span: Span) -> str:
        return self.text[span.start : span.end]
