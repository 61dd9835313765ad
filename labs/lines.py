"""A text's lines, and whether they are wrapped prose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import regex

from .columns import Cell, cells_of
from .documents import Span
from .notation import plain
from .results import Result
from .rows import Row

MAX_LINE = 400  # characters; a longer line is prose
MAX_CELLS = 40
NARROWEST_PROSE = 30  # characters in the longest line of a wrapped paragraph
FULL = 0.85  # of that width, which leaves room for proportional type

_LINE = regex.compile(r"([^\n\r\f\v\x85\u2028\u2029]*+)(?:\r*+\n|[\r\f\v\x85\u2028\u2029]|\Z)")
_COLUMNS = regex.compile(r"\S\ *+[\t|│] | \S\s{3,}+\S.{0,60}?\s{3,}+\S | \.{5}", regex.VERBOSE)
_ITEM = regex.compile(r"\s*+(?:[-\u2013•·*]\s?\p{L}|\p{Lu}.{0,60}?[\d:])")
_LOWER_CASE_WORD = regex.compile(r"(?<!\S)\p{Ll}++(?!\S)")


@dataclass
class Line:
    start: int
    text: str
    cells: list[Cell] = field(default_factory=list)  # none if it is empty or plainly prose
    is_wrapped: bool = False  # prose that runs on into the next line
    is_header: bool = False
    row: Row | None = None
    is_taken: bool = False  # as a row, and so from the prose

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def results(self) -> list[Result]:
        return self.row.results if self.row else []

    @property
    def has_columns(self) -> bool:
        return len(self.cells) > 1

    @property
    def is_divided(self) -> bool:
        """By tabs or bars."""
        return self.has_columns and self.cells[0].field != self.cells[-1].field

    @property
    def is_wordy(self) -> bool:
        if self.is_divided or self.text.endswith(":"):
            return False
        return ", " in self.text or "; " in self.text or len(_LOWER_CASE_WORD.findall(self.text)) > 3

    @property
    def is_item(self) -> bool:
        """Whether it could begin an item of a list of results."""
        return bool(_ITEM.match(self.text))

    def opens_with(self, words: regex.Pattern[str]) -> bool:
        return bool(self.cells and words.match(self.text, self.cells[0].start))

    def __getitem__(self, span: Span | None) -> str:
        return plain(self.text[span.start : span.end]) if span else ""


def lines_of(text: str) -> list[Line]:
    lines = [Line(match.start(), match[1]) for match in _LINE.finditer(text)]
    for paragraph in paragraphs_of(lines):
        for line in _wrapped_prose(paragraph):
            line.is_wrapped = True
    for line in lines:
        if len(line.text) <= MAX_LINE and not line.is_wrapped and len(cells := cells_of(line.text)) <= MAX_CELLS:
            line.cells = cells
    return lines


def paragraphs_of(lines: Sequence[Line]) -> list[list[Line]]:
    return [list(group) for has_text, group in groupby(lines, lambda line: bool(line.text.strip())) if has_text]


def width_of(lines: Sequence[Line]) -> int:
    return max((len(line.text.rstrip()) for line in lines), default=0)


def is_full(line: Line, following: Line, width: int) -> bool:
    """Whether a line ends only because the next word would not fit."""
    with_next_word = len(line.text.rstrip()) + 1 + len(following.text.split(maxsplit=1)[0])
    return width >= NARROWEST_PROSE and with_next_word > FULL * width


def _wrapped_prose(paragraph: Sequence[Line]) -> Iterator[Line]:
    """Three or more full lines, of which some are wordy, and which are not a list's items."""
    tabular = {line.start for line in paragraph if len(line.text) <= MAX_LINE and _COLUMNS.search(line.text)}
    width = width_of([line for line in paragraph if line.start not in tabular])
    full = {line.start for line, following in pairwise(paragraph) if is_full(line, following, width)} - tabular
    for are_full, group in groupby(paragraph, lambda line: line.start in full):
        lines = list(group)
        if not are_full or len(lines) < 3 or all(line.is_item or line.text[0].isupper() for line in lines[1:]):
            continue
        if sum(line.is_wordy for line in lines) >= len(lines) / 3:
            yield from lines
