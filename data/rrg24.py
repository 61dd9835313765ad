"""The RRG24 shared task's sets, from the Hub or from a local copy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets

from cxrmate.decoding.sections import SECTIONS

from .entries import Entry, standard_split
from .manifest import PLACEHOLDER
from .study import Study

COLUMNS = ("images", *SECTIONS)


def read_rrg24(source: str | Path) -> Iterator[Entry]:
    """The sets have no study ids, so a study is named by its split and row. Images keep their stored bytes."""
    for split, rows in _splits(source).items():
        if missing := [name for name in COLUMNS if name not in rows.column_names]:
            raise ValueError(f"{source}: the split {split} has no column {', '.join(missing)}")
        rows = rows.select_columns([name for name in (*COLUMNS, "source") if name in rows.column_names])
        # Arrow's own values, since `datasets` would decode each image.
        tables = rows.with_format("arrow").iter(batch_size=16)
        for number, row in enumerate(row for table in tables for row in table.to_pylist()):
            texts = {name: (row[name] or "").strip() for name in SECTIONS}
            withheld = tuple(name for name in SECTIONS if texts[name] == PLACEHOLDER)
            study = Study(
                study_id=f"{split}-{number}",
                findings=None if "findings" in withheld else texts["findings"],
                impression=None if "impression" in withheld else texts["impression"],
                split=standard_split(split),
                extra={"source": row["source"]} if row.get("source") else None,
                withheld=withheld,
            )
            images = tuple(_image(image, Path(source)) for image in row["images"] or [])
            yield Entry(study, embedded=images, submitted=bool(withheld) or str(study.split).startswith("test"))


def _splits(source: str | Path) -> Any:
    if (Path(source) / "dataset_dict.json").is_file():
        return datasets.load_from_disk(str(source))
    if (Path(source) / "state.json").is_file():
        rows = datasets.load_from_disk(str(source))
        return {str(rows.split or "train"): rows}
    try:
        return datasets.load_dataset(str(source))
    except (OSError, ValueError, datasets.exceptions.DatasetsError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(f"{source}: not a copy of the set, nor one that the Hub gives you ({cause})") from None


def _image(image: Any, source: Path) -> Path | bytes:
    return source / image if isinstance(image, str) else image["bytes"] or source / (image["path"] or "")
