"""MIMIC-CXR-JPG, with the reports of MIMIC-CXR."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cxrmate.files.tables import read_rows

from .entries import Entry, find_file, first_existing, inside, join_images, latest_file, number, standard_split
from .labels import Labels
from .sections import split_mimic_sections
from .study import Study


def read_mimic_cxr(source: Path, reports: Path | None = None) -> Iterator[Entry]:
    """`reports` is the root of MIMIC-CXR, unless its text files lie among the images."""
    entries, labels, root = list(join_images(_image_entries(source))), _labels(source), reports or source

    def report_file(study: Study) -> Path:
        name = study.images[0].parent.relative_to(source / "files")
        return first_existing(base / f"{name}.txt" for base in (root / "files", root))

    if not any(report_file(entry.study).is_file() for entry in entries):
        raise ValueError(
            f"{root}: no report, such as files/p10/p10000032/s50414267.txt; give their root with --reports"
        )
    for entry in entries:
        try:
            findings, impression, indication = split_mimic_sections(report_file(entry.study).read_text("utf-8-sig"))
        except FileNotFoundError:
            yield replace(entry, fault="its report is missing")
        except UnicodeError:
            yield replace(entry, fault="its report is not UTF-8 text")
        else:
            study = replace(entry.study, findings=findings, impression=impression, indication=indication or None)
            yield replace(entry, study=replace(study, labels=labels.get(study.study_id)))


def _names(table: str) -> tuple[str, str]:
    return f"mimic-cxr-*-{table}.csv.gz", f"mimic-cxr-*-{table}.csv"


def _image_entries(source: Path) -> Iterator[Entry]:
    table, times = find_file(source, *_names("split")), _times(source)
    for _, row in read_rows(table, ["dicom_id", "study_id", "subject_id", "split"]):
        image_id, study_id, patient = (row[name].strip() for name in ("dicom_id", "study_id", "subject_id"))
        image = source / "files" / inside(f"p{patient[:2]}/p{patient}/s{study_id}/{image_id}.jpg")
        study = Study(study_id, (image,), split=standard_split(row["split"]), patient=patient)
        yield Entry(study, time=times.get(image_id))


def _times(source: Path) -> dict[str, tuple[float, float]]:
    """Each image's date and time of day, as the numbers YYYYMMDD and HHMMSS."""
    if (table := latest_file(source, *_names("metadata"))) is None:
        return {}
    times = {}
    for line, row in read_rows(table, ["dicom_id"]):
        if (date := number(row, "studydate", table, line)) is not None:
            times[row["dicom_id"].strip()] = date, number(row, "studytime", table, line) or 0
    return times


def _labels(source: Path) -> dict[str, Labels]:
    """The CheXpert labeller's: 1 is stated, -1 uncertain, 0 denied and a blank not mentioned."""
    if (table := latest_file(source, *_names("chexpert"))) is None:
        return {}
    return {
        row["study_id"].strip(): {
            column.replace("_", " ").title(): bool(number(row, column, table, line))
            for column in row
            if column not in ("subject_id", "study_id", "")
        }
        for line, row in read_rows(table, ["study_id"])
    }
