"""`cxrmate prepare`: a data set as its publisher ships it, to one folder that is complete in itself."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from cxrmate.files.folders import new_folder
from cxrmate.image_reading_cxrmate import read_image, require_one_patient
from cxrmate.imaging.picture_check import check_picture
from cxrmate.imaging.readers import default_workers, map_ahead, readers

from .chexpert_plus import read_chexpert_plus
from .entries import Entry
from .mimic_cxr import read_mimic_cxr
from .nih import read_nih
from .openi import read_openi
from .own_studies import read_own_studies
from .prepared import IMAGES, LEFT_OUT, NO_REPORT, NOT_CHEST, PREPARED_FILE, PREPARED_VERSION
from .priors import leaks, previous_visits
from .rrg24 import read_rrg24
from .saving import save_studies, write_lines
from .storing import shrunk, store
from .study import Study

MAX_STUDY_IMAGES = 64
STUDIES_PER_FOLDER = 1000
PRIOR_LEFT_OUT = "the study before it was left out"
PRIOR_HELD_OUT = "it is for training, and the study before it is held out"


@dataclass(frozen=True, slots=True)
class Outcome:
    """What became of an entry. The study's images are its stored ones, relative to the folder."""

    study: Study
    time: Any = None
    reason: str | None = None  # why it is left out
    detail: str | None = None
    keeps_its_line: bool = False  # left out, but listed without images, so that a submission stays in step
    not_chest: Sequence[dict[str, Any]] = ()  # a row for each stored image that the picture check would refuse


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
    workers = workers or default_workers()
    with new_folder(Path(output)) as folder:
        entries = enumerate(_with_distinct_ids(_entries(kind, source, images, reports)))
        take = partial(_take, folder=folder, shrink=shrink)
        with closing(map_ahead(take, entries, readers(workers), 2 * workers, waits=True)) as taken:
            outcomes = list(tqdm(taken, unit=" studies", delay=2, disable=None))
        left_out = [outcome for outcome in outcomes if outcome.reason]
        reasons = Counter(outcome.reason for outcome in left_out)
        if len(left_out) == len(outcomes):
            causes = "; ".join(f"{count}: {reason}" for reason, count in reasons.items()) or "it lists none"
            example = next((f". For example, {outcome.detail}" for outcome in left_out if outcome.detail), "")
            raise ValueError(f"{source}: no study is usable ({causes}){example}")
        studies, without_prior = _with_priors(outcomes)
        not_chest = [row for outcome in outcomes for row in outcome.not_chest]
        summary = {
            "format_version": PREPARED_VERSION,
            "kind": kind,
            "shrink": shrink,
            "studies": save_studies(studies, folder),
            "images": sum(len(study.images) for study in studies),
            "with": _count_given(studies),
            "without_prior": dict(without_prior),
            "left_out": dict(reasons),
            "lines_kept": sum(outcome.keeps_its_line for outcome in left_out),
            "not_chest": dict(Counter(row["reason"] for row in not_chest)),
        }
        write_lines(folder / NOT_CHEST, not_chest)
        write_lines(folder / LEFT_OUT, map(_left_out_row, left_out))
        (folder / PREPARED_FILE).write_text(json.dumps(summary, indent=2) + "\n")
    return summary


def _entries(kind: str, source: str | Path, images: Path | None, reports: Path | None) -> Iterator[Entry]:
    if images and kind not in ("openi", "chexpert-plus", "nih"):
        raise ValueError("--images is for openi, chexpert-plus and nih")
    if reports and kind != "mimic-cxr":
        raise ValueError("--reports is for mimic-cxr")
    if kind == "rrg24" and (Path(source).exists() or re.fullmatch(r"\w[\w.-]*/[\w.-]+", str(source))):
        return read_rrg24(source)
    if not Path(source).exists():
        raise ValueError(f"{source}: no such file or folder")
    match kind:
        case "manifest":
            return read_own_studies(Path(source))
        case "mimic-cxr":
            return read_mimic_cxr(Path(source), reports)
        case "chexpert-plus":
            return read_chexpert_plus(Path(source), images)
        case "openi":
            return read_openi(Path(source), images)
        case "nih":
            return read_nih(Path(source), images)
    raise ValueError(f"unknown kind of data set {kind!r}")


