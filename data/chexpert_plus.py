"""CheXpert Plus: a table with a row for each image."""

from collections.abc import Iterator
from pathlib import Path

from cxrmate.files.tables import read_rows

from .entries import Entry, add_image, find_file, first_existing, inside, standard_split
from .sections import unwrap

COLUMNS = ("path_to_image", "deid_patient_id", "section_findings", "section_impression", "split")


def read_chexpert_plus(source: Path, images: Path | None = None) -> Iterator[Entry]:
    """`source` is the table or its folder. `images` is the folder with train/ and valid/, if they lie elsewhere."""
    table = source if source.is_file() else find_file(source, ["df_chexpert_plus*.csv", "df_chexpert_plus*.csv.gz"])
    root = images or table.parent
    entries: dict[str, Entry] = {}
    for line, row in read_rows(table, COLUMNS):
        path = inside(row["path_to_image"])
        if len(path.parts) < 4:
            raise ValueError(f"{table}: line {line}: path_to_image is not of the form split/patient/study/view")
        names = path.with_suffix(".png"), path  # the table says .jpg, and the files are PNG
        image = first_existing(base / name for name in names for base in (root, root / "PNG"))
        study_id = f"{row['deid_patient_id'].strip() or path.parts[1]}_{path.parts[2]}"  # every patient has a study1
        findings, impression = unwrap(row["section_findings"]), unwrap(row["section_impression"])
        add_image(entries, Entry(study_id, [image], findings, impression, standard_split(row["split"])))
    yield from entries.values()
