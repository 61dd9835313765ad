"""Writes the first stage's manifest, of labels without reports: make_labels.py OPENI NIH_MANIFEST OUTPUT"""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from findings import labelled_openi

from cxrmate.data.manifest import read_manifest
from cxrmate.data.study import Study
from cxrmate.files.tables import read_rows

# How often an epoch shows each kind of training study. Half of Open-i's turns are its frontal images alone.
OPENI_TURNS, NIH_ABNORMAL_TURNS = 4, 2


def turns(openi: Path, nih: Path) -> Iterator[Study]:
    views = read_rows(openi / "indiana_projections.csv", ["filename", "projection"])
    frontal = {row["filename"] for _, row in views if row["projection"] == "Frontal"}
    for study in labelled_openi(openi):
        if study.split == "validation":
            yield study
        elif study.split == "train":
            alone = replace(study, images=tuple(p for p in study.images if p.name in frontal)[:1] or study.images)
            yield from [study, alone] * (OPENI_TURNS // 2)
    for study in read_manifest(nih, "train"):
        is_abnormal = any(state for name, state in (study.labels or {}).items() if name != "No Finding")
        yield from [study] * (NIH_ABNORMAL_TURNS if is_abnormal else 1)


if __name__ == "__main__":
    openi, nih, output = map(Path, sys.argv[1:])
    output.parent.mkdir(parents=True, exist_ok=True)
    with output.open("w") as file:
        for number, study in enumerate(turns(openi.resolve(), nih.resolve())):
            row = {"study_id": number, "images": list(map(str, study.images)), "labels": study.labels}
            print(json.dumps(row | {"split": study.split}), file=file)
