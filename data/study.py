"""The one type that stands for a study."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from typing_extensions import TypeVar

from cxrmate.decoding.sections import join_sections

from .labels import Labels

File = TypeVar("File", Path, str, default=Path)  # as text, a path takes a third of the memory


@dataclass(frozen=True, slots=True)
class Study(Generic[File]):
    """One examination. What its source does not give is None."""

    study_id: str
    images: tuple[File, ...] = ()
    findings: str | None = None
    impression: str | None = None
    split: str | None = None
    patient: str | None = None
    indication: str | None = None
    prior: str | None = None  # the id of the same patient's earlier study
    labels: Labels | None = None
    extra: Mapping[str, Any] | None = None  # a manifest's other columns
    withheld: tuple[str, ...] = ()  # the sections that a test set asks for and does not give; they are None

    @property
    def report(self) -> str:
        return join_sections(self.findings, self.impression)
