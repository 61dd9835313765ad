"""Which lines of a text are the rows of a printout or a list, and which are prose for a model to read."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

import regex

from .documents import Pair, Span
from .labels import BAND, PAPERWORK, REMARK, THERAPY
from .lines import Line, is_full, lines_of, paragraphs_of, width_of
from .names import is_prose, is_unfinished
from .notation import DATE, DOSE_UNIT, DOSING, FINDING, TARGET_CUE, UNIT, WEIGHED, pattern
from .results import Result
from .tables import read_tables
from .tokens import sentences

MAX_COMMENT = 5  # words after a result, in a list
MAX_SYMBOL = 4  # characters, as in GCS
MAX_CELL = 9  # words; a line with a longer cell is prose

_DOSE_UNIT, _DOSING, _WEIGHED = pattern(DOSE_UNIT), pattern(rf"\s{DOSING}"), pattern(WEIGHED)
_TARGET = pattern(rf"\b{TARGET_CUE}")
_CONCENTRATION = pattern(r"/\s?(?:[dmµμu]?l|mm)")
_ENDS_ITEM = regex.compile(r"\d.*(?<!\b(?:e|y|o|di|de|con|la|il|el)\s*)$")
_PADDING = regex.compile(r"\s{4}|[._…]\s?[._…]")
_SERIAL_NUMBER = regex.compile(r"0\d++|\d{8,}|\d{4,}(?!00)\d\d")
_MEASURE = pattern(rf"\d\s?{UNIT} | \b{FINDING} | (?<![\d./])\d++[.,]\d\d?(?![\d./])")
_DAILY = pattern(r"mg/24\s?h")
_DATE = pattern(DATE)
_BEFORE_UNIT = regex.compile(r"[^\d\n\r]{0,60}")  # padding and a flag


class Entry(NamedTuple):
    """One result of a printout, as it is written."""

    pair: Pair
    name: str
    quantity: str  # empty for a result in words
    unit: str | None
    range: str | None
    flag: str | None
    is_printed: bool  # in columns


class Printout(NamedTuple):
    entries: tuple[Entry, ...]
    prose: tuple[Span, ...]  # no sentence runs from one to the next


@lru_cache(1)  # a text's pairs are found, and then its fields
def read_printout(text: str) -> Printout:
    lines = read_tables(lines_of(text), text)
    paragraphs = paragraphs_of(lines)
    for paragraph in paragraphs:
        _drop_non_results(paragraph)
        _take_rows(paragraph, is_printout=False)
    is_printout = any(line.is_taken or _is_empty_row(line) for line in lines)
    for paragraph in paragraphs if is_printout else ():
        _take_rows(paragraph, is_printout=True)
    _drop_strays([line for line in lines if line.is_taken])
    entries = tuple(_entry(line, result) for line in lines if line.is_taken for result in line.results)
    return Printout(entries, tuple(span for paragraph in paragraphs for span in _prose(paragraph, is_printout)))


def _is_empty_row(line: Line) -> bool:
    """One whose result is missing, or still to come."""
    kinds = {piece.kind for piece in line.row.pieces} if line.row and not line.results else set()
    is_pending = "pending" in kinds and len(kinds) > 1 and "text" not in kinds
    return is_pending or (line.is_divided and bool(kinds))


def _drop_non_results(paragraph: Sequence[Line]) -> None:
    """Sentences, paperwork, doses, targets and further ranges can all look like a name and a number."""
    in_therapy = False
    for line in paragraph:
        if not (line.row and line.results):
            in_therapy = line.opens_with(THERAPY) or (in_therapy and not line.text.rstrip().endswith(":"))
        elif _is_sentence(line):
            line.row = None
        else:
            line.row = line.row._replace(results=[r for r in line.results if _is_result(line, r, in_therapy)])


def _is_sentence(line: Line) -> bool:
    assert line.row
    first, pieces = line.results[0], line.row.pieces
    if line.is_divided or (line.has_columns and first.range and not first.value.is_in_words):
        return False
    name = line[first.name]
    if is_prose(name) or (PAPERWORK.match(name) and len(name.split()) > 3):
        return True
    if "," in line.text[: first.name.start] or is_unfinished(line.text.rstrip(" ,")):
        return True
    is_counted = not _is_clear(first) and any(piece.kind == "text" for piece in pieces)  # "entro 30 giorni"
    if is_counted and not _is_aligned(line):
        return True
    between = [piece.text for piece in pieces if piece.kind == "text" and piece.end <= first.value.start]
    if not first.value.cell.role and any(word.islower() and not REMARK.match(word) for word in between[:1]):
        return True
    comment = [piece for piece in pieces if piece.kind == "text" and piece.cell == first.value.cell]
    values = [piece for piece in pieces if piece.kind == "number" or (piece.kind == "finding" and not first.range)]
    return len(comment) > MAX_COMMENT or (bool(comment) and len(values) > len(line.results))


def _is_result(line: Line, result: Result, in_therapy: bool) -> bool:
    name, unit = line[result.name], line[result.unit]
    is_number = result.value.kind == "number"
    if BAND.match(name) and not (is_number and (unit or result.range)):
        return False
    if _TARGET.search(line.text, result.name.start, result.value.start) or _DOSING.search(line.text, result.value.end):
        return False
    if not _is_clear(result) and (PAPERWORK.search(name) or _SERIAL_NUMBER.fullmatch(result.value.text)):
        return False
    if PAPERWORK.match(name) or REMARK.fullmatch(name):
        return is_number and ("/" in unit or bool(unit and result.range))  # "N° eritrociti"
    if (result.range or result.value.cell.role == "value") and not _TARGET.search(line.text):
        return True
    is_titre = unit in ("U", "UI") and line.has_columns and not line[Span(result.value.end, result.value.cell.end)]
    is_amount = _DOSE_UNIT.fullmatch(unit) or (_DAILY.fullmatch(unit) and not line.has_columns)
    is_dose = is_amount and not (_WEIGHED.search(name) or is_titre)
    return not (is_dose or (in_therapy and not _CONCENTRATION.search(unit)))


def _take_rows(paragraph: Sequence[Line], is_printout: bool) -> None:
    """Takes the runs of lines that are rows. Weaker signs will do once the text is known to have some."""
    width, end = width_of(paragraph), 0
    for has_results, group in groupby(paragraph, lambda line: bool(line.results)):
        run = list(group)
        start, end = end, end + len(run)
        if has_results and _are_rows(run, paragraph[max(0, start - 1) : end + 1], width, is_printout):
            first_clear = next((line.start for line in run if _is_clear(line.results[0])), None)
            for line in run:  # above the first clear row, two cells of words are a heading
                is_leading = first_clear is None or line.start < first_clear
                line.is_taken = not (is_leading and line.results[0].value.kind == "text")


def _drop_strays(rows: Sequence[Line]) -> None:
    """Where most rows have columns or ranges, a bare line like "Accesso 5560" is none."""
    plain = [line for line in rows if not (line.has_columns or line.results[0].range)]
    for line in plain if len(plain) < len(rows) / 2 else ():
        first = line.results[0]
        name = line[first.name]
        if line.row and not (_is_clear(first) or len(name) <= MAX_SYMBOL or _WEIGHED.search(name)):
            line.is_taken, line.row = False, line.row._replace(results=[])


def _are_rows(run: Sequence[Line], around: Sequence[Line], width: int, is_printout: bool) -> bool:
    """`around` is the run with its neighbours."""
    clear = [line for line in run if _is_clear(line.results[0])]
    if any(map(_is_aligned, clear)):
        return True
    is_sure = is_printout or any(map(str.isdigit, run[0][run[0].results[0].range]))
    follows_on = around[0] is not run[0] and is_unfinished(around[0].text)
    goes_on = around[-1] is not run[-1] and around[-1].text[0].islower()
    if (follows_on or goes_on) and len(run) < 3 and not is_sure:
        return False
    others = [line for line in around if not (line.results or _is_empty_row(line))]
    touches_prose = any(line.is_wordy or not is_sure for line in others)
    if touches_prose and len(run) < 3 and all(is_full(*end, width) for end in pairwise(around)):
        return False
    if not clear and any(line.opens_with(PAPERWORK) for line in around):
        return False
    return len(run) > 1 or is_sure or run[0].is_divided


def _is_clear(result: Result) -> bool:
    """More than a label with a whole number or with any words."""
    value = result.value
    if value.kind == "text":
        return value.cell.role == "value"
    return bool(value.cell.role or result.unit or result.range) or not value.text.isdecimal()


def _is_aligned(line: Line) -> bool:
    """In columns, with a wider gap than a typist's double space."""
    result = line.results[0]
    is_padded = bool(_PADDING.search(line.text, result.name.end, result.value.start)) and "\n" not in line.text
    return is_padded or line.is_divided or bool(result.value.cell.role)


