"""NIH ChestX-ray14: labels and no reports. Each image is a study."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cxrmate.files.tables import read_rows

from .entries import Entry, filled_cells, find_file, inside, latest_file, number
from .study import Study

FINDINGS = (
    *("Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Effusion", "Emphysema", "Fibrosis", "Hernia"),
    *("Infiltration", "Mass", "Nodule", "Pleural_Thickening", "Pneumonia", "Pneumothorax", "No Finding"),
)
BOX_COLUMNS = {"x": "bbox_[x", "y": "y", "width": "w", "height": "h]"}  # the header reads `Bbox [x,y,w,h]`
SIDE = 1024  # of the published images, in whose pixels the boxes are given


def read_nih(source: Path, images: Path | None = None) -> Iterator[Entry]:
    """`source` is Data_Entry_2017.csv or its folder. `images` is the images' folder, if they lie elsewhere."""
    table = source if source.is_file() else find_file(source, "Data_Entry_2017*.csv")
    root = table.parent
    folders = [images] if images else sorted(root.glob("images*"))
    files = {path.name: path for folder in folders for path in folder.rglob("*.png")}
    if not files:
        raise ValueError(f"{images or root}: no PNG files under images*/; unpack them, or give --images")
    held_out, boxes = _test_images(root), _boxes(root)
    for line, row in read_rows(table, ["image_index", "finding_labels", "patient_id"]):
        name = inside(row["image_index"])
        present = [label.strip() for label in row["finding_labels"].split("|") if label.strip()]
        extra = filled_cells(row, view="view_position", age="patient_age", sex="patient_gender")
        if name.name in boxes:
            extra["boxes"] = boxes[name.name]
        study = Study(
            study_id=name.stem,
            images=(files.get(name.name) or folders[0] / name,),
            split=None if held_out is None else "test" if name.name in held_out else "train",
            patient=row["patient_id"].strip() or None,
            labels={label: label in present for label in (*FINDINGS, *present)} if present else None,
            extra=extra or None,
        )
        yield Entry(study, None if present else "it has no labels", number(row, "follow_up_#", table, line))


def _test_images(root: Path) -> set[str] | None:
    listing = root / "test_list.txt"
    return set(listing.read_text("utf-8-sig").split()) if listing.is_file() else None


def _boxes(root: Path) -> dict[str, list[dict[str, Any]]]:
    """The radiologists' boxes by image, as shares of it."""
    boxes: dict[str, list[dict[str, Any]]] = {}
    if table := latest_file(root, "BBox_List_2017*.csv"):
        for line, row in read_rows(table, ["image_index", "finding_label", *BOX_COLUMNS.values()]):
            label = row["finding_label"].strip().replace("Infiltrate", "Infiltration")
            box = {name: (number(row, column, table, line) or 0) / SIDE for name, column in BOX_COLUMNS.items()}
            boxes.setdefault(row["image_index"].strip(), []).append({"label": label, **box})
    return boxes
