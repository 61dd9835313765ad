"""One pass over the studies, and the figures that come of it."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from cxrmate.metrics.base import Metric
from cxrmate.metrics.label_f1 import LabelF1
from cxrmate.metrics.language import ADVICE, NotEnglishError

from .controls import Section
from .corpus import Corpus
from .findings import Findings
from .joining import text_of
from .texts import Texts
from .truth import AgainstLabels

STUDIES_AT_ONCE = 128
LEAST_FOR_AN_INTERVAL = 10  # studies in a group


def progress(description: str, total: int, unit: str) -> tqdm:
    """On standard error, once the work has taken two seconds. A log gets fewer updates than a terminal."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(desc=description, total=total, unit=unit, delay=2, leave=False, mininterval=interval)


class Scoring:
    def __init__(self, corpus: Corpus, metrics: Sequence[Metric]) -> None:
        self.corpus, self.names = corpus, [metric.name for metric in metrics]
        self.unscored: dict[str, dict[str, str]] = {}  # by section and metric, the reason
        self.sections: dict[str, Section] = {}
        for name in corpus.sections:
            self._add(name, [name], corpus.places([name]), metrics)
        if corpus.labelled:
            whole: list[Metric] = [
                AgainstLabels(metric, corpus.labelled) if isinstance(metric, LabelF1) else metric
                for metric in metrics
                if isinstance(metric, LabelF1) or metric.whole_reports
            ]
            if corpus.readable or corpus.foreign:
                self._add("both", corpus.whole, corpus.places_with_findings(), whole)
        elif len(corpus.sections) > 1 and (whole := [metric for metric in metrics if metric.whole_reports]):
            self._add("both", corpus.whole, corpus.places(corpus.whole), whole)
        self.findings, self.texts = Findings(corpus), Texts(corpus)

        # All the work on a few studies is done together, so that the caches parse each text once.
        count = len(corpus.studies)
        with progress("scoring", count, "study") as bar:
            for start in range(0, count, STUDIES_AT_ONCE):
                places = range(start, min(start + STUDIES_AT_ONCE, count))
                for section in self.sections.values():
                    section.take(places)
                self.findings.take(places)
                self.texts.take(places)
                bar.update(len(places))

    def _add(self, name: str, sections: Sequence[str], places: list[int], metrics: Sequence[Metric]) -> None:
        corpus = self.corpus
        # The language is judged on whole reports, as an impression may be too short to tell by.
        references = [text_of(corpus.studies[at], corpus.whole) for at in places]
        reasons = {metric.name: self._refusal(metric, references) for metric in metrics}
        self.unscored[name] = {metric: reason for metric, reason in reasons.items() if reason}
        usable = [metric for metric in metrics if not reasons[metric.name]]
        self.sections[name] = Section(corpus.studies, places, sections, corpus.systems, usable)

    def _refusal(self, metric: Metric, references: Sequence[str]) -> str | None:
        try:
            metric.check_language([] if isinstance(metric, AgainstLabels) else references)
        except NotEnglishError as error:
            return str(error)
        if metric.english_only and self.corpus.foreign:
            return f"{metric.name} reads English only, and {self.corpus.foreign[0].path} is in another language{ADVICE}"
        return None

    def _with_unscored(self, section: str, scores: dict[str, Any]) -> dict[str, Any]:
        scores |= {name: {"score": None, "reason": reason} for name, reason in self.unscored[section].items()}
        return {name: scores[name] for name in self.names if name in scores}

    def figures(self, resamples: int, seed: int) -> dict[str, Any]:
        """Each section's scores, and the keys `labels` and `texts`."""
        result: dict[str, Any] = {}
        texts = {}
        with progress("resampling", len(self.sections) + 1, "table") as bar:
            for name, section in self.sections.items():
                result[name] = self._with_unscored(name, section.scores(resamples, seed))
                texts[name] = self.texts.describe(name, section.places)
                bar.update()
            labels = self.findings.table(np.arange(len(self.corpus.studies)), resamples, seed)
        return result | {"labels": labels, "texts": texts}

    def groups(self, names: Sequence[str], resamples: int, seed: int) -> dict[str, Any]:
        """The scores and the findings of each group, given each study's. The largest group comes first."""
        members = _members(names)
        rows = {name: _members([names[at] for at in section.places]) for name, section in self.sections.items()}

        def enough(studies: np.ndarray) -> int:
            return resamples if len(studies) >= LEAST_FOR_AN_INTERVAL else 0

        groups = {}
        with progress("groups", len(members), "group") as bar:
            for group, places in sorted(members.items(), key=lambda item: (-len(item[1]), item[0])):
                found: dict[str, Any] = {"studies": len(places)}
                for name, section in self.sections.items():
                    if (ours := rows[name].get(group)) is not None:
                        found[name] = self._with_unscored(name, section.scores_of(ours, enough(ours), seed))
                groups[group] = found | {"labels": self.findings.table(places, enough(places), seed)}
                bar.update()
        return groups


def _members(names: Sequence[str]) -> dict[str, np.ndarray]:
    members = defaultdict(list)
    for at, name in enumerate(names):
        members[name].append(at)
    return {name: np.array(places) for name, places in members.items()}