def _prose(paragraph: Sequence[Line], is_printout: bool) -> Iterator[Span]:
    """Among rows, a line is a sentence of its own unless it is wrapped. So is an item of a list."""
    among_rows = any(line.is_taken or line.is_header for line in paragraph)
    width = width_of([line for line in paragraph if not line.is_taken])
    stretch: list[Line] = []
    for line in paragraph:
        runs_on = bool(stretch) and _runs_on(stretch[-1], line, width)
        is_cut = among_rows or (is_printout and bool(stretch) and stretch[-1].text.isupper())
        is_read = not line.is_taken and (runs_on or not (is_printout and _is_furniture(line, among_rows)))
        if stretch and (not is_read or (is_cut and not runs_on) or _is_next_item(stretch[-1], line)):
            yield Span(stretch[0].start, stretch[-1].end)
            stretch = []
        if is_read:
            stretch.append(line)
    if stretch:
        yield Span(stretch[0].start, stretch[-1].end)


def _runs_on(line: Line, following: Line, width: int) -> bool:
    if following.has_columns or _is_empty_row(following) or (following.row and following.row.has_bullet):
        return False
    is_open = line.is_wordy and not following.is_item and line.text.rstrip()[-1] not in ".:"
    is_wordy = line.is_wordy or following.is_wordy
    return line.is_wrapped or is_open or (is_wordy and is_full(line, following, width))


