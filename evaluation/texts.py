"""What the reports are like, whatever they score: how many differ, loop, are empty or were cut."""

import re
from collections.abc import Sequence
from typing import Any

from cxrmate.metrics.text import normalise

LOOP_WORDS = 10
_SENTENCE_END = re.compile(r"[.!?](?!\d)")
_WORD = re.compile(r"\w+")


def loops(text: str) -> bool:
    """Whether a sentence of two words or more, or any run of LOOP_WORDS words, comes twice."""
    sentences = [tuple(_WORD.findall(sentence)) for sentence in _SENTENCE_END.split(text.lower())]
    words = [word for sentence in sentences for word in sentence]
    runs = [tuple(words[at : at + LOOP_WORDS]) for at in range(len(words) - LOOP_WORDS + 1)]
    return any(len(set(each)) < len(each) for each in ([s for s in sentences if len(s) > 1], runs))


def describe(reports: Sequence[Sequence[str]]) -> dict[str, Any]:
    """Takes each report as its sections. An impression that repeats the findings is not a loop."""
    texts = [normalise(" ".join(sections)) for sections in reports]
    distinct = len(set(texts) - {""})
    return {
        "distinct": distinct,
        "distinct_share": distinct / len(texts),
        "looping_share": sum(any(map(loops, sections)) for sections in reports) / len(texts),
        "empty_share": texts.count("") / len(texts),
    }
