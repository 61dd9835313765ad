"""The manifest: a table of studies."""

import ast
import json
import logging
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from cxrmate.decoding.sections import SECTIONS
from cxrmate.files.tables import read_rows

from .footers import without_footer
from .labels import complete_lists, read_labels
from .prepared import PREPARED_MANIFEST, read_summary
from .study import Study

ID_COLUMNS = ("study_id", "split", "patient", "prior")  # these may be whole numbers
PROSE_COLUMNS = (*SECTIONS, "indication")
TEXT_COLUMNS = (*PROSE_COLUMNS, "split", "patient", "prior")
CONTEXT_COLUMNS = ("indication", "prior")
KNOWN_COLUMNS = frozenset({"study_id", "images", "image", "labels", "withheld", *TEXT_COLUMNS, ""})
PLACEHOLDER = "to_generate"  # stands for a withheld section, as in RRG24's hidden test set
EMPTY_CELLS = frozenset(
    {"NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "\\N"}
)  # as R, pandas and databases write them

Fields = dict[str, Any]  # a Study's, with its paths as plain text, which takes a third of the memory
logger = logging.getLogger(__name__)


def read_manifest(path: str | Path, split: str | None = None, need_images: bool = True) -> list[Study]:
    """The studies of a manifest or a prepared data set in their order, or those of one split. No image is opened.

    A study is one row with a list `images`, or a row for each image with a column `image`. Splits are in lower case,
    and sections end at any signature. With `need_images`, a study that only keeps a submission's line is passed over.
    """
    rows = _read(Path(path), need_images, whole=True)
    lists = complete_lists(row["labels"] for row in rows if isinstance(row["labels"], frozenset))
    rows = _of_split(rows, split, path)
    for row in rows:
        row["images"] = tuple(map(Path, row["images"]))
        if isinstance(row["labels"], frozenset):
            row["labels"] = lists[row["labels"]]
    return [Study(**row) for row in rows]


def read_image_lists(path: str | Path, split: str | None = None) -> tuple[list[Study[str]], set[str]]:
    """Studies with only their ids and any images; and which of CONTEXT_COLUMNS they fill. No text is checked."""
    rows = _of_split(_read(Path(path), need_images=False, whole=False), split, path)
    filled = {column for column in CONTEXT_COLUMNS if any(row.get(column) for row in rows)}
    return [Study(row["study_id"], row["images"]) for row in rows], filled


def warn_of_blank_splits(studies: Iterable[Study], path: str | Path) -> None:
    """For a caller that has read a whole manifest and takes splits from it."""
    _warn_of_blanks([study.split for study in studies], path)


def _warn_of_blanks(splits: list[str | None], path: str | Path) -> None:
    if 0 < (blank := splits.count(None)) < len(splits):
        logger.warning("%s: the split is blank for %d of %d studies, so no split takes them", path, blank, len(splits))


def _read(path: Path, need_images: bool, whole: bool) -> list[Fields]:
    summary = read_summary(path) if path.is_dir() else {}
    path = path / PREPARED_MANIFEST if summary else path
    studies: dict[str, Fields] = {}
    later_rows: dict[str, list[Fields]] = {}
    for line, row in read_rows(path, ["study_id"]):
        try:
            study = _study(row, path.parent, whole)
            study_id = study["study_id"]
            if need_images and not study["images"]:
                if summary or PLACEHOLDER in (study.get("findings"), study.get("impression")):
                    continue
                raise ValueError("no image; give a list `images`, or a row for each image with a column `image`")
            if study_id not in studies:
                studies[study_id] = study
            elif "image" in row:
                _fill_in(studies[study_id], study)
                later_rows.setdefault(study_id, []).append({name: study.get(name) for name in ("images", "extra")})
            else:
                raise ValueError(f"study_id {study_id!r} is repeated")
        except ValueError as error:
            raise ValueError(f"{path}: line {line}: {error}") from None
    if not studies:
        raise ValueError(f"{path}: no studies")
    for study_id, later in later_rows.items():
        _gather(studies[study_id], later)
    if whole:
        _match_priors(studies)
        _settle_reports(list(studies.values()), summary, path)
    return list(studies.values())


def _of_split(studies: list[Fields], split: str | None, path: str | Path) -> list[Fields]:
    if split is None:
        return studies
    chosen = [study for study in studies if study["split"] == split_name(split)]
    if not chosen:
        known = ", ".join(sorted({study["split"] for study in studies if study["split"]})) or "none"
        raise ValueError(f"{path}: no study is in split {split!r} (its splits: {known})")
    _warn_of_blanks([study["split"] for study in studies], path)
    return chosen


def split_name(text: str) -> str:
    """As a `Study` has it: `Train` and `train.` are `train`."""
    return unicodedata.normalize("NFKC", text).strip().rstrip(".").lower()


def cell_text(row: dict[str, Any], column: str) -> str | None:
    value = row.get(column)
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return None
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # pandas writes 7.0 in a column that has an empty cell
    if not isinstance(value, str) and (type(value) is not int or column not in ID_COLUMNS):
        raise ValueError(f"`{column}` must be text, not {type(value).__name__}")
    text = str(value).replace("\r\n", "\n").replace("\xa0", " ").strip()
    if text in EMPTY_CELLS and column != "study_id":
        return ""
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
    split = split_name(cell_text(row, "split") or "") or None
    study: Fields = {"study_id": study_id, "images": tuple(images), "split": split}
    if whole:
        study |= {column: cell_text(row, column) for column in SECTIONS}
        study |= {column: cell_text(row, column) or None for column in ("patient", "indication", "prior")}
        labels, listed = row.get("labels"), row.get("withheld")
        study["labels"] = read_labels(_literal(cell_text(row, "labels") or "") if isinstance(labels, str) else labels)
        for section in SECTIONS:
            if isinstance(listed, list) and section in listed:
                study[section] = PLACEHOLDER
        study["extra"] = {name: value for name, value in row.items() if name not in KNOWN_COLUMNS} or None
    else:
        study |= {
            name: str(row[name] or "").strip() not in ("", *EMPTY_CELLS) for name in CONTEXT_COLUMNS if name in row
        }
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


def _fill_in(study: Fields, more: Fields) -> None:
    """From another image's row. Each value stands on any of a study's rows, or is the same on all."""
    for column in (name for name in (*TEXT_COLUMNS, "labels") if name in study):
        old, new = study[column], more.get(column)
        if old and new and old != new:
            raise ValueError(f"`{column}` differs between the rows of study {study['study_id']!r}")
        study[column] = old or (old if new is None else new)


def _gather(study: Fields, later: Sequence[Fields]) -> None:
    """The images and other columns of all its rows. A column that differs, such as a view, becomes a list."""
    rows = [study, *later]
    study["images"] = tuple(dict.fromkeys(image for row in rows for image in row["images"]))
    columns: dict[str, list[Any]] = {}
    for row in rows:
        for name, value in (row.get("extra") or {}).items():
            columns.setdefault(name, []).append(value)
    if columns:
        study["extra"] = {name: _one_or_list(values) for name, values in columns.items()}


def _one_or_list(values: Sequence[Any]) -> Any:
    """The value that a study's rows share, or else their distinct values. Blank cells do not count."""
    distinct = list({repr(value): value for value in values if value not in (None, "")}.values())
    return distinct if len(distinct) > 1 else (distinct or values)[0]


def _match_priors(studies: dict[str, Fields]) -> None:
    """pandas writes the id 7 as 7.0 in a column that has an empty cell."""
    for study in studies.values():
        if (prior := study["prior"]) and prior not in studies and prior.removesuffix(".0") in studies:
            study["prior"] = prior.removesuffix(".0")


def _settle_reports(studies: list[Fields], summary: dict[str, Any], path: Path) -> None:
    """Takes out what is not a report's own text. `summary` is a prepared data set's, or empty."""
    # Format 1 marks RRG24's withheld sections only by null, and holds footers. Later formats had them cut.
    marks = (PLACEHOLDER, None) if summary.get("kind") == "rrg24" else (PLACEHOLDER,)
    for study in studies:
        study["withheld"] = tuple(section for section in SECTIONS if study[section] in marks)
        study |= dict.fromkeys(study["withheld"])
    if summary.get("format_version", 1) == 1 and (cut := sum(map(_cut_footers, studies))):
        logger.warning("%s: a signature or an identifier line was cut from %d of its reports", path, cut)


def _cut_footers(study: Fields) -> bool:
    """Whether it had any."""
    cut = {name: kept for name in PROSE_COLUMNS if (text := study[name]) and (kept := without_footer(text)) != text}
    study |= cut
    return bool(cut)
