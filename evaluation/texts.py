"""What the reports are like, whatever they score: how many differ, loop, are empty or were cut."""

from collections.abc import Sequence
from typing import Any

from cxrmate.metrics.faults import loops
from cxrmate.metrics.text import normalise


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
