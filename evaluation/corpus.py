"""The studies to score, and what can be scored on them."""

from collections.abc import Sequence

import numpy as np

from cxrmate.data.study import Study
from cxrmate.decoding.sections import SECTIONS
from cxrmate.metrics.language import SAMPLE, is_english, is_foreign, mostly

from .joining import System, text_of


class Corpus:
    def __init__(self, studies: Sequence[Study], systems: Sequence[System], use_labels: bool, seed: int) -> None:
        self.systems, self.notes = systems, list[str]()
        self.given_order = [study.study_id for study in studies]
        # The order depends on the ids and the seed alone, so the order of the files' rows changes no figure.
        studies = sorted(studies, key=lambda study: study.study_id)
        self.studies = [studies[at] for at in np.random.default_rng(seed).permutation(len(studies))]
        self.sections = [section for section in SECTIONS if self._can_score(section)]
        self.whole = self.sections or list(SECTIONS)  # the sections in which findings are looked for

        reports = [text_of(study, self.whole) for study in self.studies]
        self.english_references = mostly(is_english, filter(None, reports))
        # For each study, whether its labels stand in for its report.
        self.by_labels = [
            study.labels is not None and (use_labels or not report or not self.english_references)
            for study, report in zip(self.studies, reports, strict=True)
        ]
        self.labelled = [study for study, stands_in in zip(self.studies, self.by_labels, strict=True) if stands_in]
        english_expected = self.english_references and any(reports)
        self.foreign = [system for system in systems if self._is_foreign(system, english_expected)]
        # Whether the labeller can tell what the systems stated.
        self.readable = not self.foreign and all(any(map(system.wrote, self.whole)) for system in systems)

    def places(self, sections: Sequence[str]) -> list[int]:
        """Of the studies whose reference has text in any of the sections."""
        return [at for at, study in enumerate(self.studies) if any(getattr(study, section) for section in sections)]

    def places_with_findings(self) -> list[int]:
        """Of the studies for which labels or an English report say what is there."""
        reported = set(self.places(self.whole) if self.english_references else [])
        return [at for at, stands_in in enumerate(self.by_labels) if stands_in or at in reported]

    def _can_score(self, section: str) -> bool:
        if not self.places([section]):
            self.notes.append(f"No reference has text under `{section}`, so that section was not scored.")
        elif lacking := [system.path for system in self.systems if not system.wrote(section)]:
            self.notes.append(f"{lacking[0]} has no `{section}`, so that section was not scored.")
        else:
            return True
        return False

    def _is_foreign(self, system: System, english_expected: bool) -> bool:
        """Beside English references, a poor model's garble counts as English and is scored."""
        texts = system.texts(self.studies[:SAMPLE], self.whole)
        return is_foreign("\n".join(texts)) if english_expected else not mostly(is_english, texts)
