"""The RRG24 shared task's sets, from the Hub or from a local copy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets

from .entries import Entry, standard_split

WITHHELD = "to_generate"


def read_rrg24(source: str | Path) -> Iterator[Entry]:
    """The sets have no study ids, so a study is named by its split and row. Images keep their stored bytes."""
    for split, rows in _splits(source).items():
        if missing := [name for name in ("images", "findings", "impression") if name not in rows.column_names]:
            raise ValueError(f"{source}: the split {split} has no column {', '.join(missing)}")
        rows = rows.select_columns(["images", "findings", "impression"])
        # Arrow's own values, since `datasets` would decode each image.
        tables = rows.with_format("arrow").iter(batch_size=16)
        for number, row in enumerate(row for table in tables for row in table.to_pylist()):
            images = [_image(image, Path(source)) for image in row["images"] or []]
            findings, impression = (_section(row[name]) for name in ("findings", "impression"))
            yield Entry(f"{split}-{number}", images, findings, impression, standard_split(split))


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


def _section(text: str | None) -> str | None:
    text = (text or "").strip()
    return None if text == WITHHELD else text
