"""Pairs as data: the exam's whole name, and the result's value, comparator, unit, range and flag."""

from dataclasses import dataclass

import regex

from .documents import Document, Pair
from .notation import COMPARATORS, FLAGS, NUMBER, pattern, plain
from .printouts import Entry, read_printout
from .quantities import QUANTITY, prose_entries
from .values import Setting, decimal_marks, value_of

_LIMITS = pattern(rf"""
    (?:da\s)? (?P<low>-?{NUMBER}) \s? \D \s? \+? (?P<high>-?{NUMBER})
  | (?:[<≤]=?|fino\sa|hasta) \s? (?P<high>-?{NUMBER})
  | [>≥]=? \s? (?P<low>-?{NUMBER})
""")
_TWO_COLUMNS = regex.compile(r"^([\d.,]+)[\s|│;]+([\d.,]+)$")
_COMPARATORS = {name: pattern(source) for name, source in COMPARATORS.items()}
_FLAGS = {name: pattern(source) for name, source in FLAGS.items()}


@dataclass(frozen=True)
class Measurement:
    """A field is None where the text does not state it.

    Args:
        name: the exam's, as it is written.
        value: None too for a result in words, for one of several numbers such as 140/90, and for a number such as
            14.500 whose reading the text leaves open.
        comparator: <, <=, > or >=.
        range: the reference range, as it is written.
        flag: high, low or abnormal, if the text marks the result. It is never inferred from the range alone.
    """

    pair: Pair
    name: str
    value: int | float | None
    comparator: str | None
    unit: str | None
    range: str | None
    flag: str | None


def measurements(document: Document) -> list[Measurement]:
    """One for each of the document's pairs, in their order."""
    if not document.pairs:
        return []
    rows = {entry.pair: entry for entry in read_printout(document.text).entries}
    prose = prose_entries(document.text, [pair for pair in document.pairs if pair not in rows])
    by_pair = rows | {entry.pair: entry for entry in prose}
    entries = [by_pair[pair] for pair in document.pairs]
    marks = decimal_marks(f"{entry.quantity}; {entry.range or ''}" for entry in entries)
    return [_parsed(entry, marks) for entry in entries]


def _parsed(entry: Entry, marks: frozenset[str]) -> Measurement:
    value, comparator, unit = None, None, entry.unit
    stated = entry.range and _TWO_COLUMNS.sub(r"\1-\2", entry.range)
    setting = Setting(marks, entry.name, unit or "", stated or "", entry.is_printed)
    if quantity := QUANTITY.match(plain(entry.quantity)):
        comparator = _kind(quantity["comparator"], _COMPARATORS)
        unit = "%" if quantity["percent"] else unit
        number = "-" * bool(quantity["minus"]) + quantity["number"]
        value = None if any(quantity.captures("more")) else value_of(number, setting)
    flag = entry.flag and (_kind(entry.flag, _FLAGS) or "abnormal")
    if flag == "abnormal" and value is not None and not comparator:
        flag = _side(value, setting) or flag
    return Measurement(entry.pair, entry.name, value, comparator, unit, stated, flag)


def _kind(written: str | None, kinds: dict[str, regex.Pattern[str]]) -> str | None:
    return next((name for name, kind in kinds.items() if written and kind.fullmatch(written)), None)


def _side(value: float, setting: Setting) -> str | None:
    """Of the stated range, for a mark that gives no direction."""
    if limits := _LIMITS.fullmatch(setting.range):
        low, high = (value_of(limits[side], setting) if limits[side] else None for side in ("low", "high"))
        if high is not None and value > high:
            return "high"
        if low is not None and value < low:
            return "low"
    return None
