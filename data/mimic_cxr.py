"""MIMIC-CXR-JPG, with the reports of MIMIC-CXR."""

from collections.abc import Iterator
from pathlib import Path

from cxrmate.files.tables import read_rows

from .entries import Entry, add_image, find_file, first_existing, inside, standard_split
from .sections import split_sections


def read_mimic_cxr(source: Path, reports: Path | None = None) -> Iterator[Entry]:
    """`reports` is the root of MIMIC-CXR, unless its text files lie among the images."""
    table = find_file(source, ["mimic-cxr-*-split.csv.gz", "mimic-cxr-*-split.csv"])
    root = reports or source
    entries: dict[str, Entry] = {}
    folders: dict[str, Path] = {}
    for _, row in read_rows(table, ["dicom_id", "study_id", "subject_id", "split"]):
        study, subject = row["study_id"].strip(), row["subject_id"].strip()
        folders[study] = inside(f"p{subject[:2]}/p{subject}/s{study}")
        image = source / "files" / folders[study] / inside(f"{row['dicom_id'].strip()}.jpg")
        add_image(entries, Entry(study, [image], split=standard_split(row["split"])))

    def report_file(study: str) -> Path:
        return first_existing(base / f"{folders[study]}.txt" for base in (root / "files", root))

    if not any(report_file(study).is_file() for study in entries):
        raise ValueError(
            f"{root}: no report, such as files/p10/p10000032/s50414267.txt; give their root with --reports"
        )
    for study, entry in entries.items():
        try:
            entry.findings, entry.impression = split_sections(report_file(study).read_text(encoding="utf-8-sig"))
        except FileNotFoundError:
            entry.fault = "its report is missing"
        except UnicodeError:
            entry.fault = "its report is not UTF-8 text"
        yield entry
