"""The real pictures of each kind and split."""

import csv
import json
from pathlib import Path

VALIDATION_EVERY = 5  # the pictures that are not chests come without a split


def chests(data: Path, split: str) -> dict[str, list[Path]]:
    """NIH's PA and AP films and Open-i's frontal and lateral ones. "nih_sick" is the AP films with white lungs."""
    found: dict[str, list[Path]] = {kind: [] for kind in ("nih_pa", "nih_ap", "nih_sick", "frontal", "lateral")}
    for row in _rows(data / "nih/labels.csv"):
        if row["split"] == split:
            white = {"Edema", "Consolidation", "Effusion", "Pneumonia"} & set(row["labels"].split("|"))
            kind = "nih_pa" if row["view"] == "PA" else "nih_sick" if white else "nih_ap"
            found[kind].append(data / "nih" / row["image"])
    views = {row["filename"]: row["projection"].lower() for row in _rows(data / "openi/indiana_projections.csv")}
    for study in map(json.loads, (data / "openi/studies.jsonl").read_text().splitlines()):
        if study["split"] == split:
            for image in study["images"]:
                found[views[Path(image).name]].append(data / "openi" / image)
    return found


def others(data: Path, split: str) -> dict[str, list[Path]]:
    """One folder of not_chest/ is one kind."""
    return {
        folder.name: [
            path
            for index, path in enumerate(sorted(folder.iterdir()))
            if (index % VALIDATION_EVERY == 0) == (split == "validation")
        ]
        for folder in sorted((data / "not_chest").iterdir())
    }


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))
