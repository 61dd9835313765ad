"""What prose writes in and around a result's span: the whole quantity, its unit, a range and a flag."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from .documents import Pair, Span
from .names import whole_name
from .notation import (
    BOUND,
    COMPARATOR,
    DASH,
    FLAG,
    INTERVAL,
    NUMBER,
    RANGE_CUE,
    SPACED_NUMBER,
    UNIT,
    any_of,
    pattern,
    plain,
)
from .printouts import Entry

REACH = 80  # characters around a result

_LEAD = any_of(r"""
    circa ca\.? unos unas aproximadamente prácticamente fino_a hasta pari_a di del de al? un una punteggio valore? nadir
    titolo t[ií]tulo positiv[oaie]s? negativ[oaie]s? entre tra fra minutuko
""")
_JOIN = rf"\s? (?: [/:x\u00d7±→+] | {DASH}>? | \s(?:e|y|a|por|per)\s ) \s?"
# With anything in `more`, it is not one number: 140/90, 5 x 2 cm, 2+, or the 3rd percentile.
QUANTITY = pattern(rf"""
    (?:{_LEAD}\s)*+ (?P<comparator>{COMPARATOR})? \s? (?P<percent>%\s?)? (?:(?:(?P<minus>{DASH})|\+)\s?)?
    (?P<number>{SPACED_NUMBER}|{NUMBER})
    (?P<more> (?: (?!\s?{UNIT}) (?:{_JOIN}|,?\s) {NUMBER} )++ | \+ | °?\s?(?:percentil|%ile)\w* )?
    (?: \s? (?P<unit>{UNIT}) (?P<more>\s?[x\u00d7]\s?{NUMBER})? )?
""")
_CUT_BEFORE = pattern(rf"""(?r)
    (?: (?<![\d.,]) \d[\d.,]* [/:x'\u00b4] | (?: {COMPARATOR}\s? | (?<=[\s(:=]){DASH} | (?<!\d\s?)%\s? )+ ) $
""")
_CUT_AFTER = pattern(
    rf"(?: [/:x'\u00b4-]{NUMBER} )*+ (?: \s{{0,2}} (?!\p{{L}}\b|(?:inr|is|au|ua|cl|mg\s\d)\b) {UNIT} )?"
)
_MARK = rf"""
    \s? (?: (?P<flag> [*!↑↓▲▼]++ | (?-i:HH?|LL?) (?=\s?(?:[,;.(\[]|$)) ) | [(\[] (?P<flag>{FLAG}) (?<!\b[ab]) [)\]] )
"""
_STATED = rf"(?P<range> {INTERVAL} | {BOUND} )"
_AFTER = pattern(rf"""
    (?: {_MARK} (?: \s? (?P<unit>{UNIT}) )? )?
    (?: [\s,;]*+ [(\[]? \s? (?:con\s)? {RANGE_CUE} [\s:=.]*+ {_STATED}
      | \s? [(\[] \s? {_STATED} (?= \s? {UNIT}? \s? [)\]] )
      | (?<=\D) \s (?P<range>{INTERVAL}) (?= [,;.] | $ | \s(?-i:\p{{Lu}}) ) )?
    (?: (?:\s?{UNIT})? \s? [)\]]? {_MARK} )?
""")
_SERIES = pattern(rf"(?: \s*+ (?:,\s|/|(?P<change>→|->|al?\s)|(?:e|y|eta)\s) \s*+ {NUMBER} )++ \s? (?P<unit>{UNIT})")
_NUMBER = pattern(NUMBER)


def prose_entries(text: str, pairs: Sequence[Pair]) -> Iterator[Entry]:
    results = sorted({pair.result for pair in pairs})
    slashes = {span.end for a, b in pairwise(sorted(pairs)) if _are_slashed(text, a, b) for span in a}
    for pair in pairs:
        result, exam = pair
        if exam.end in slashes or exam.start - 1 in slashes:
            name = plain(text[exam.start : exam.end])
        else:
            following = bisect_left(results, (exam.end,))
            name = whole_name(text, exam, results[following].start if following < len(results) else len(text))
        if not any(map(str.isdigit, text[result.start : result.end])):
            yield Entry(pair, name, "", None, None, None, is_printed=False)
            continue
        start, end = _completed(text, result, slashes)
        written, onward = plain(text[start:end]), plain(text[start : end + REACH])
        quantity, stop = QUANTITY.match(written), len(written)
        if quantity and quantity["unit"] and (longer := QUANTITY.match(onward)):  # the span may cut the unit
            quantity, stop = longer, longer.end()
        after = _AFTER.match(onward, stop)
        assert after
        unit = (quantity and quantity["unit"]) or after["unit"] or _shared_unit(text, Span(start, end))
        yield Entry(pair, name, quantity[0] if quantity else "", unit, after["range"], after["flag"], is_printed=False)


def _are_slashed(text: str, first: Pair, second: Pair) -> bool:
    """As in "AST/ALT 85/112"."""
    return all(text[one.end : other.start] == "/" for one, other in zip(first, second, strict=True))


def _completed(text: str, result: Span, slashes: set[int]) -> Span:
    """A model's span may leave out a sign, a comparator, half a number or the unit."""
    start, end = result
    if start - 1 not in slashes and (before := _CUT_BEFORE.search(text, max(0, start - REACH), start)):
        start = before.start()
    if end not in slashes and text[end - 1].isdigit() and (after := _CUT_AFTER.match(text, end, end + REACH)):
        end = after.end()
    return Span(start, end)


def _shared_unit(text: str, result: Span) -> str | None:
    """That of "da 2,3 a 0,04 ng/ml" or "85 e 112 U/L". In "1,2 e 35 sec" the numbers are too unlike to share one."""
    series = _SERIES.match(text, result.end, result.end + REACH)
    if not series:
        return None
    numbers = _NUMBER.findall(text, result.start, series.start("unit"))
    digits = [len(regex.split(r"\D", number)[0]) for number in numbers]
    are_alike = len({number.isdecimal() for number in numbers}) == 1 and max(digits) - min(digits) <= 1
    return plain(series["unit"]) if series["change"] or are_alike else None
