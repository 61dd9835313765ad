"""A section's scores, beside what they would be without looking at the images."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cxrmate.data.study import Study
from cxrmate.metrics.base import Columns, Metric

from .bootstrap import estimates
from .joining import System, columns_of, text_of

SHUFFLED_PAIRS = 20_000  # enough for a steady control: a large corpus gets fewer shuffles


@dataclass(frozen=True)
class Effort:
    """How many pairs the controls may score."""

    shuffles: int
    candidates: int  # for the fixed report
    judges: int  # the references that they are tried on


FULL, LIGHT = Effort(shuffles=20, candidates=32, judges=256), Effort(shuffles=1, candidates=8, judges=32)


def best_fixed_report(metric: Metric, references: Sequence[str], columns: Columns, effort: Effort) -> str:
    """The best answer to every study, of some common, long and other references and the metric's own exploits."""
    counts, few = Counter(filter(None, references)), effort.candidates // 4
    common, longest = [text for text, _ in counts.most_common(few)], sorted(counts, key=len, reverse=True)[:few]
    candidates = list(dict.fromkeys([*common, *longest, *counts]))[: effort.candidates]
    judges = references[: effort.judges]

    def score(text: str) -> float:
        return metric.corpus_score(metric.statistics([text] * len(judges), judges, columns[: len(judges)]).mean(0))

    return max(candidates + metric.exploits(judges), key=score)


class Section:
    """The statistics of one section, or of both joined, for the studies at `places`.

    The studies must be in a random order: shuffles and samples are taken from it.
    """

    def __init__(
        self,
        studies: Sequence[Study],
        places: list[int],
        sections: Sequence[str],
        systems: Sequence[System],
        metrics: Sequence[Metric],
    ) -> None:
        self.places, self.metrics, self.records = places, metrics, systems[0].studies
        self.studies = [studies[at] for at in places]
        self.references = [text_of(study, sections) for study in self.studies]
        self.predictions = [system.texts(self.studies, sections) for system in systems]
        judged = self._columns(self.studies[: FULL.judges])
        self.fixed = [best_fixed_report(metric, self.references, judged, _effort(metric)) for metric in metrics]
        # For each metric, a row for each study in the tables of the systems, the shuffles and the fixed report.
        self.tables: dict[str, np.ndarray] = {}

    def _columns(self, studies: Sequence[Study]) -> list[dict[str, Any]]:
        """A prior counts whether the manifest lists it or the system's record does."""
        return [columns_of(study) | {"prior": study.prior or self.records[study.study_id].prior} for study in studies]

    def shuffles(self, metric: Metric) -> int:
        count = len(self.studies)
        return max(1, min(_effort(metric).shuffles, count - 1, -(-SHUFFLED_PAIRS // count)))

    def take(self, places: range) -> None:
        """Scores those of its studies that are among `places`."""
        start, stop = bisect_left(self.places, places.start), bisect_left(self.places, places.stop)
        if start == stop:
            return
        count, systems, ours = len(self.studies), len(self.predictions), self.predictions[0]
        columns = self._columns(self.studies[start:stop])
        for metric, fixed in zip(self.metrics, self.fixed, strict=True):
            answers = [texts[start:stop] for texts in self.predictions]
            # A shuffle gives each study the report of one a few places on. So a text is needed only for a short
            # while, and the metrics' bounded caches parse it once.
            for shift in range(1, self.shuffles(metric) + 1):
                answers.append([ours[(at + shift) % count] for at in range(start, stop)])
            answers.append([fixed] * (stop - start))
            texts, times = [text for answer in answers for text in answer], len(answers)
            rows = metric.statistics(texts, self.references[start:stop] * times, columns * times)
            rows = rows.reshape(times, stop - start, -1)
            if metric.name not in self.tables:
                self.tables[metric.name] = np.empty((systems + 2, count, rows.shape[-1]))
            self.tables[metric.name][:, start:stop] = [*rows[:systems], rows[systems:-1].mean(0), rows[-1]]

    def scores(self, resamples: int, seed: int) -> dict[str, dict[str, Any]]:
        """Each metric's score with its interval, and paired tests against the controls and the compared system."""
        tables = [(metric, table) for metric in self.metrics for table in self.tables[metric.name]]
        found = iter(estimates(tables, resamples, seed) if tables else [])
        results = {}
        for metric, text in zip(self.metrics, self.fixed, strict=True):
            own, *compared, shuffled, fixed = (next(found) for _ in self.tables[metric.name])
            # A reference is named, not quoted: results get passed around, and reports are private.
            source = self.studies[self.references.index(text)].study_id if text in self.references else None
            results[metric.name] = own.summary() | {
                "shuffled": own.against(shuffled) | {"shuffles": self.shuffles(metric)},
                "fixed": own.against(fixed) | ({"study_id": source} if source else {"text": text}),
                **({"compared": own.against(compared[0])} if compared else {}),
            }
        return results

    def scores_of(self, rows: np.ndarray, resamples: int, seed: int) -> dict[str, dict[str, Any]]:
        """The same for some rows of the tables, without the controls."""
        systems = range(len(self.predictions))
        tables = [(metric, self.tables[metric.name][system, rows]) for metric in self.metrics for system in systems]
        found = iter(estimates(tables, resamples, seed) if tables else [])
        results = {}
        for metric in self.metrics:
            own, *compared = (next(found) for _ in systems)
            results[metric.name] = own.summary() | ({"compared": own.against(compared[0])} if compared else {})
        return results


def _effort(metric: Metric) -> Effort:
    return LIGHT if metric.costly else FULL
