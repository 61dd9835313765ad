"""The manifest: a table of studies."""

import ast
import json
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from cxrmate.files.tables import read_rows

from .labels import complete_lists, read_labels
from .study import Study

ID_COLUMNS = ("study_id", "split", "patient", "prior")  # these may be whole numbers
TEXT_COLUMNS = ("findings", "impression", "split", "patient", "indication", "prior")
KNOWN_COLUMNS = frozenset({"study_id", "images", "image", "labels", *TEXT_COLUMNS, ""})
# A prepared data set is a folder that holds these two files.
PREPARED_FILE, PREPARED_MANIFEST = "cxrmate-dataset.json", "studies.jsonl"
PREPARED_VERSION = 1

Fields = dict[str, Any]  # a Study's, with its paths as plain text, which takes a third of the memory


def read_manifest(path: str | Path, split: str | None = None, need_images: bool = True) -> list[Study]:
    """The studies of a manifest or a prepared data set in their order, or those of one split. No image is opened.

    A study is one row with a list `images`, or a row for each image with a column `image`.
    """
    rows = _read(Path(path), need_images, whole=True)
    lists = complete_lists(row["labels"] for row in rows if isinstance(row["labels"], frozenset))
    studies = [Study(**row | {"images": tuple(map(Path, row["images"]))}) for row in _of_split(rows, split, path)]
    return [replace(s, labels=lists[s.labels]) if isinstance(s.labels, frozenset) else s for s in studies]


def read_image_lists(path: str | Path, split: str | None = None) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each study's id and image paths, of which it may have none. Reports are neither checked nor kept."""
    rows = _of_split(_read(Path(path), need_images=False, whole=False), split, path)
    return ((row["study_id"], row["images"]) for row in rows)


def _read(path: Path, need_images: bool, whole: bool) -> list[Fields]:
    path = _prepared_manifest(path) if path.is_dir() else path
    studies: dict[str, Fields] = {}
    for line, row in read_rows(path, ["study_id"]):
        try:
            study = _study(row, path.parent, whole)
            study_id = study["study_id"]
            if need_images and not study["images"]:
                raise ValueError("no image; give a list `images`, or a row for each image with a column `image`")
            if study_id in studies:
                if "image" not in row:
                    raise ValueError(f"study_id {study_id!r} is repeated")
                study = _merge(studies[study_id], study)
        except ValueError as error:
            raise ValueError(f"{path}: line {line}: {error}") from None
        studies[study_id] = study
    if not studies:
        raise ValueError(f"{path}: no studies")
    return list(studies.values())


def _of_split(studies: list[Fields], split: str | None, path: str | Path) -> list[Fields]:
    chosen = [study for study in studies if split is None or study["split"] == split]
    if not chosen:
        known = ", ".join(sorted({study["split"] for study in studies if study["split"]})) or "none"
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
    if not isinstance(value, str) and (type(value) is not int or column not in ID_COLUMNS):
        raise ValueError(f"`{column}` must be text, not {type(value).__name__}")
    text = str(value).replace("\r\n", "\n").replace("\xa0", " ").strip()
    return text if column in ("study_id", "prior") else unicodedata.normalize("NFC", text)


def _study(row: dict[str, Any], folder: Path, whole: bool) -> Fields:
    study_id = cell_text(row, "study_id")
    if not study_id:
        raise ValueError("the study_id is empty")
    names = row.get("images") or row.get("image") or []
    names = _literal(names) if isinstance(names, str) else names
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("`images` must be a list of paths")
    images = dict.fromkeys(str(folder / name.strip().replace("\\", "/")) for name in names if name.strip())
    study: Fields = {"study_id": study_id, "images": tuple(images), "split": cell_text(row, "split")}
    if whole:
        labels = row.get("labels")
        study |= {column: cell_text(row, column) for column in TEXT_COLUMNS}
        study["labels"] = read_labels(_literal(labels.strip()) if isinstance(labels, str) else labels)
        study["extra"] = {name: value for name, value in row.items() if name not in KNOWN_COLUMNS} or None
    return study


def _literal(cell: str) -> Any:
    """A list or a mapping as pandas or JSON writes it into a CSV cell. Any other text comes back as it is."""
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return cell
    try:
        if cell.startswith('{"'):
            return json.loads(cell)
        return ast.literal_eval(cell.replace("' '", "', '").replace("'\n '", "', '"))  # NumPy prints no commas
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        raise ValueError("a cell in brackets is neither a list nor a mapping") from None


def _merge(study: Fields, more: Fields) -> Fields:
    """Adds another image's row to a study. Each value stands on any of its rows, or is the same on all.

    Other columns, such as a view, may differ. The study then has the list of their values.
    """
    merged = study | {"images": tuple(dict.fromkeys(study["images"] + more["images"]))}
    for column in (name for name in (*TEXT_COLUMNS, "labels") if name in study):
        old, new = study[column], more[column]
        if old and new and old != new:
            raise ValueError(f"`{column}` differs between the rows of study {study['study_id']!r}")
        merged[column] = old or (old if new is None else new)
    if more.get("extra"):
        extra = study["extra"] or {}
        merged["extra"] = extra | {name: _together(extra.get(name), value) for name, value in more["extra"].items()}
    return merged


def _together(old: Any, new: Any) -> Any:
    if old in (None, "") or new in (None, "", old):
        return new if old in (None, "") else old
    values = old if isinstance(old, list) else [old]
    return values if new in values else [*values, new]
