"""How much a text recites one patient's report."""

import re
from collections import Counter
from collections.abc import Iterable

RECITED_WORDS = 10


class Recitation:
    def __init__(self, reports: Iterable[str]) -> None:
        counts = Counter(run for report in reports for run in _runs(report))
        self.unique = {run for run, count in counts.items() if count == 1}

    def __call__(self, text: str) -> int:
        """How many runs of RECITED_WORDS words it has that exactly one of the reports has."""
        return len(self.unique & _runs(text))


def _runs(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return {tuple(words[start : start + RECITED_WORDS]) for start in range(len(words) - RECITED_WORDS + 1)}
