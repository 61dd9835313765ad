"""What the reader of each data set yields, and what the readers share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .study import Study

SPLIT_NAMES = {"validate": "validation", "valid": "validation", "val": "validation"}


@dataclass(frozen=True, slots=True)
class Entry:
    """A study as its publisher gives it, with what only its reader can know."""

    study: Study
    fault: str | None = None  # a reason to leave it out
    time: Any = None  # a date or a visit number: whatever orders one patient's studies
    embedded: tuple[Path | bytes, ...] = ()  # its images, if the source holds their bytes and not files
    submitted: bool = False  # whether a submission needs its line even if its images are unusable
    is_a_prior: bool = False  # another study names it, so it is of use even without a report


def standard_split(name: str) -> str | None:
    name = name.strip().lower()
    return SPLIT_NAMES.get(name, name) or None


def latest_file(folder: Path, *patterns: str) -> Path | None:
    """The last match by name, which is the latest release, of the first pattern that has any."""
    return next((max(found) for pattern in patterns if (found := list(folder.glob(pattern)))), None)


def find_file(folder: Path, *patterns: str) -> Path:
    if (found := latest_file(folder, *patterns)) is None:
        raise ValueError(f"{folder}: it has no {patterns[0]}")
    return found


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


def number(row: dict[str, str], column: str, table: Path, line: int) -> float | None:
    """None if the cell is blank, or the table lacks the column."""
    text = row.get(column, "").strip()
    try:
        return float(text) if text else None
    except ValueError:
        raise ValueError(f"{table}: line {line}: {column} is {text!r}, not a number") from None


def filled_cells(row: dict[str, str], **columns: str) -> dict[str, Any]:
    """Each named column that the row fills, under our name for it."""
    return {ours: text for ours, theirs in columns.items() if (text := row.get(theirs, "").strip())}


def join_images(rows: Iterable[Entry]) -> Iterator[Entry]:
    """A table's entries, one for each image, as one for each study."""
    groups: dict[str, list[Entry]] = {}
    for row in rows:
        groups.setdefault(row.study.study_id, []).append(row)
    for group in groups.values():
        studies = [row.study for row in group]
        texts = {name: _first_given(studies, name) for name in ("findings", "impression", "indication")}
        images = tuple(dict.fromkeys(image for study in studies for image in study.images))
        fault = "its images are in different splits" if len({study.split for study in studies}) > 1 else None
        time = min((row.time for row in group if row.time is not None), default=None)
        yield Entry(replace(studies[0], images=images, **texts), fault, time)


def _first_given(studies: Sequence[Study], name: str) -> Any:
    return next((text for study in studies if (text := getattr(study, name))), getattr(studies[0], name))
