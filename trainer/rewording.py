"""English training reports in standard words, for a data set too small to teach free text. It is not in the paper.

A model that learns from a few thousand reports recites their rare sentences, which belong to other patients. Here each
finding gets a sentence from the phrasebook, and only normal statements that many reports share are kept as written.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from cxrmate.data.collation import Row
from cxrmate.files.sentences import split_sentences
from cxrmate.metrics.labeller import ABNORMAL, stated_findings

from .phrasebook import CLOSING, DENIALS, INCIDENTAL, NORMAL, OPENING

SECTIONS = "findings", "impression"
TOPICS = (*ABNORMAL, *INCIDENTAL)


def abnormal_findings(text: str) -> frozenset[str]:
    return stated_findings(text).intersection(ABNORMAL)


@lru_cache(2**16)
def topics(text: str) -> frozenset[str]:
    """The labeller's abnormal findings, and the phrasebook's incidental ones."""
    affirmed = [re.split(r"\b(?:no|without|negative)\b", sentence)[0] for sentence in text.lower().split(".")]
    incidental = {name for name, pattern in INCIDENTAL.items() if any(re.search(pattern, part) for part in affirmed)}
    return abnormal_findings(text) | incidental


def common_sentences(rows: Iterable[Row], least: int) -> set[str]:
    counts = Counter(s for row in rows for s in {s for name in SECTIONS for s in split_sentences(row[name])})
    return {sentence for sentence, count in counts.items() if count >= least}


def reworded(
    row: Row, stated: str, is_common: Callable[[str], bool] = lambda _: True, found: frozenset[str] | None = None
) -> Row:
    """The row with the findings `found`, and those of its normal statements that agree with them.

    The text `stated` chooses among a finding's phrases, and by default gives the findings too.
    """
    found = topics(stated) if found is None else found
    sources = {name: " ".join(s for s in split_sentences(stated) if name in topics(s)).lower() for name in found}
    (opening, main), (closing, more) = _phrases(OPENING, sources), _phrases(CLOSING, sources)
    findings, impression = (_normal(row[name], found, is_common) for name in SECTIONS)
    if found.intersection(ABNORMAL) - {"Support Devices"}:
        impression = []  # "No acute disease" may no longer hold
    if row["findings"]:
        return row | {
            "findings": " ".join(opening + findings + closing),
            "impression": " ".join(main + more + impression),
        }
    return row | {"impression": " ".join(opening + impression + closing)}


def contradictions(text: str) -> int:
    """How many of a report's normal statements one of its findings contradicts."""
    return sum(_is_normal(sentence) and not _agrees(sentence, topics(text)) for sentence in split_sentences(text))


def _phrases(table: Sequence[tuple[list[str], str, str, str]], sources: dict[str, str]) -> tuple[list[str], list[str]]:
    """Sentences for the findings section, and for the impression. What is said leaves `sources`."""
    long, short = [], []
    for names, pattern, sentence, summary in table:
        if all(name in sources for name in names) and any(re.search(pattern, sources[name]) for name in names):
            long.append(sentence)
            short += [summary] * bool(summary)
            for name in names:
                del sources[name]
    return long, short


def _is_normal(sentence: str) -> bool:
    return not topics(sentence) and bool(re.search(NORMAL, sentence.lower()))


def _agrees(sentence: str, found: frozenset[str]) -> bool:
    return not any(found.intersection(against) and re.search(about, sentence.lower()) for about, against, _ in DENIALS)


def _normal(section: str, found: frozenset[str], is_common: Callable[[str], bool]) -> list[str]:
    """A statement that is rare, or partly contradicted, gives way to the standard forms of what still holds."""
    kept: list[str] = []
    for sentence in filter(_is_normal, split_sentences(section)):
        if is_common(sentence) and _agrees(sentence, found):
            kept.append(sentence)
            continue
        said = " ".join(kept).lower()
        for about, _, standard in DENIALS:
            if standard and re.search(about, sentence.lower()) and not re.search(about, said):
                kept += [standard] * _agrees(standard, found)
    return list(dict.fromkeys(kept))
