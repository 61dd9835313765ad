"""Which of a row's pieces are its results, and which their units, ranges and flags."""

from collections.abc import Sequence
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from .columns import Cell
from .documents import Span
from .labels import BAND, REMARK
from .notation import FIELD, MULTIPLIER, UNIT, pattern
from .pieces import Piece

_UNIT_OF_NAME = pattern(rf"""
    (?: \s*+ (?P<bracket>[(\[]) (?=[^)\]]*[/%°]|(?:fl|pg|se[cg]|mmhg|kg|cm|bpm)\b) (?P<unit>{UNIT}) [)\]]
      | ,?\s++ (?=\S*[/%]|(?:fl|pg|se[cg]|mmhg)\b) (?P<unit>{UNIT}) )$
""")
_PER_FIELD = pattern(rf"{FIELD}|.*/\s?(?:campo|hpf)")
_MULTIPLIER = pattern(MULTIPLIER)
_RATIO = pattern(r"\b(?:rapporto|ratio|cociente|relaci[oó]n|[ií]ndice|a/g)\b")
_IN_LITRES = pattern(r"\b(?:vol|fev|fvc|cvf|vems|diures|capaci)")


class Order(NamedTuple):
    """What a table's header and clear rows show of its layout. It tells the result <5 from the range <5."""

    unit_first: bool = False
    range_first: bool = False
    range_places: frozenset[int] = frozenset()
    star_is_bullet: bool = False  # and not a flag


class Result(NamedTuple):
    """Spans of one line."""

    name: Span
    value: Piece
    unit: Span | None
    range: Span | None
    flag: Span | None


def place(cell: Cell) -> int:
    """The same for the cells of a column."""
    return cell.start if cell.field is None else -1 - cell.field


def read_results(line: str, name: Span, pieces: Sequence[Piece], order: Order) -> list[Result]:
    """A row may give its exam in two units, such as a share and a count, or on several dates."""
    if not _IN_LITRES.search(line, *name) or any(piece.kind == "unit" and piece.text != "L" for piece in pieces):
        pieces = [piece._replace(kind="flag") if piece.text == "L" else piece for piece in pieces]
    values = _titled_values(pieces) if any(piece.cell.role for piece in pieces) else _values(pieces, order)
    if not values:
        return []
    has_unit = any(piece.kind == "unit" for piece in pieces)
    name_unit = None
    is_ratio = _RATIO.search(line, *name)
    if not has_unit and not is_ratio and (found := _UNIT_OF_NAME.search(line, name.start + 1, name.end)):  # "Hb (g/dL)"
        name, name_unit = Span(name.start, found.start()), Span(*found.span("unit"))
        if values[0].kind == "bound" and len(pieces) == 1 and not (order.unit_first or found["bracket"]):
            return []  # "LDL mg/dL <115" has no result yet
    is_series = len(values) > 1 and all(value.cell.role == "value" for value in values)
    shared = [piece for piece in pieces if piece.cell.role != "value"] if is_series else []
    edges = [0, *(value.start for value in values[1:]), len(line)]
    results = []
    for value, (start, end) in zip(values, pairwise(edges), strict=True):
        own = [piece for piece in pieces if start <= piece.start < end and not value.start <= piece.start < value.end]
        unit = None if value.is_in_words else _unit(value, own) or _unit(value, shared) or name_unit
        results.append(Result(name, value, unit, _range(value, own) or _range(value, shared), _flag(value, own)))
    return results


def _titled_values(pieces: Sequence[Piece]) -> list[Piece]:
    """Under a header's "result", anything is one. So is what has run into the name's cell, which has no role."""
    values = []
    for cell, group in groupby(pieces, lambda piece: piece.cell):
        inside = list(group)
        first = next((piece for piece in inside if piece.kind not in ("flag", "unit")), None)
        if first is None or first.kind in ("pending", "date") or not first.text.strip("-\u2013\u2014./"):
            continue
        if cell.role == "value" or (cell.role is None and cell == pieces[0].cell and first.kind == "number"):
            values.append(_whole(first, inside))
    return values


def _values(pieces: Sequence[Piece], order: Order) -> list[Piece]:
    values: list[Piece] = []
    for index, piece in enumerate(pieces):
        before, after = pieces[:index], pieces[index + 1 :]
        if values:
            values += [piece] if _is_further_value(piece, values[-1], before, after) else []
        elif piece.kind == "pending":
            break
        elif _is_value(piece, before, after, order):
            values.append(_whole(piece, pieces))
    return values


