"""`cxrmate prepare`: a data set as its publisher ships it, to one folder that is complete in itself.

cxrmate-dataset.json    the format version, and counts
studies.jsonl           a manifest, which is what cxrmate reads
dataset_dict.json, ...  the same studies for `datasets.load_from_disk`, a folder for each split
study-images/
left-out.jsonl          each study that was left out, and why
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import datasets
from tqdm import tqdm

from cxrmate.files.folders import new_folder
from cxrmate.files.parallel import default_workers, map_ahead
from cxrmate.files.tables import read_rows
from cxrmate.image_reading_cxrmate import read_image, require_one_patient

from .chexpert_plus import read_chexpert_plus
from .entries import Entry
from .manifest import PREPARED_FILE, PREPARED_MANIFEST, PREPARED_VERSION, cell_text, read_manifest
from .mimic_cxr import read_mimic_cxr
from .openi import read_openi
from .rrg24 import read_rrg24
from .sections import split_sections
from .storing import shrunk, store

IMAGES, LEFT_OUT = "study-images", "left-out.jsonl"
MAX_STUDY_IMAGES = 64
TEXT = datasets.Value("string")
FEATURES = datasets.Features(study_id=TEXT, images=datasets.List(TEXT), findings=TEXT, impression=TEXT, split=TEXT)

Row = dict[str, Any]


def prepare(
    kind: str,
    source: str | Path,
    output: str | Path,
    *,
    shrink: int | None = None,
    images: Path | None = None,
    reports: Path | None = None,
    workers: int | None = None,
) -> dict[str, Any]:
    """Makes the folder `output`, whole or not at all, and gives its summary.

    `shrink` stores each image as an 8-bit PNG file with a short side of at most that many pixels.
    """
    entries = _numbered(_entries(kind, source, images, reports))
    workers = workers or default_workers()
    with new_folder(Path(output)) as folder:
        rows: list[Row] = []
        left_out: list[Row] = []
        with closing(map_ahead(partial(_take, folder=folder, shrink=shrink), entries, workers, 2 * workers)) as taken:
            for row in tqdm(taken, unit=" studies", delay=2, disable=None):
                (left_out if "reason" in row else rows).append(row)
        reasons = Counter(row["reason"] for row in left_out)
        if not rows:
            causes = "; ".join(f"{count}: {reason}" for reason, count in reasons.items()) or "it lists none"
            example = next((f". For example, {row['detail']}" for row in left_out if "detail" in row), "")
            raise ValueError(f"{source}: no study is usable ({causes}){example}")
        splits = _by_split(rows)
        summary = {
            "format_version": PREPARED_VERSION,
            "kind": kind,
            "shrink": shrink,
            "studies": {name: len(members) for name, members in splits.items()},
            "images": sum(len(row["images"]) for row in rows),
            "left_out": dict(reasons),
        }
        _save_splits(splits, folder)
        _write_lines(folder / PREPARED_MANIFEST, rows)
        _write_lines(folder / LEFT_OUT, left_out)
        (folder / PREPARED_FILE).write_text(json.dumps(summary, indent=2) + "\n")
    return summary


def _entries(kind: str, source: str | Path, images: Path | None, reports: Path | None) -> Iterator[Entry]:
    if images and kind not in ("openi", "chexpert-plus"):
        raise ValueError("--images is for openi and chexpert-plus")
    if reports and kind != "mimic-cxr":
        raise ValueError("--reports is for mimic-cxr")
    if kind == "rrg24" and (Path(source).exists() or re.fullmatch(r"\w[\w.-]*/[\w.-]+", str(source))):
        return read_rrg24(source)
    if not Path(source).exists():
        raise ValueError(f"{source}: no such file or folder")
    match kind:
        case "manifest":
            return _manifest_entries(Path(source))
        case "mimic-cxr":
            return read_mimic_cxr(Path(source), reports)
        case "chexpert-plus":
            return read_chexpert_plus(Path(source), images)
        case "openi":
            return read_openi(Path(source), images)
    raise ValueError(f"unknown kind of data set {kind!r}")


def _manifest_entries(path: Path) -> Iterator[Entry]:
    """A column `report` of free text gives the sections of a study that has none."""
    studies = read_manifest(path, need_images=False)
    reports: dict[str | None, str] = {}
    for line, row in read_rows(path, ["study_id"]) if path.is_file() else []:
        if "report" in row:
            study_id, text = cell_text(row, "study_id"), row["report"] if isinstance(row["report"], str) else ""
            if text.strip() and reports.get(study_id, text).strip() not in ("", text.strip()):
                raise ValueError(f"{path}: line {line}: `report` differs between the rows of study {study_id!r}")
            reports[study_id] = text.strip() or reports.get(study_id, "")
    for study in studies:
        findings, impression = study.findings, study.impression
        if not (findings or impression) and study.study_id in reports:
            findings, impression = split_sections(reports[study.study_id])
        yield Entry(study.study_id, list(study.images), findings, impression, study.split)


def _numbered(entries: Iterable[Entry]) -> Iterator[tuple[int, Entry]]:
    seen = set()
    for number, entry in enumerate(entries):
        if not entry.study_id or entry.study_id in seen:
            entry.fault = "its id is empty or repeated"
        seen.add(entry.study_id)
        yield number, entry


def _fault(entry: Entry) -> str | None:
    if entry.fault:
        return entry.fault
    if not 0 < len(entry.images) <= MAX_STUDY_IMAGES:
        return f"it has more than {MAX_STUDY_IMAGES} images" if entry.images else "it has no image"
    withheld = None in (entry.findings, entry.impression) and entry.split != "train"
    if not (entry.findings or entry.impression or withheld):
        return "it has neither findings nor an impression"
    return None


def _take(numbered: tuple[int, Entry], folder: Path, shrink: int | None) -> Row:
    """The study's row, with its images stored; or why it is left out. One bad image leaves out the study."""
    number, entry = numbered
    left_out = {"study_id": entry.study_id, "split": entry.split}
    if fault := _fault(entry):
        return left_out | {"reason": fault}
    kept: list[Any] = []
    try:
        reason = "its images are of different patients"
        require_one_patient(entry.images)
        for image in entry.images:
            missing = isinstance(image, Path) and not image.exists()
            reason = "an image is missing" if missing else "an image was refused"
            grey = shrunk(image, shrink) if shrink else read_image(image)
            kept.append(grey if shrink else image)
    except ValueError as error:
        return left_out | {"reason": reason, "detail": str(error)}
    stems = (folder / IMAGES / f"{number // 1000:03}" / f"{number}-{view}" for view in range(len(kept)))
    names = [stored.relative_to(folder).as_posix() for stored in map(store, kept, stems)]
    sections = {"findings": entry.findings, "impression": entry.impression}
    return {"study_id": entry.study_id, "images": names, **sections, "split": entry.split}


def _by_split(rows: list[Row]) -> dict[str, list[Row]]:
    """By names that are safe as folders. The column `split` keeps the original text."""
    groups: dict[str | None, list[Row]] = {}
    for row in rows:
        groups.setdefault(row["split"] or None, []).append(row)
    named: dict[str, list[Row]] = {}
    for split, members in groups.items():
        name = re.sub(r"\W", "_", split)[:60] if split else "train" if len(groups) == 1 else "unassigned"
        while name.lower() in map(str.lower, named):
            name += "_"
        named[name] = members
    return named


def _save_splits(splits: dict[str, list[Row]], folder: Path) -> None:
    tables = {name: datasets.Dataset.from_list(rows, FEATURES) for name, rows in splits.items()}
    datasets.DatasetDict(tables).save_to_disk(folder)


def _write_lines(path: Path, rows: list[Row]) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
