"""From the paths that a user gives to studies. Nothing is guessed, and no pixel is decoded."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cxrmate.data.manifest import read_image_lists
from cxrmate.data.prepared import is_prepared
from cxrmate.data.study import Study
from cxrmate.image_reading_cxrmate import read_header, require_one_study
from cxrmate.imaging.checks import MAX_BYTES, NotAnImageError
from cxrmate.imaging.sources import name_of, naming, opened

from .listing import ImageFile, list_path, list_upload

GROUPINGS = ("auto", "folder", "all")
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx", ".csv.gz", ".jsonl.gz")
MAX_COMPARED = 32  # a study of more images is refused anyway, so its copies are not looked for
PIECE_BYTES = 4096


@dataclass
class Plan:
    studies: list[Study[str]] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # how many files were passed over, by reason
    offered: dict[Path, set[str]] = field(default_factory=dict)  # the kinds of context in each manifest
    priors: dict[str, Study[str]] = field(default_factory=dict)  # by the later study's id; see context.py


def find_studies(inputs: Iterable[str | Path] | str | Path, split: str | None = None, group: str = "auto") -> Plan:
    """`inputs` are images, folders, zip archives, DICOMDIR files, manifests and prepared data sets.

    `group` is for images outside a manifest. "auto" joins DICOM files by StudyInstanceUID and makes every other
    image a study; "folder" joins each folder's images; "all" joins them all.
    """
    if group not in GROUPINGS:
        raise ValueError(f"group must be one of {', '.join(GROUPINGS)}, not {group!r}")
    paths = _distinct(Path(path) for path in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs))
    if not any(path.exists() for path in paths):
        raise ValueError(f"{paths[0]}: no such file or folder" if paths else "no input was given")
    tables = [path for path in paths if _is_table(path)]
    if split is not None and len(tables) < len(paths):
        raise ValueError("only a manifest or a prepared data set has splits")
    if group != "auto" and tables:
        raise ValueError(f"{tables[0]}: a manifest says itself which images form a study")
    plan = Plan()
    for table in tables:
        listed, plan.offered[table] = read_image_lists(table, split)
        if not any(study.images for study in listed):
            raise ValueError(f"{table}: no images; give a list `images`, or a row for each image with a column `image`")
        plan.studies += listed
    found = (file for path in paths if path not in tables for file in list_path(path, plan.skipped))
    files = {os.path.abspath(file.path): file for file in found}  # noqa: PTH100
    plan.studies += _grouped_studies(files.values(), group, plan.skipped)
    if not plan.studies:
        raise ValueError(f"{', '.join(map(str, paths))}: no images found" + _skipped_note(plan.skipped))
    if repeated := [name for name, count in Counter(study.study_id for study in plan.studies).items() if count > 1]:
        raise ValueError(f"the study_id {repeated[0]!r} occurs in two inputs; give them to separate runs")
    return plan


def uploaded_study(uploads: Sequence[Any], one_study: bool = False) -> tuple[Study[str], list[Any]]:
    """The study that came in one request as open files, which may be zip archives; and the source of each image.

    ValueError if DICOM headers make several studies of it, unless `one_study` says that it is one.
    """
    skipped: Counter[str] = Counter()
    files = [file for upload in uploads for file in list_upload(upload, skipped)]
    if not files:
        raise ValueError(f"{', '.join(map(name_of, uploads))}: no images found" + _skipped_note(skipped))
    kept = _radiographs(files, skipped)
    sources = [file.source for file in kept]
    if not one_study:
        require_one_study(sources)
    return Study(_short_id(kept, "all"), tuple(file.path for file in kept)), sources


def describe_skipped(skipped: Counter[str]) -> str:
    return f"skipped {skipped.total()} file(s): " + ", ".join(f"{count} {why}" for why, count in skipped.items())


def _skipped_note(skipped: Counter[str]) -> str:
    return f"; {describe_skipped(skipped)}" if skipped else ""


def _distinct(paths: Iterable[Path]) -> list[Path]:
    return list({path.absolute(): path for path in paths}.values())


def _is_table(path: Path) -> bool:
    if not path.is_file():
        return is_prepared(path)
    try:
        read_header(path)
    except NotAnImageError:
        with path.open("rb") as file:
            start = file.read(PIECE_BYTES)
        named = path.name.lower().endswith(TABLE_SUFFIXES)
        return named or (b"\0" not in start and re.search(rb"(?i)study[ _-]id", start) is not None)
    except ValueError:
        pass
    return False


def _grouped_studies(files: Iterable[ImageFile], group: str, skipped: Counter[str]) -> list[Study[str]]:
    groups: dict[str, list[ImageFile]] = {}
    for file in files:
        key = (
            "" if group == "all" else str(Path(file.path).parent) if group == "folder" else file.study_uid or file.path
        )
        groups.setdefault(key, []).append(file)
    ids = {key: _short_id(members, group) for key, members in groups.items()}
    uses = Counter(ids.values())
    return [
        Study(ids[key] if uses[ids[key]] == 1 else key, tuple(file.path for file in _radiographs(members, skipped)))
        for key, members in groups.items()
    ]


def _short_id(members: list[ImageFile], group: str) -> str:
    """An id that does not depend on where the input folder is, or how its path is spelled."""
    first = members[0]
    if group == "auto":
        return first.study_uid or first.name
    if group == "all":
        return first.study_uid if {file.study_uid for file in members} == {first.study_uid} != {""} else first.name
    return first.name.rpartition("/")[0] or Path(first.path).resolve().parent.name or "/"


def _radiographs(members: list[ImageFile], skipped: Counter[str]) -> list[ImageFile]:
    """A study's images without exact copies, and without raw data and captures if it has anything better."""
    with_radiograph = {file.study_uid for file in members if file.study_uid and not file.auxiliary}
    chosen = [file for file in members if not (file.auxiliary and file.study_uid in with_radiograph)]
    if len(chosen) < len(members):
        skipped["raw or secondary beside a radiograph"] += len(members) - len(chosen)
    kept: list[ImageFile] = []
    for file in chosen:
        if len(chosen) <= MAX_COMPARED and any(_same_bytes(file.source, other.source) for other in kept):
            skipped["a copy of another"] += 1
        else:
            kept.append(file)
    return kept


def _same_bytes(one: Any, other: Any) -> bool:
    try:
        with naming(one), opened(one) as first, opened(other) as second:
            pieces = iter(lambda: first.file.read(PIECE_BYTES), b"")
            comparable = first.size == second.size <= MAX_BYTES
            return comparable and all(piece == second.file.read(PIECE_BYTES) for piece in pieces)
    except ValueError:
        return False