def _with_distinct_ids(entries: Iterable[Entry]) -> Iterator[Entry]:
    taken = {""}
    for entry in entries:
        study_id = entry.study.study_id
        yield Entry(entry.study, "its id is empty or repeated") if study_id in taken else entry
        taken.add(study_id)


def _is_of_use(study: Study) -> bool:
    """Something to learn from; or, outside the training split, a report to be written."""
    unreported = None in (study.findings, study.impression)
    return bool(study.report or study.labels or (unreported and study.split != "train"))


def _take(numbered: tuple[int, Entry], folder: Path, shrink: int | None) -> Outcome:
    """Stores the study's images, or says why it is left out. One bad image leaves out the study."""
    number, entry = numbered
    study, images = entry.study, entry.embedded or entry.study.images
    left_out = partial(Outcome, replace(study, images=()), entry.time)
    if entry.fault or not (_is_of_use(study) or entry.is_a_prior):
        return left_out(entry.fault or NO_REPORT)
    left_out = partial(left_out, keeps_its_line=entry.submitted)
    if not 0 < len(images) <= MAX_STUDY_IMAGES:
        return left_out(f"it has more than {MAX_STUDY_IMAGES} images" if images else "it has no image")
    kept: list[Any] = []
    faults = []
    try:
        reason = "its images are of different patients"
        require_one_patient(images)
        for image in images:
            missing = isinstance(image, Path) and not image.exists()
            reason = "an image is missing" if missing else "an image was refused"
            grey = shrunk(image, shrink) if shrink else read_image(image)
            kept.append(grey if shrink else image)
            faults.append(check_picture(grey).fault)
    except ValueError as error:
        return left_out(reason, str(error))
    stems = (folder / IMAGES / f"{number // STUDIES_PER_FOLDER:03}" / f"{number}-{view}" for view in range(len(kept)))
    stored = tuple(path.relative_to(folder) for path in map(store, kept, stems))
    not_chest = [
        {"study_id": study.study_id, "split": study.split, "image": path.as_posix(), "reason": fault}
        | ({"source": str(image)} if isinstance(image, Path) else {})
        for image, path, fault in zip(images, stored, faults, strict=True)
        if fault
    ]
    return Outcome(replace(study, images=stored), entry.time, not_chest=not_chest)


def _with_priors(outcomes: Sequence[Outcome]) -> tuple[list[Study], Counter[str]]:
    """The studies to list, and how many lose their prior for each reason.

    No older study stands in for a lost prior, since the report compares with the one just before.
    """
    previous = previous_visits((outcome.study, outcome.time) for outcome in outcomes)
    usable = {outcome.study.study_id: outcome.study for outcome in outcomes if not outcome.reason}
    studies, lost = [], Counter[str]()
    for study in (outcome.study for outcome in outcomes if not outcome.reason or outcome.keeps_its_line):
        prior = study.prior or previous.get(study.study_id)
        if prior and (prior not in usable or leaks(study, usable[prior])):
            lost[PRIOR_HELD_OUT if prior in usable else PRIOR_LEFT_OUT] += 1
            prior = None
        studies.append(replace(study, prior=prior))
    return studies, lost


def _count_given(studies: Sequence[Study]) -> dict[str, int]:
    names = ("report", "withheld", "labels", "indication", "prior")
    return {name: sum(bool(getattr(study, name)) for study in studies) for name in names}


def _left_out_row(outcome: Outcome) -> dict[str, Any]:
    row = {"study_id": outcome.study.study_id, "split": outcome.study.split, "reason": outcome.reason}
    return row | {name: value for name in ("detail", "keeps_its_line") if (value := getattr(outcome, name))}
