"""From the paths that a user gives to studies. Nothing is guessed, and no pixel is decoded."""

import filecmp
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cxrmate.data.manifest import is_prepared, read_image_lists
from cxrmate.image_reading_cxrmate import read_header
from cxrmate.imaging.checks import NotAnImageError
from cxrmate.imaging.dicom import DicomHeader

GROUPINGS = ("auto", "folder", "all")
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx", ".csv.gz", ".jsonl.gz")
# A file of this name that is no readable image is an error, so that a failed download is not passed over.
IMAGE_SUFFIXES = (
    *(".dcm", ".dicom", ".ima", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"),
    *(".gif", ".jp2", ".j2k", ".jxl", ".heic", ".avif", ".pgm", ".ppm", ".nii", ".nii.gz", ".mha"),
)
CACHES = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


@dataclass(frozen=True, slots=True)
class Job:
    """A study to report on. A long run holds one for each study, so it is kept small."""

    study_id: str
    images: tuple[str, ...]


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # how many files were passed over, by reason


@dataclass(frozen=True, slots=True)
class _File:
    path: str
    name: str  # relative to the input that it was found in
    study_uid: str = ""
    auxiliary: bool = False


def find_studies(inputs: Iterable[str | Path] | str | Path, split: str | None = None, group: str = "auto") -> Plan:
    """`inputs` are images, folders, manifests and prepared data sets.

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
        plan.jobs += _listed_jobs(table, split)
    files = {os.path.abspath(f.path): f for path in paths if path not in tables for f in _files(path, plan.skipped)}  # noqa: PTH100
    plan.jobs += _grouped_jobs(files.values(), group, plan.skipped)
    if not plan.jobs:
        raise ValueError(f"{', '.join(map(str, paths))}: no images found" + _skipped_note(plan.skipped))
    if repeated := [name for name, count in Counter(job.study_id for job in plan.jobs).items() if count > 1]:
        raise ValueError(f"the study_id {repeated[0]!r} occurs in two inputs; give them to separate runs")
    return plan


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
            start = file.read(4096)
        named = path.name.lower().endswith(TABLE_SUFFIXES)
        return named or (b"\0" not in start and re.search(rb"(?i)study[ _-]id", start) is not None)
    except ValueError:
        pass
    return False


def _listed_jobs(table: Path, split: str | None) -> list[Job]:
    jobs = [Job(study_id, images) for study_id, images in read_image_lists(table, split)]
    if not any(job.images for job in jobs):
        raise ValueError(f"{table}: no images; give a list `images`, or a row for each image with a column `image`")
    return jobs


def _files(root: Path, skipped: Counter[str]) -> Iterator[_File]:
    """A file that the user names, or that seems meant as an image, is kept even if broken: it gets an error record."""
    in_folder = root.is_dir()
    for path in _walk(root, skipped) if in_folder else [root]:
        header: DicomHeader | None = None
        try:
            header = read_header(path)
        except NotAnImageError as error:
            if in_folder and not path.is_dir() and (error.is_dicom or not path.name.lower().endswith(IMAGE_SUFFIXES)):
                skipped["not an image"] += 1
                continue
        except ValueError:
            pass
        name = path.relative_to(root).as_posix() if in_folder else path.name
        yield _File(str(path), name, *((header.study_uid, header.auxiliary and in_folder) if header else ()))


def _walk(folder: Path, skipped: Counter[str], above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file below `folder`, in the order of the names, through links. A folder that cannot be listed too."""
    if (real := folder.resolve()) in above:
        return
    try:
        names = sorted(path.name for path in folder.iterdir())
    except OSError:
        if not above:
            raise
        yield folder
        return
    for name in names:
        path = folder / name
        if name.startswith(".") or name in CACHES:
            skipped["hidden"] += sum(len(files) for *_, files in os.walk(path)) if path.is_dir() else 1
        elif path.is_dir():
            yield from _walk(path, skipped, (*above, real))
        else:
            yield path


def _grouped_jobs(files: Iterable[_File], group: str, skipped: Counter[str]) -> list[Job]:
    groups: dict[str, list[_File]] = {}
    for file in files:
        key = (
            "" if group == "all" else str(Path(file.path).parent) if group == "folder" else file.study_uid or file.path
        )
        groups.setdefault(key, []).append(file)
    ids = {key: _short_id(members, group) for key, members in groups.items()}
    uses = Counter(ids.values())
    return [
        Job(ids[key] if uses[ids[key]] == 1 else key, _radiographs(members, skipped)) for key, members in groups.items()
    ]


def _short_id(members: list[_File], group: str) -> str:
    """An id that does not depend on where the input folder is, or how its path is spelled."""
    first = members[0]
    if group == "auto":
        return first.study_uid or first.name
    if group == "all":
        return first.study_uid if {file.study_uid for file in members} == {first.study_uid} != {""} else first.name
    return first.name.rpartition("/")[0] or Path(first.path).resolve().parent.name or "/"


def _radiographs(members: list[_File], skipped: Counter[str]) -> tuple[str, ...]:
    """A study's images without exact copies, and without raw data and captures if it has anything better."""
    with_radiograph = {file.study_uid for file in members if file.study_uid and not file.auxiliary}
    chosen = [file for file in members if not (file.auxiliary and file.study_uid in with_radiograph)]
    if len(chosen) < len(members):
        skipped["raw or secondary beside a radiograph"] += len(members) - len(chosen)
    kept: list[str] = []
    for file in chosen:
        if len(chosen) <= 32 and any(_same_bytes(file.path, other) for other in kept):  # more are refused anyway
            skipped["a copy of another"] += 1
        else:
            kept.append(file.path)
    return tuple(kept)


def _same_bytes(one: str, other: str) -> bool:
    try:
        return filecmp.cmp(one, other, shallow=False)
    except OSError:
        return False
