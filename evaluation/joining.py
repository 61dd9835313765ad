"""Reading predictions and references, and joining them by study_id."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from cxrmate.data.manifest import read_manifest
from cxrmate.data.study import Study
from cxrmate.decoding.sections import SECTIONS

from .probabilities import read_probabilities

IDS_SHOWN = 10
_FIELDS = [field for field in fields(Study) if field.name != "extra"]


@dataclass(frozen=True)
class System:
    """A file of predictions."""

    path: Path
    studies: dict[str, Study]
    failed: frozenset[str]  # the ids whose record holds an error instead of a report
    cut: frozenset[str] | None  # the ids whose report was cut at the length limit; None if the file does not say
    probabilities: dict[str, dict[str, float]]  # by id, for the records that have them

    def wrote(self, section: str) -> bool:
        return any(getattr(study, section) is not None for study in self.studies.values())

    def texts(self, references: Sequence[Study], sections: Sequence[str]) -> list[str]:
        return [text_of(self.studies[reference.study_id], sections) for reference in references]


def text_of(study: Study, sections: Sequence[str]) -> str:
    """The sections joined, with accents composed: a file reads the same whichever way its editor stored them."""
    return unicodedata.normalize("NFC", study.report if len(sections) > 1 else getattr(study, sections[0]) or "")


def columns_of(study: Study) -> dict[str, Any]:
    """What the manifest says of a study, as a reward gets it."""
    known = {field.name: getattr(study, field.name) for field in _FIELDS}
    return dict(study.extra or {}) | known


def read_system(path: str | Path) -> System:
    studies = {study.study_id: study for study in read_manifest(path, need_images=False)}
    failed, cut = set(), {}
    for study_id, study in studies.items():
        row = study.extra or {}
        if isinstance(row.get("error"), str) and row["error"].strip():
            failed.add(study_id)
        if "truncated" in row:
            cut[study_id] = str(row["truncated"]).strip().lower() in ("true", "1", "1.0", "yes")
    was_cut = frozenset(filter(cut.get, cut)) if cut else None
    system = System(Path(path), studies, frozenset(failed), was_cut, read_probabilities(studies.values(), path))
    if not (system.probabilities or any(map(system.wrote, SECTIONS))):
        cause = "every record is an error" if len(failed) == len(studies) else "no `findings` or `impression` column"
        raise ValueError(f"{path}: no reports to score: {cause}")
    return system


def name_ids(ids: Collection[str]) -> str:
    more = f" and {len(ids) - IDS_SHOWN} more" if len(ids) > IDS_SHOWN else ""
    return ", ".join(map(repr, sorted(ids)[:IDS_SHOWN])) + more


def join(
    systems: Sequence[System], path: str | Path, split: str | None, allow_mismatch: bool
) -> tuple[list[Study], list[str]]:
    """The references to score, in their file's order, and notes on any that were left out."""
    references = read_manifest(path, need_images=False)
    known = {study.study_id for study in references}
    notes = []
    if split is None and systems[0].studies.keys() < known:
        split = _whole_split(systems[0], references)
        if split is not None:
            notes.append(f"The predictions are exactly the split {split!r} of the references, so that was scored.")
    if split is not None:
        references = read_manifest(path, split, need_images=False)

    for system in systems:
        missing = {study.study_id for study in references} - system.studies.keys()
        extra = system.studies.keys() - known
        faults = [
            f"{len(ids)} {kind} ({name_ids(ids)})" for kind, ids in (("missing", missing), ("extra", extra)) if ids
        ]
        mismatch = f"{system.path}: study ids do not match {path}: {'; '.join(faults)}."
        if faults and not allow_mismatch:
            raise ValueError(f"{mismatch} Give --split for one split, or --allow-mismatch to score the studies in both")
        if faults:
            notes.append(f"{mismatch} They were left out.")
        references = [study for study in references if study.study_id not in missing]
        if not references:
            raise ValueError(f"{mismatch} No study is in both")
    return references, notes


def _whole_split(system: System, references: Sequence[Study]) -> str | None:
    split = next(study.split for study in references if study.study_id in system.studies)
    members = {study.study_id for study in references if study.split == split}
    return split if members == system.studies.keys() else None
