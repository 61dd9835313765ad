"""A manifest's `labels`: which findings a study has, which it lacks, and which its source does not tell."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

Labels = Mapping[str, bool]  # a finding that is not among the keys is unknown

# NIH ChestX-ray14's names for the findings that CheXbert calls otherwise.
SYNONYMS = {
    "effusion": "pleural effusion",
    "infiltration": "lung opacity",
    "mass": "lung lesion",
    "nodule": "lung lesion",
    "pleural thickening": "pleural other",
}
STATES = {1: True, -1: True, 0: False}  # -1 is CheXpert's "uncertain", which the metrics count as stated too


def read_labels(value: Any) -> Labels | frozenset[str] | None:
    """A mapping's known states; or the names of a list, or of a text such as "Edema|Effusion". None if it is blank."""
    if isinstance(value, str):
        value = [name for name in re.split(r"[|;,]", value) if name.strip()] or None
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return None
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        return frozenset(name.strip() for name in value)
    if isinstance(value, dict):
        known = {str(name).strip(): state for name, state in value.items() if state is not None and state == state}
        if all(isinstance(state, int | float) and state in STATES for state in known.values()):
            return {name: STATES[state] for name, state in known.items()}
    raise ValueError("`labels` must list the findings that are present, or map each to true, false or null")


def complete_lists(listed: Iterable[frozenset[str]]) -> dict[frozenset[str], Labels]:
    """Each list of one source as labels: a finding that only its other lists name is absent."""
    distinct = set(listed)
    names = sorted(frozenset().union(*distinct))
    return {present: {name: name in present for name in names} for present in distinct}


def label_states(labels: Labels, names: Sequence[str]) -> list[bool | None]:
    """What `labels` says of each of `names`, whatever their letter case, and under NIH's names too."""
    states: dict[str, bool] = {}
    for name, state in labels.items():
        for key in {_key(name), SYNONYMS.get(_key(name), _key(name))}:
            states[key] = states.get(key, False) or state
    return [states.get(_key(name)) for name in names]


@lru_cache(1024)
def _key(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())
