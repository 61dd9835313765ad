"""What the reader of each data set yields, and what the readers share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

SPLIT_NAMES = {"validate": "validation", "valid": "validation", "val": "validation"}


@dataclass(slots=True)
class Entry:
    """A study as its publisher gives it. A section is "" if the report has none, and None if it is withheld."""

    study_id: str
    images: list[Path | bytes] = field(default_factory=list)
    findings: str | None = None
    impression: str | None = None
    split: str | None = None
    fault: str | None = None  # a reason to leave it out that only its reader can know


def standard_split(name: str) -> str | None:
    name = name.strip().lower()
    return SPLIT_NAMES.get(name, name) or None


def find_file(folder: Path, patterns: Sequence[str]) -> Path:
    """The last match by name, which is the latest release, of the first pattern that has any."""
    for pattern in patterns:
        if found := sorted(folder.glob(pattern)):
            return found[-1]
    raise ValueError(f"{folder}: it has no {patterns[0]}")


def first_existing(candidates: Iterable[Path]) -> Path:
    """The first candidate if none exists, so that the error names the usual place."""
    paths = list(candidates)
    return next((path for path in paths if path.is_file()), paths[0])


def inside(name: str) -> Path:
    """A publisher's relative path. One that leads out of the data set's folder is refused."""
    path = Path(name.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.name:
        raise ValueError(f"{name!r} is not a path inside the data set")
    return path


def add_image(entries: dict[str, Entry], row: Entry) -> None:
    """Joins a table's row for one image to its study."""
    entry = entries.setdefault(row.study_id, row)
    entry.images += [image for image in row.images if image not in entry.images]
    entry.findings, entry.impression = entry.findings or row.findings, entry.impression or row.impression
    if entry.split != row.split:
        entry.fault = "its images are in different splits"
