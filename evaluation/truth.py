"""Which findings each study has: by its reference report, or by the manifest's labels in that report's place."""

from collections.abc import Sequence

import numpy as np

from cxrmate.data.labels import label_states
from cxrmate.data.study import Study
from cxrmate.metrics.base import Columns
from cxrmate.metrics.label_f1 import LabelF1
from cxrmate.metrics.labeller import LABELS

UNKNOWN = -1


def states_of(study: Study, names: Sequence[str]) -> list[int]:
    """1, 0 or UNKNOWN for each finding, from the study's labels."""
    return [UNKNOWN if state is None else int(state) for state in label_states(study.labels or {}, names)]


def _named(states: Sequence[int], wanted: int) -> frozenset[str]:
    return frozenset(label for label, state in zip(LABELS, states, strict=True) if state == wanted)


class AgainstLabels(LabelF1):
    """A label metric for which the labels of `studies` stand in for their reports. An unknown label does not count."""

    def __init__(self, metric: LabelF1, studies: Sequence[Study]) -> None:
        super().__init__(metric.name, metric.read, metric.labels)
        states = {study.study_id: tuple(states_of(study, LABELS)) for study in studies}
        sets = {each: (_named(each, 1), _named(each, UNKNOWN)) for each in set(states.values())}
        self.truth = {study_id: sets[each] for study_id, each in states.items()}
        if len(sets) and self.macro:  # a label that no study's source knows would count as a score of 0
            never_known = frozenset.intersection(*(unknown for _, unknown in sets.values()))
            self.labels = [label for label in self.labels if label not in never_known] or self.labels

    def exploits(self, references: Sequence[str]) -> list[str]:
        return ["No Finding.", *self.commonest_lists([present for present, _ in self.truth.values()])]

    def statistics(self, predictions: Sequence[str], references: Sequence[str], columns: Columns = ()) -> np.ndarray:
        rows = []
        for (ours, written), theirs, study in zip(self.read(predictions), self.read(references), columns, strict=True):
            present, unknown = self.truth.get(study["study_id"], (theirs[0], frozenset()))
            rows.append(self.compare((ours - unknown, written), (present, True)))
        return np.array(rows, dtype=np.float64)
