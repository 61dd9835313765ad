"""From the scorers' chances to a sentence's pairs."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple, Protocol

from .examples import Link
from .tokens import Sentence, has_number


class Thresholds(NamedTuple):
    """The least chance of each."""

    result: float
    best_pair: float  # of a result
    other_pair: float
    other_pair_of_number: float  # a number seldom has two exams


class Reading(Protocol):
    """What one scorer makes of one sentence."""

    begins: list[float]  # each token's chance to begin a result
    continues: list[float]

    def exams(self, results: Sequence[range]) -> list[list[float]]:
        """For each result, each token's chance to be its exam."""


def ranked_links(sentence: Sentence, readings: Sequence[Reading], least: Thresholds) -> list[Link]:
    def mean(rows: Sequence[Sequence[float]]) -> list[float]:
        return list(rows[0]) if len(rows) == 1 else list(map(fmean, zip(*rows, strict=True)))

    results = likely_results(mean([r.begins for r in readings]), mean([r.continues for r in readings]), least.result)
    if not results:
        return []
    table = [mean(rows) for rows in zip(*(reading.exams(list(results)) for reading in readings), strict=True)]
    taken = {i for result in results for i in result}
    links = []
    for (result, sure), row in zip(results.items(), table, strict=True):
        ranking = sorted(((sure * chance, i) for i, chance in enumerate(row) if i not in taken), reverse=True)
        other = least.other_pair_of_number if has_number(sentence, result) else least.other_pair
        for rank, (chance, i) in enumerate(ranking):
            if chance < (other if rank else least.best_pair):
                break
            if rank == 0 or row[i] == max(rival[i] for rival in table):  # a further exam goes to its best result
                links.append((result, range(i, i + 1)))
    return links


def likely_results(begins: Sequence[float], continues: Sequence[float], least: float) -> dict[range, float]:
    """The likeliest spans that do not overlap, in order. A span is as likely as its least likely tag."""
    spans = []
    for start, chance in enumerate(begins):
        stop = start + 1
        while chance >= least:
            onward = continues[stop] if stop < len(begins) else 0.0
            spans.append((min(chance, max(chance, continues[stop - 1]) - onward), start, stop))
            chance, stop = min(chance, onward), stop + 1
    chosen: dict[range, float] = {}
    for chance, start, stop in sorted(spans, reverse=True):
        if chance >= least and all(stop <= other.start or other.stop <= start for other in chosen):
            chosen[range(start, stop)] = chance
    return dict(sorted(chosen.items(), key=lambda item: item[0].start))
