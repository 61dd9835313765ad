"""The folder that `cxrmate prepare` makes.

cxrmate-dataset.json    the format version, and counts
studies.jsonl           a manifest, which is what cxrmate reads
dataset_dict.json, ...  the same studies for `datasets.load_from_disk`, a folder for each split
study-images/
left-out.jsonl          each study that was left out, and why
not-chest.jsonl         each image that was kept, but does not look like an upright chest X-ray
"""

import json
from pathlib import Path
from typing import Any

PREPARED_FILE, PREPARED_MANIFEST = "cxrmate-dataset.json", "studies.jsonl"
IMAGES, LEFT_OUT, NOT_CHEST = "study-images", "left-out.jsonl", "not-chest.jsonl"
PREPARED_VERSION = 2
NO_REPORT = "it has neither findings nor an impression"  # a reason in LEFT_OUT


def is_prepared(folder: Path) -> bool:
    return (folder / PREPARED_FILE).is_file()


def read_summary(folder: Path) -> dict[str, Any]:
    """ValueError unless the folder is a prepared data set that this release can read."""
    if not is_prepared(folder):
        raise ValueError(f"{folder}: neither a manifest nor a data set made by `cxrmate prepare` (no {PREPARED_FILE})")
    try:
        summary = json.loads((folder / PREPARED_FILE).read_bytes())
        version = summary["format_version"] = int(summary["format_version"])
    except (ValueError, KeyError, TypeError):
        raise ValueError(f"{folder / PREPARED_FILE}: damaged; it gives no format_version") from None
    if version > PREPARED_VERSION:
        raise ValueError(f"{folder}: prepared in format {version} by a later cxrmate; upgrade cxrmate to read it")
    return summary
