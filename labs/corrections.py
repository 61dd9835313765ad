"""Links that a sentence's wording rules out, and that a few hundred labelled pairs are too few to teach the ranker."""

from collections.abc import Sequence

from .examples import Link
from .notation import (
    BOUND,
    COMPARATOR,
    DATE,
    DOSING,
    INTERVAL,
    NUMBER,
    NUMBERED,
    RANGE_CUE,
    TARGET_CUE,
    UNIT,
    WEIGHED,
    pattern,
)
from .ordering import has_cue, ordered_links
from .tokens import Sentence, Spelled, has_number

REACH = 80  # characters before a result, for a cue

_DATE = pattern(DATE)
# Outside brackets, "normale" may be a result, so only the cues that can be nothing else count.
_AFTER_RANGE_CUE = pattern(rf"""(?r)
    (?: [(\[]\s? | \b(?=v\.?\s?[nr]|r[ie]f|valor\w+\s(?:d[ie]\sr|norm)) ) {RANGE_CUE} [\s:=.]* {COMPARATOR}? \s? $
""")
_AFTER_TARGET_CUE = pattern(rf"""(?r)
    \b{TARGET_CUE} (?: :? \s [^\s\d,;():]+ ){{0,6}} [\s:=(]* (?:{NUMBER}\s?[eya-]\s?)? $
""")
_THEN_RANGE = pattern(rf"""
    (?P<result>\d\s?{UNIT}) (?:\s?[*↑↓])? (?:\s|\s?[(\[]) (?:{RANGE_CUE}[\s:=]*+)? (?:{INTERVAL}|{BOUND})
""")
_DRUG_AMOUNT = pattern(
    rf"{NUMBER} \s? (?: (?P<small>mg|mcg|μg) | (?:mg|g|ui|meq) (?:/(?:die|kg|d[ií]a))? ) \b(?!\s?[/%])"
)
_TREATED = pattern(r"\b(?:terapi|tratamiento|trattament|assum|somministr|administr|dos[ei]s?\b|prescri|pauta|infusi)")
_DOSING = pattern(rf",?\s{DOSING}")
_WEIGHED = pattern(WEIGHED)
_NUMBERED = pattern(rf"{NUMBERED} [\s:=]++ (?=[<>]?\d)")
_GENUS = pattern(r"(?-i: \p{Lu} \.\s? (?: \p{Ll}{3} | \p{Lu}\p{Ll}+(?:us|is|ae|um|li|sa|ns|ri)\b ) )")


def corrected(sentence: Sentence, links: Sequence[Link]) -> list[Link]:
    if not links and not has_cue(sentence):
        return []
    line = Spelled.of(sentence)
    kept = [(_trimmed(line, result, exam), exam) for result, exam in links if _is_pair(line, result, exam)]
    for ordered in ordered_links(line, {exam.start for _, exam in kept}):
        first, last = ordered[0][0].start, ordered[-1][0].stop
        kept = [(result, exam) for result, exam in kept if result.stop <= first or last <= result.start] + ordered
    return kept


def _is_pair(line: Spelled, result: range, exam: range) -> bool:
    """Not a date, a reference range, a target or a dose, and not the initial of "S. aureus"."""
    text, start = line.text, line.starts[result.start]
    if not has_number(line.sentence, result):
        return len(line.sentence[exam.start].word) > 1 or not _GENUS.match(text, line.starts[exam.start])
    near = max(0, start - REACH)
    if any(date.start() <= start < date.end() for date in _DATE.finditer(text, near, start + REACH)):
        return False
    if _AFTER_RANGE_CUE.search(text, near, start) or _AFTER_TARGET_CUE.search(text, near, start):
        return False
    amount = _DRUG_AMOUNT.match(text, start)
    if not amount or _WEIGHED.search(line.sentence[exam.start].word):
        return True
    return not (amount["small"] or _TREATED.search(text, near, start) or _DOSING.match(text, amount.end()))


def _trimmed(line: Spelled, result: range, exam: range) -> range:
    """Without the range after it, or the 125 of "CA 125 35 U/ml"."""
    start, end = line.starts[result.start], line.ends[result[-1]]
    if (name := _NUMBERED.match(line.text, line.starts[exam.start], end)) and name.end() > start:
        return line.tokens(name.end(), end)
    stated = _THEN_RANGE.search(line.text, start, end) if len(result) > 3 else None
    return line.tokens(start, stated.end("result")) if stated else result
