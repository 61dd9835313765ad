"""Sorting the studies by a column of the references, such as the site."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cxrmate.data.study import Study

BLANK = "(blank)"
OWN_COLUMNS = "split", "patient"


def group_names(studies: Sequence[Study], column: str, path: str | Path) -> list[str]:
    """Each study's group. A study with several values, such as two views, is in the group of that combination."""
    key = re.sub(r"[\s-]+", "_", column.strip().lower())
    rows = [dict(study.extra or {}) | {name: getattr(study, name) for name in OWN_COLUMNS} for study in studies]
    names = [_name(row.get(key)) for row in rows]
    if set(names) == {BLANK}:
        known = ", ".join(sorted({name for row in rows for name, value in row.items() if _name(value) != BLANK}))
        raise ValueError(f"{path}: no study has a value under {column!r}; to group by, it has: {known or 'nothing'}")
    return names if key == "patient" else _one_spelling(names)


def _one_spelling(names: list[str]) -> list[str]:
    """Values that differ only in case, width, spacing or a final stop take their commonest spelling."""
    counts = Counter(names)
    keys = {name: " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".") for name in counts}
    spellings: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        spellings.setdefault(keys[name], name)
    return [spellings[keys[name]] for name in names]


def _name(value: Any) -> str:
    if isinstance(value, list):
        return "+".join(sorted(set(map(_name, value)))) or BLANK
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return BLANK
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return (value.strip() if isinstance(value, str) else json.dumps(value)) or BLANK
