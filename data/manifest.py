"""Studies, and the manifest that lists them."""

import ast
import json
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from cxrmate.files.tables import read_rows

TEXT_COLUMNS = ("findings", "impression", "split")
# A prepared data set is a folder that holds these two files.
PREPARED_FILE, PREPARED_MANIFEST = "cxrmate-dataset.json", "studies.jsonl"
PREPARED_VERSION = 1


@dataclass(frozen=True, slots=True)
class Study:
    """One examination. A text that its source does not give is None."""

    study_id: str
    images: tuple[Path, ...] = ()
    findings: str | None = None
    impression: str | None = None
    split: str | None = None


class _Listed(NamedTuple):
    """A Study whose paths are plain text, which takes a third of the memory."""

    study_id: str
    images: tuple[str, ...]
    findings: str | None = None
    impression: str | None = None
    split: str | None = None


def read_manifest(path: str | Path, split: str | None = None, need_images: bool = True) -> list[Study]:
    """The studies of a manifest or a prepared data set in their order, or those of one split. No image is opened.

    A study is one row with a list `images`, or a row for each image with a column `image`.
    """
    studies = _read(Path(path), split, need_images, TEXT_COLUMNS)
    return [Study(study.study_id, tuple(map(Path, study.images)), *study[2:]) for study in studies]


def read_image_lists(path: str | Path, split: str | None = None) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each study's id and image paths, of which it may have none. Reports are neither checked nor kept."""
    return ((study.study_id, study.images) for study in _read(Path(path), split, False, ("split",)))


def _read(path: Path, split: str | None, need_images: bool, columns: tuple[str, ...]) -> list[_Listed]:
    path = _prepared_manifest(path) if path.is_dir() else path
    studies: dict[str, _Listed] = {}
    for line, row in read_rows(path, ["study_id"]):
        try:
            study = _study(row, path.parent, columns)
            if need_images and not study.images:
                raise ValueError("no image; give a list `images`, or a row for each image with a column `image`")
            if study.study_id in studies:
                if "image" not in row:
                    raise ValueError(f"study_id {study.study_id!r} is repeated")
                study = _merge(studies[study.study_id], study)
        except ValueError as error:
            raise ValueError(f"{path}: line {line}: {error}") from None
        studies[study.study_id] = study
    if not studies:
        raise ValueError(f"{path}: no studies")
    chosen = [study for study in studies.values() if split is None or study.split == split]
    if not chosen:
        known = ", ".join(sorted({study.split for study in studies.values() if study.split})) or "none"
        raise ValueError(f"{path}: no study is in split {split!r} (its splits: {known})")
    return chosen


def is_prepared(folder: Path) -> bool:
    return (folder / PREPARED_FILE).is_file()


def _prepared_manifest(folder: Path) -> Path:
    if not is_prepared(folder):
        raise ValueError(f"{folder}: neither a manifest nor a data set made by `cxrmate prepare` (no {PREPARED_FILE})")
    try:
        version = int(json.loads((folder / PREPARED_FILE).read_bytes())["format_version"])
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{folder / PREPARED_FILE}: damaged; it gives no format_version") from None
    if version > PREPARED_VERSION:
        raise ValueError(f"{folder}: prepared in format {version} by a later cxrmate; upgrade cxrmate to read it")
    return folder / PREPARED_MANIFEST


def cell_text(row: dict[str, Any], column: str) -> str | None:
    value = row.get(column)
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return None
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # pandas writes 7.0 in a column that has an empty cell
    if not isinstance(value, str) and (type(value) is not int or column not in ("study_id", "split")):
        raise ValueError(f"`{column}` must be text, not {type(value).__name__}")
    text = str(value).replace("\r\n", "\n").replace("\xa0", " ").strip()
    return text if column == "study_id" else unicodedata.normalize("NFC", text)


def _study(row: dict[str, Any], folder: Path, columns: tuple[str, ...]) -> _Listed:
    study_id = cell_text(row, "study_id")
    if not study_id:
        raise ValueError("the study_id is empty")
    names = row.get("images") or row.get("image") or []
    names = _listed(names) if isinstance(names, str) else names
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("`images` must be a list of paths")
    images = dict.fromkeys(str(folder / name.strip().replace("\\", "/")) for name in names if name.strip())
    return _Listed(study_id, tuple(images), **{column: cell_text(row, column) for column in columns})


def _listed(cell: str) -> Any:
    """One path, or a list as pandas writes it into a CSV cell."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return [cell]
    try:
        return ast.literal_eval(cell.replace("' '", "', '").replace("'\n '", "', '"))  # NumPy prints no commas
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return None


def _merge(study: _Listed, more: _Listed) -> _Listed:
    """Adds another image's row to a study. Each text stands on any of its rows, or is the same on all."""
    texts = {}
    for column in TEXT_COLUMNS:
        old, new = getattr(study, column), getattr(more, column)
        if old and new and old != new:
            raise ValueError(f"`{column}` differs between the rows of study {study.study_id!r}")
        texts[column] = old or (old if new is None else new)
    return study._replace(images=tuple(dict.fromkeys(study.images + more.images)), **texts)
