"""One line of a printout or a list, as an exam's name and its results."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from .columns import Cell
from .documents import Span
from .labels import REMARK
from .notation import DASH, DATE, DOSE_UNIT, FLAG, NUMBER, NUMBERED, TIME_UNIT, UNIT, pattern
from .pieces import Piece, pieces_of
from .results import Order, Result, read_results

MAX_NAME = 100  # characters
LETTER_FLAGS = "H", "L", "HH", "LL"

_BULLET = rf"(?:{DASH}|[•·▪◦●○■►]|>(?!>)|\d\d?[.)](?=\s)|[a-z]\)(?=\s))"
_CODE = rf"(?:{DATE}:?|\[?\p{{L}}?\d[\d.-]{{3,}}\d\]?)(?=\s|$)"
_LEAD = pattern(rf"""
    (?:{_CODE}\s*+)? (?P<bullet>{_BULLET}\s*+(?=\S))?
    (?: (?: (?P<flag>[*!↑↓▲▼]++|<<|>>) | \((?P<flag>{FLAG})\) ) \s*+ )?
""")
_GAP = regex.compile(r"(?!(?<=\s\d\d?):\d)\s*+[:=]\s*+|\s++|(?=[<>≤≥])")  # not within 10:15
_NUMBERED = pattern(rf"""
    {NUMBERED} | \b\d[\d,]*+ [-\s]? (?: \(?oh\b | (?:di)?h?idro )
  | (?<![\w.,]) \d++ \s? (?: (?!(?-i:H)\b){TIME_UNIT} | (?<=\b24\s?)H\b(?!\s{UNIT}) | ['\u2032°ªº] (?!\d|\s?[CF]\b) )
""")
_LETTERED = pattern(r"(?:fattore|factor|prote[ií]na|catena|cadena|vitamina)$")
_QUANTITY = pattern(rf"(?<![\w/.,^*-]) {NUMBER} \s? (?!{DOSE_UNIT}(?!/)) {UNIT} | [:=]\s*+[<>]?\d")
_LOOSE_NUMBER = pattern(rf"(?<=\s) {NUMBER} (?=[\s,;]) (?!\s{DOSE_UNIT})")
_UNIT_ALONE = pattern(rf"(?=\S*/[dmµμu]?l$){UNIT}")
_HAS_VALUE = regex.compile(r"[\s:=][<>]?\d")
_LAST_NUMBER = pattern(rf"\s{NUMBER}\W*+$")


class Row(NamedTuple):
    results: list[Result]  # none for a heading, or for an exam that is still to come
    pieces: list[Piece]
    has_bullet: bool = False


def read_row(line: str, cells: Sequence[Cell], order: Order) -> Row | None:
    """None if the line has no name. A code, a date, a bullet and a flag may come before that."""
    roles = [cell.role for cell in cells]
    if "name" in roles and "value" in roles[: roles.index("name")]:  # the names' column comes late
        cells = sorted(cells, key=lambda cell: cell.role != "name")
    flag, has_bullet = None, False
    for index, cell in enumerate(cells):
        lead = _LEAD.match(line, cell.start, cell.end)
        assert lead
        flag = Span(*lead.span("flag")) if lead["flag"] else flag
        has_bullet = has_bullet or bool(lead["bullet"])
        words, rest = line[lead.end() : cell.end], cells[index + 1 :]
        if words in ("<", ">") or (words in (*LETTER_FLAGS, "A", "B") and rest and line[rest[0].start].isalpha()):
            flag = Span(cell.start, cell.end)
        elif cell.role == "unit" or _UNIT_ALONE.fullmatch(words):  # the name is missing
            break
        elif cell.role != "other" and any(map(str.isalpha, words)):
            row = _named(line, cell._replace(start=lead.end(), role=None), rest, order)
            flag = None if order.star_is_bullet else flag
            flagged = [result._replace(flag=result.flag or flag) for result in row.results[:1]]
            return Row(flagged + row.results[1:], row.pieces, has_bullet)
    return None


def _named(line: str, first: Cell, rest: Sequence[Cell], order: Order) -> Row:
    """The name is the whole first cell if that leaves a result, or else ends at the first gap that does."""
    own, beside = _split_at_next_exam(line, first, rest, order)
    later = list(pieces_of(line, own))
    text = line[first.start : first.end].rstrip(" :=")
    if later and _is_name(text, is_lenient=True):
        results = read_results(line, Span(first.start, first.start + len(text)), later, order)
        is_range = results and results[0].value.kind == "bound" and not results[0].range  # as in "LDL 160   <115"
        if results and not (is_range and _LAST_NUMBER.search(_NUMBERED.sub("", text))):
            return Row(results + beside, later)
        is_blank = first.field is not None and own[0].field not in (first.field, first.field + 1)
        if is_blank or any(piece.kind == "pending" for piece in later):
            return Row(beside, later)
    for name, start in _gaps(line, first):
        text = line[name.start : name.end]
        opening = first._replace(start=start)
        if _is_word(line, opening):
            continue
        pieces = [*pieces_of(line, [opening]), *later]
        if not _begins_results(text, pieces, order):
            continue
        if not _is_name(text, is_lenient=any(piece.may_be_range for piece in pieces[1:])):
            break
        results = read_results(line, name, pieces, order)
        if results or pieces[0].kind == "pending" or (len(pieces) == 1 and pieces[0].may_be_range):
            return Row(results + beside, pieces)
    return Row(beside, later)


def _gaps(line: str, cell: Cell) -> Iterator[tuple[Span, int]]:
    """Each possible name in a cell, and where the rest begins."""
    numbered = [match.span() for match in _NUMBERED.finditer(line, cell.start, cell.end)]
    for gap in _GAP.finditer(line, cell.start + 1, cell.end):
        name = line[cell.start : gap.start()]
        is_inside = any(start <= gap.end() < end for start, end in numbered) or name.count("(") > name.count(")")
        if len(name) <= MAX_NAME and any(map(str.isalpha, name)) and not is_inside:
            yield Span(cell.start, gap.start()), gap.end()


def _is_word(line: str, cell: Cell) -> bool:
    """Whether a cell opens with a word that may be a name's. Some symbols of exams spell units too."""
    first = next(pieces_of(line, [cell]), None)
    return first is None or first.kind == "text" or first.text in ("INR", "Mg", "Cl", "K")


def _begins_results(name: str, pieces: Sequence[Piece], order: Order) -> bool:
    """Not at the A of "Vitamina A 45", or at the 3 of "Complemento 3 110"."""
    first = pieces[0]
    is_letter_flag = first.text in LETTER_FLAGS and not _LETTERED.search(name)
    if is_letter_flag or first.kind == "date" or (first.kind == "flag" and not first.text.isalpha()):
        pieces = pieces[1:]
    kinds = [piece.kind for piece in pieces[:3] if piece.cell == first.cell]
    if not kinds or kinds[0] in ("text", "unit", "flag", "date") or pieces[0].text in ("-", "\u2013"):
        return False
    is_small = pieces[0].text.isdecimal() and len(pieces[0].text) < 3
    if is_small and (kinds[1:2] in (["number"], ["finding"]) or (kinds[1:] == ["bound", "unit"] and len(pieces) > 3)):
        return False
    return kinds[0] != "range" or order.range_first


def _is_name(text: str, is_lenient: bool) -> bool:
    """Not "Hb 9 g/dl PCR" and, unless columns or a range show the line to be a row, not "Na 138 K"."""
    text = _NUMBERED.sub("", text)
    return len(text) <= MAX_NAME and not _QUANTITY.search(text) and (is_lenient or not _LOOSE_NUMBER.search(text))


def _split_at_next_exam(
    line: str, first: Cell, cells: Sequence[Cell], order: Order
) -> tuple[Sequence[Cell], list[Result]]:
    """An exam's own cells, and the results of any exams that are printed beside it."""
    for index, cell in enumerate(cells):
        if cell.role not in (None, "name") or not line[cell.start].isalpha():
            continue
        if not _is_word(line, cell) or REMARK.match(line, cell.start, cell.end):
            continue
        if not index and not _HAS_VALUE.search(_NUMBERED.sub("", line[first.start : first.end])):
            continue  # the first exam has had no value yet
        results = _named(line, cell._replace(role=None), cells[index + 1 :], order).results
        if results and (results[0].value.kind == "number" or cell.role or (results[0].range and results[0].unit)):
            return cells[:index], results
        break
    return cells, []