def _is_next_item(line: Line, following: Line) -> bool:
    return not line.is_wrapped and line.is_item and following.is_item and bool(_ENDS_ITEM.search(line.text))


def _is_furniture(line: Line, among_rows: bool) -> bool:
    """A part of a printout that holds no result, and in which a model would find some."""
    if not line.is_divided and (line.is_header or _is_empty_row(line)):
        return True
    if not line.cells or any(len(line.text[cell.start : cell.end].split()) > MAX_CELL for cell in line.cells):
        return False
    if line.is_divided or (among_rows and line.has_columns and not is_prose(line.text)):
        return True
    if line.opens_with(PAPERWORK) or line.opens_with(REMARK):
        return line.has_columns or not line.is_wordy
    if (_DATE.search(line.text) or PAPERWORK.search(line.text)) and not _MEASURE.search(line.text):
        return True
    is_refused = bool(line.row and line.row.pieces and not line.results)
    return is_refused and not line.is_wordy


def _entry(line: Line, result: Result) -> Entry:
    """As in the task's labels, the exam is the name's first word, and the result is the value with its unit."""
    name, value, unit = result.name, result.value, result.unit
    unit_follows = unit and unit.start >= value.end and _BEFORE_UNIT.fullmatch(line.text, value.end, unit.start)
    span = Span(line.start + value.start, line.start + (unit.end if unit and unit_follows else value.end))
    tokens = next(sentences(line.text[name.start : name.end], line.start + name.start))
    words = [token for token in tokens if token.word[0].isalpha()] or tokens
    head = next((word for word in words if word.spaced or word is tokens[0]), words[0])  # not the OH of 25-OH
    return Entry(
        pair=Pair(span, Span(head.start, head.end)),
        name=line[name],
        quantity="" if value.is_in_words else value.text,
        unit=line[unit] or None,
        range=line[result.range] or None,
        flag=line[result.flag] or None,
        is_printed=line.has_columns,
    )
