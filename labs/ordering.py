"""Links that the order of a sentence's lists settles: the first exam takes the first value, and so on."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from .examples import Link
from .names import is_name_word
from .notation import BOUND, COMPARATOR, FINDING, FLAG, INTERVAL, NUMBER, UNIT, pattern
from .tokens import Sentence, Spelled, has_number

AND = frozenset(("e", "ed", "y", "eta"))
CUES = frozenset(("rispettivamente", "respectivamente", "hurrenez", "hurren"))
REACH = 14  # tokens from the last exam's "and" to the first value
CUE_REACH = 20  # characters from "rispettivamente" to the values

_VALUE = rf"""
    (?P<value> (?:{COMPARATOR}\s?)? (?<![\w.,-]) {NUMBER} (?:\s?{UNIT})? | \b{FINDING} )
    (?:\s[(\[][^()\[\]]{{1,30}}[)\]])?
"""
_VALUES = pattern(rf"(?:{_VALUE},\s){{0,8}} {_VALUE} ,?\s(?:e|ed|y|eta)\s (?:(?:a|di|de|del|al)\s)? {_VALUE}")
_SLASHED = pattern(rf"""
    (?<![\w/]) (?P<exam>\p{{L}}\w++) / (?P<exam>\p{{L}}\w++) [\s:=]++
    (?P<value>{NUMBER}) / (?P<value>{NUMBER}(?:\s?{UNIT})?) (?![/\d])
""")
_FLAT_ROW = pattern(rf"""
    (?<=\s) (?P<value>[<>]?{NUMBER} \s (?:{FLAG}\s)? {UNIT}) \s (?:{FLAG}\s)? (?:{INTERVAL}|{BOUND}) (?!\S)
""")


def has_cue(sentence: Sentence) -> bool:
    return any(token.word in CUES for token in sentence)


def ordered_links(line: Spelled, marked: set[int]) -> Iterator[list[Link]]:
    """The links of each list. `marked` has the tokens that the ranker took for exams."""
    words = [token.word for token in line.sentence]
    if words.count("-") + words.count("<") + words.count(">") > 1:
        yield from _flattened_rows(line)
    if "/" in words:
        yield from _slashed(line, marked)
    cues = [(line.starts[i], line.ends[i]) for i, word in enumerate(words) if word in CUES]
    if cues or any(word in AND and not following[0].isalpha() for word, following in pairwise(words)):
        yield from _coordinated(line, marked, cues)


def _flattened_rows(line: Spelled) -> Iterator[list[Link]]:
    """A printout that has lost its line ends: "Sodio 138 mmol/L 135-145 Potassio 5,9 * mmol/L 3,5-5,1"."""
    rows = list(_FLAT_ROW.finditer(line.text))
    for row in rows if len(rows) > 1 else ():
        value = line.tokens(*row.span("value"))
        if name := list(takewhile(lambda i: is_name_word(line.sentence[i].word), reversed(range(value.start)))):
            yield [(value, range(name[-1], name[-1] + 1))]


def _slashed(line: Spelled, marked: set[int]) -> Iterator[list[Link]]:
    """As in "AST/ALT 85/112"."""
    for match in _SLASHED.finditer(line.text):
        values, exams = ([line.tokens(*span) for span in match.spans(part)] for part in ("value", "exam"))
        if marked.intersection(exam.start for exam in exams):
            yield list(zip(values, exams, strict=True))


def _coordinated(line: Spelled, marked: set[int], cues: Sequence[tuple[int, int]]) -> Iterator[list[Link]]:
    """As in "AST e ALT rispettivamente 85 e 112". Without the adverb, the numbers must follow the names at once."""
    for match in _VALUES.finditer(line.text):
        values = [line.tokens(*span) for span in match.spans("value")]
        words = [token.word for token in line.sentence[: values[0].start]]
        if not (heads := _listed_exams(words, len(values), marked)):
            continue
        is_cued = any(match.start() - CUE_REACH < end and start < match.end() + 4 for start, end in cues)
        between = [word for word in words[heads[-1] :] if not is_name_word(word)]
        is_next = len(between) <= 2 and not {"tra", "fra", "entre"}.intersection(between)
        are_exams = marked.intersection(heads) and all(head in marked or words[head].isupper() for head in heads)
        if is_cued or (is_next and are_exams and all(has_number(line.sentence, value) for value in values)):
            yield [(value, range(head, head + 1)) for value, head in zip(values, heads, strict=True)]


def _listed_exams(words: Sequence[str], count: int, marked: set[int]) -> list[int]:
    """The heads of the last list of `count` names, or nothing."""
    joint = next((i for i in reversed(range(len(words))[-REACH:]) if words[i] in AND), None)
    if joint is None or ";" in words[joint:]:
        return []
    heads = [i for i in range(joint + 1, len(words))[:3] if is_name_word(words[i])][:1]
    end = joint
    while heads and len(heads) < count:
        end -= 3 * (words[end - 1] == ")" and words[max(0, end - 3)] == "(")  # "emoglobina (Hb)"
        name = list(takewhile(lambda i: is_name_word(words[i]), reversed(range(end))))[::-1]
        if not name:
            return []
        # Nothing divides the first name from the words before it, but an acronym stands alone.
        is_acronym = sum(map(str.isupper, words[name[-1]])) > 1
        heads.insert(0, name[-1] if is_acronym else next((i for i in name if i in marked), name[0]))
        end = next((i for i in reversed(range(name[0])[-3:]) if words[i] == ","), 0)  # past any article
    return heads
