"""Sorting the studies by a column of the references, such as the site."""

import json
import re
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
    return names


def _name(value: Any) -> str:
    if isinstance(value, list):
        return "+".join(sorted(set(map(_name, value)))) or BLANK
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return BLANK
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return (value.strip() if isinstance(value, str) else json.dumps(value)) or BLANK
