"""The result study by study, for the CSV file and the page."""

from dataclasses import dataclass
from itertools import compress

from cxrmate.data.study import Study
from cxrmate.metrics.labeller import ABNORMAL, LABELS

from .scoring import Scoring
from .texts import ROLES, SHARES
from .truth import UNKNOWN

# Missing No Finding is the same error as inventing a finding, so it is not counted again.
SHOWN = [label != "No Finding" for label in LABELS]


@dataclass(frozen=True, slots=True)
class Answer:
    """One system's report on a study, and what is wrong with it."""

    report: Study
    found: tuple[str, ...]
    invented: tuple[str, ...]
    missed: tuple[str, ...]
    faults: tuple[str, ...]
    scores: dict[tuple[str, str], float]  # by section and metric

    @property
    def errors(self) -> int:
        return len(self.missed) + len(self.invented)

    def badness(self) -> tuple[int, int, float]:
        """Wrong abnormal findings weigh most, as does an empty report; then the other faults; then low scores."""
        grave = sum(label in ABNORMAL for label in (*self.missed, *self.invented)) + ("empty" in self.faults)
        return grave, self.errors + len(self.faults), -sum(self.scores.values()) / max(1, len(self.scores))


@dataclass(frozen=True, slots=True)
class Case:
    study: Study
    group: str | None
    labels: tuple[str, ...] | None  # the findings present, where the manifest's labels stand in for a report
    judged: bool  # whether its findings could be checked
    answers: list[Answer]  # one for each system


def cases(scoring: Scoring, groups: list[str] | None) -> list[Case]:
    """In the order of the references."""
    corpus = scoring.corpus
    answers = [_answers(scoring, system) for system in range(len(corpus.systems))]
    judged = ((scoring.findings.truth != UNKNOWN).any(1) & corpus.readable).tolist()
    found = {
        study.study_id: Case(
            study,
            groups[at] if groups else None,
            tuple(name for name, state in (study.labels or {}).items() if state) if corpus.by_labels[at] else None,
            judged[at],
            [each[at] for each in answers],
        )
        for at, study in enumerate(corpus.studies)
    }
    return [found[study_id] for study_id in corpus.given_order]


def _answers(scoring: Scoring, system: int) -> list[Answer]:
    reports, faults = scoring.texts.reports[ROLES[system]], scoring.texts.faults[ROLES[system]]["both"]
    scores: list[dict[tuple[str, str], float]] = [{} for _ in reports]
    for name, section in scoring.sections.items():
        for metric in section.metrics:
            key = name, metric.name
            for at, row in zip(section.places, section.tables[metric.name][system], strict=True):
                scores[at][key] = metric.report_score(row)
    outcomes = scoring.findings.outcomes(system) & SHOWN if scoring.findings.stated else None
    answers = []
    for at, report in enumerate(reports):
        flags = [[], [], []] if outcomes is None else outcomes[at].tolist()
        found, invented, missed = (tuple(compress(LABELS, each)) for each in flags)
        in_order = tuple(fault for fault in SHARES if fault in faults[at])
        answers.append(Answer(report, found, invented, missed, in_order, scores[at]))
    return answers