def _is_value(piece: Piece, before: Sequence[Piece], after: Sequence[Piece], order: Order) -> bool:
    if piece.kind == "number":
        return True
    if piece.kind == "signs":
        return "+" in piece.text and not any(other.kind == "number" for other in after)
    if piece.kind == "text":  # "Colore   Rosso"
        return not before and not REMARK.match(piece.text) and all(p.is_in_words or p.kind == "flag" for p in after)
    if piece.kind not in ("interval", "bound", "finding") or place(piece.cell) in order.range_places:
        return False
    if order.range_first:
        return any(other.may_be_range or other.kind == "finding" for other in before)
    has_range = any(other.may_be_range for other in after)
    if piece.kind == "interval":  # "5-10 per campo"
        return bool(after and _PER_FIELD.match(after[0].text)) or (has_range and not before)
    is_late = any(other.kind == "signs" or (other.kind == "unit" and not order.unit_first) for other in before)
    is_labelled = piece.kind == "bound" and bool(before) and before[-1].kind == "text"
    return has_range or not (is_late or is_labelled)


def _is_further_value(piece: Piece, last: Piece, before: Sequence[Piece], after: Sequence[Piece]) -> bool:
    """A number in another unit, or the titre of "Positivo 1:160". An earlier day's has the same unit or none."""
    if piece.kind != "number" or before[-1].kind in ("text", "date"):
        return False
    if last.kind == "finding" and before[-1] == last:
        return True
    units = {other.text for other in before if other.kind == "unit"}
    following = next((other for other in after if other.kind != "flag"), None)
    return bool(units and following and following.kind == "unit" and following.text not in units)


def _whole(value: Piece, pieces: Sequence[Piece]) -> Piece:
    """Words that are not known run to the end of their cell."""
    if value.kind != "text":
        return value
    return value._replace(end=max(p.end for p in pieces if p.cell == value.cell and (p.kind != "flag" or p == value)))


def _unit(value: Piece, pieces: Sequence[Piece]) -> Span | None:
    """One that is not known is what stands under a header's "unit", or one word between a number and its range."""
    if len(pieces) > 1 and pieces[0].kind == pieces[1].kind == "unit" and _MULTIPLIER.fullmatch(pieces[0].text):
        return Span(pieces[0].start, pieces[1].end)  # "1,2x10^6   UI/mL"
    titled = [piece for piece in pieces if piece.cell.role == "unit" and piece.kind != "flag"]
    if titled and titled[0].kind in ("unit", "text") and not any(piece.may_be_range for piece in titled):
        return Span(titled[0].start, titled[-1].end)
    if known := next((piece for piece in pieces if piece.kind == "unit"), None):
        return _with_qualifier(known, pieces[pieces.index(known) + 1 :])
    following = [piece for piece in pieces if piece.kind != "flag" and piece.start > value.start]
    if len(following) < 2 or following[0].kind != "text" or not following[1].may_be_range:
        return None
    word, stated = following[:2]
    is_label = word.cell == stated.cell != value.cell or word.text.endswith(":") or word.text in ("N", "M", "OK")
    return None if is_label or REMARK.match(word.text) else word.span


def _with_qualifier(unit: Piece, after: Sequence[Piece]) -> Span:
    """The word of "mg/kg feci" is the unit's if it ends the unit's own cell, or comes before the range."""
    if not after or after[0].kind != "text" or after[0].cell != unit.cell or not after[0].text.islower():
        return unit.span
    fills_cell = Span(unit.start, after[0].end) == (unit.cell.start, unit.cell.end)
    is_qualifier = fills_cell or (len(after) > 1 and after[1].may_be_range and not BAND.match(after[0].text))
    return Span(unit.start, after[0].end) if is_qualifier and "/" in unit.text else unit.span


def _range(value: Piece, pieces: Sequence[Piece]) -> Span | None:
    """All of it, where a cell gives one for each sex or age, or where each limit has a column."""
    found = [piece for piece in pieces if piece.may_be_range or (value.is_in_words and piece.kind == "finding")]
    if not found:
        match [piece for piece in pieces if piece.kind != "flag"]:
            case [Piece(kind="unit"), Piece(kind="number") as low, Piece(kind="number") as high]:
                return Span(low.start, high.end)
        return None
    index = pieces.index(first := found[0])
    rest = takewhile(lambda p: p.cell == first.cell or p.cell.role == first.cell.role == "range", pieces[index:])
    last = [piece for piece in rest if piece in found][-1]
    is_labelled = last != first and index > 0 and pieces[index - 1].kind == "text"
    return Span(pieces[index - 1].start if is_labelled else first.start, last.end)


def _flag(value: Piece, pieces: Sequence[Piece]) -> Span | None:
    for piece in pieces:
        is_last_of_value = piece.cell == value.cell and piece.end == piece.cell.end  # any other dash is a blank
        is_sign = piece.kind == "signs" and not value.is_in_words and ("+" in piece.text or is_last_of_value)
        if piece.kind == "flag" or is_sign:
            return piece.span
    return None
