"""Writing the tables of a prepared data set."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import datasets

from .prepared import PREPARED_MANIFEST
from .study import Study

TEXT = datasets.Value("string")
ALWAYS = {"study_id": TEXT, "images": datasets.List(TEXT), "findings": TEXT, "impression": TEXT, "split": TEXT}
OPTIONAL_TEXT = ("patient", "indication", "prior")

Row = dict[str, Any]


def save_studies(studies: Sequence[Study], folder: Path) -> dict[str, int]:
    """As a manifest, and for `datasets.load_from_disk`. Gives the size of each split."""
    rows = [_row(study) for study in studies]
    write_lines(folder / PREPARED_MANIFEST, rows)
    features: dict[str, Any] = ALWAYS | {name: TEXT for name in OPTIONAL_TEXT if any(name in row for row in rows)}
    label_names = sorted({name for study in studies for name in study.labels or ()})
    if label_names:
        features["labels"] = dict.fromkeys(label_names, datasets.Value("bool"))
    splits = _by_split(rows)
    tables = {
        split: datasets.Dataset.from_dict(
            {name: [row.get(name) for row in members] for name in features}, datasets.Features(features)
        )
        for split, members in splits.items()
    }
    datasets.DatasetDict(tables).save_to_disk(folder)
    return {split: len(members) for split, members in splits.items()}


def write_lines(path: Path, rows: Iterable[Row]) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def _row(study: Study) -> Row:
    row = {name: getattr(study, name) for name in ALWAYS} | {"images": [path.as_posix() for path in study.images]}
    row |= {name: value for name in (*OPTIONAL_TEXT, "labels", "withheld") if (value := getattr(study, name))}
    return row | dict(study.extra or {})


def _by_split(rows: list[Row]) -> dict[str, list[Row]]:
    """By names that are safe as folders. The column `split` keeps the text as it is."""
    groups: dict[str | None, list[Row]] = {}
    for row in rows:
        groups.setdefault(row["split"], []).append(row)
    named: dict[str, list[Row]] = {}
    for split, members in groups.items():
        name = re.sub(r"\W", "_", split)[:60] if split else "train" if len(groups) == 1 else "unassigned"
        while name in named:
            name += "_"
        named[name] = members
    return named
