"""CheXpert Plus: a table with a row for each image."""

from collections.abc import Iterator
from pathlib import Path

from cxrmate.files.tables import read_rows

from .entries import Entry, filled_cells, find_file, first_existing, inside, join_images, number, standard_split
from .sections import join_indications, own_text
from .study import Study

COLUMNS = ("path_to_image", "deid_patient_id", "section_findings", "section_impression", "split")
INDICATION_COLUMNS = ("section_indication", "section_clinical_history", "section_history")
ORDER_COLUMN = "patient_report_date_order"


def read_chexpert_plus(source: Path, images: Path | None = None) -> Iterator[Entry]:
    """`source` is the table or its folder. `images` is the folder with train/ and valid/, if they lie elsewhere."""
    table = source if source.is_file() else find_file(source, "df_chexpert_plus*.csv", "df_chexpert_plus*.csv.gz")
    return join_images(_entry(row, table, line, images or table.parent) for line, row in read_rows(table, COLUMNS))


def _entry(row: dict[str, str], table: Path, line: int, root: Path) -> Entry:
    path = inside(row["path_to_image"])
    if len(path.parts) < 4:
        raise ValueError(f"{table}: line {line}: path_to_image is not of the form split/patient/study/view")
    patient, visit = row["deid_patient_id"].strip() or path.parts[1], path.parts[2]
    names = path.with_suffix(".png"), path  # the table says .jpg, and the files are PNG
    study = Study(
        study_id=f"{patient}_{visit}",  # every patient has a study1
        images=(first_existing(base / name for name in names for base in (root, root / "PNG")),),
        findings=own_text(row["section_findings"]),
        impression=own_text(row["section_impression"]),
        split=standard_split(row["split"]),
        patient=patient,
        indication=join_indications(own_text(row.get(column, "")) for column in INDICATION_COLUMNS) or None,
        extra=filled_cells(row, age="age", sex="sex") or None,
    )
    if ORDER_COLUMN in row:
        return Entry(study, time=number(row, ORDER_COLUMN, table, line))
    visit = visit.removeprefix("study")
    return Entry(study, time=int(visit) if visit.isdecimal() else None)
