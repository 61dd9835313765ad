"""What decides a report, and how a record says so."""

import hashlib
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from cxrmate.decoding.sections import SECTION_CHOICES
from cxrmate.imaging.archives import member_at
from cxrmate.metrics import METRIC_NAMES

SAMPLE_BYTES = 4096
SAMPLES, TEMPERATURE = 16, 1.0

Record = dict[str, Any]
Present = Sequence[str] | Mapping[str, bool]  # all of a study's findings, or the states of some


@dataclass(frozen=True)
class Settings:
    """How reports are written. None leaves the choice to the model's own generation config."""

    sections: str = "both"
    num_beams: int | None = None
    max_new_tokens: int | None = None
    agreement: bool = False
    consensus: str | None = None  # a metric's name: the report is then the sample that agrees most with the others
    samples: int = SAMPLES
    temperature: float = TEMPERATURE
    any_image: bool = False  # write a report even for a picture that is no upright chest X-ray
    locate: bool = False  # add where the model looked for each sentence that states a finding
    present: Present | None = None  # in place of the finding head's own
    sensitivity: float | None = None  # the share of each finding that the head's thresholds are to catch

    def __post_init__(self) -> None:
        if self.sections not in SECTION_CHOICES:
            raise ValueError(f"sections must be one of {', '.join(SECTION_CHOICES)}, not {self.sections!r}")
        for name, value in self.generate_arguments().items():
            require_positive(name, value)
        if self.consensus not in (None, *METRIC_NAMES):
            raise ValueError(f"consensus must be one of {', '.join(METRIC_NAMES)}, not {self.consensus!r}")
        if self.consensus and self.num_beams:
            raise ValueError("consensus takes the place of beam search, so it takes no num_beams")
        if not isinstance(self.samples, int) or self.samples < 2:
            raise ValueError(f"samples must be a whole number of 2 or more, not {self.samples!r}")
        if not isinstance(self.temperature, int | float) or not 0.01 <= self.temperature < math.inf:
            raise ValueError(f"temperature must be a number of 0.01 or more, not {self.temperature!r}")
        if not self.sampled and (self.samples, self.temperature) != (SAMPLES, TEMPERATURE):
            raise ValueError("samples and temperature are for agreement and consensus; ask for one of those")
        if self.sensitivity is not None and not (isinstance(self.sensitivity, float) and 0 < self.sensitivity < 1):
            raise ValueError(f"sensitivity must be a number between 0 and 1, not {self.sensitivity!r}")
        if self.present is not None:
            object.__setattr__(self, "present", _as_in_json(self.present))
        if self.sensitivity and isinstance(self.present, list):
            raise ValueError("a list of the findings that are present leaves none for the sensitivity to decide")

    def check_findings(self, labels: Sequence[str]) -> None:
        """ValueError unless a model with these `finding_labels` can follow `present` and `sensitivity`."""
        if not labels and (self.present is not None or self.sensitivity):
            raise ValueError("this model has no finding head, so it takes neither findings nor a sensitivity")
        if unknown := [name for name in self.present or () if name not in labels]:
            raise ValueError(f"this model has no finding {unknown[0]!r}; it has {', '.join(labels)}")

    @property
    def sampled(self) -> bool:
        return bool(self.agreement or self.consensus)

    def without_agreement(self) -> "Settings":
        if self.consensus:
            return replace(self, agreement=False)
        return replace(self, agreement=False, samples=SAMPLES, temperature=TEMPERATURE)

    def generate_arguments(self) -> dict[str, int]:
        return {name: value for name in ("num_beams", "max_new_tokens") if (value := getattr(self, name)) is not None}

    def stamp(self, model_digest: str | None, dtype: object) -> Record:
        """The keys that tie a record to its run. Defaults are left out, so a new setting changes no older stamp."""
        defaults = {**asdict(Settings()), "dtype": "float32"}
        if self.sampled:  # a share means little without them
            defaults |= {"samples": None, "temperature": None}
        given = {**asdict(self), "dtype": str(dtype).removeprefix("torch.")}
        del given["any_image"]  # it changes no report, so a run can be finished with it
        return {"model_digest": model_digest, "settings": {k: v for k, v in given.items() if v != defaults[k]}}


def _as_in_json(present: Any) -> Present:
    """So that a stamp that is read back equals the one that was written."""
    if isinstance(present, Mapping):
        if all(isinstance(state, bool) for state in present.values()):
            return dict(present)
    elif isinstance(present, list | tuple | set | frozenset) and all(isinstance(name, str) for name in present):
        return sorted(set(present))
    raise ValueError("present must be a list of findings, or a mapping from findings to True or False")


def require_positive(name: str, value: object) -> None:
    if not isinstance(value, int) or value < 1:
        raise ValueError(f"{name} must be a positive whole number, not {value!r}")


def images_digest(paths: Sequence[str]) -> str | None:
    """Tells files apart by their sizes and by samples of their bytes, wherever they lie. None if one cannot be read.

    Stored records are checked against it, so it must never change.
    """
    digest = hashlib.sha256()
    try:
        for path in map(Path, paths):
            if member := member_at(path):  # a sample would need all before it inflated
                digest.update(b"%d:%d:" % (member.info.file_size, member.info.CRC))
                continue
            if not path.is_file():
                return None
            with path.open("rb", buffering=0) as file:
                size = os.fstat(file.fileno()).st_size
                digest.update(b"%d:" % size)
                for start in (0, size // 2, max(0, size - SAMPLE_BYTES)):
                    file.seek(start)
                    digest.update(file.read(SAMPLE_BYTES))
    except (OSError, ValueError):
        return None
    return digest.hexdigest()[:16]
