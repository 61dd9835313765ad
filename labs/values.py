"""A written number's value. In 14.500 or 1,025 the mark may group thousands or begin decimals."""

from collections.abc import Iterable
from typing import NamedTuple

import regex

from .notation import MULTIPLIER, NUMBER, any_of, pattern

MAX_DIGITS = 15  # a float holds no more

_AMBIGUOUS = regex.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = regex.compile(r"(\d*)([.,'])(\d+)")
_GROUPED = regex.compile(r"([1-9]\d{0,2}([.,' ])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?")
_SPELLING = str.maketrans("\u00b4\u2019\u00a0\u2009\u202f", "''   ")
_NUMBER = pattern(NUMBER)
_SCALED = pattern(MULTIPLIER)
_COUNT = pattern(r"(?:^|cel\w*|copi\w*|cit\w*|plaq\w*|ufc)\ ?/\ ?(?:mm|[µμum]l|mcl|micr) | ^mm[c3³]$")
# Specific gravity is 1.025 to some and 1025 to others, whatever their decimal mark.
_GRAVITY = pattern("^(?:.*-)?" + any_of(r"peso_spec\w*\.? peso_espec\w*\.? p\.?_?s\.? ps den[st]+i[td]\w* gravedad sg"))


class Setting(NamedTuple):
    """What surrounds a number."""

    marks: frozenset[str] = frozenset()  # the decimal marks of the document's results
    name: str = ""
    unit: str = ""
    range: str = ""
    is_printed: bool = False  # in a table's columns. Those who type 10.2 also type 14.500 for thousands.


def decimal_marks(texts: Iterable[str]) -> frozenset[str]:
    """Those of the numbers that have only one reading."""
    marks = set()
    for number in (number for text in texts for number in _NUMBER.findall(text)):
        if _AMBIGUOUS.fullmatch(number):
            continue
        if found := _DECIMAL.fullmatch(number.translate(_SPELLING)):
            marks.add("." if found[2] == "." else ",")
        elif found := _GROUPED.fullmatch(number):
            marks.add("," if found[2] == "." else ".")
    return frozenset(marks)


def value_of(number: str, setting: Setting) -> int | float | None:
    """None if the number is malformed, or has two readings that `setting` leaves open."""
    if number.startswith("-"):
        size = value_of(number[1:], setting)
        return size and -size
    number = number.translate(_SPELLING)
    if sum(map(str.isdigit, number)) > MAX_DIGITS:
        return None
    if number.isdecimal():
        return int(number)
    ambiguous = _AMBIGUOUS.fullmatch(number)
    if ambiguous and _groups_thousands(ambiguous[1], setting):
        return int(number.replace(ambiguous[1], ""))
    if ambiguous and not _begins_decimals(ambiguous[1], number, setting):
        return None
    if found := _DECIMAL.fullmatch(number):
        return float(f"{found[1]}.{found[3]}")
    if found := _GROUPED.fullmatch(number):
        whole = found[1].replace(found[2], "")
        return float(f"{whole}.{found[4]}") if found[4] else int(whole)
    return None


def _groups_thousands(mark: str, setting: Setting) -> bool:
    if _GRAVITY.match(setting.name) or _SCALED.match(setting.unit):
        return False
    is_count = bool(_COUNT.search(setting.unit))
    if is_count and regex.search(r"\d[.,]?\d00\b", setting.range):  # 4.000-10.000
        return True
    marks = decimal_marks([setting.range]) or setting.marks
    return marks == {"," if mark == "." else "."} and (mark == "." or setting.is_printed or is_count)


def _begins_decimals(mark: str, number: str, setting: Setting) -> bool:
    if _COUNT.search(setting.unit):
        return False
    if own := decimal_marks([setting.range]):
        return own == {mark}
    if _GRAVITY.match(setting.name) or _SCALED.match(setting.unit):
        return mark in setting.marks
    is_round = number.endswith("00")
    return setting.marks == {mark} and not (setting.range or is_round) and (mark == "," or setting.is_printed)
