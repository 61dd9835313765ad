"""Checks of CheXbert and RadGraph on their real weights, against answers that are known without running them."""

import ast
import re
from collections.abc import Iterator
from importlib.metadata import metadata
from typing import Any

from .registry import load_metric, load_metrics

Check = tuple[bool, str]  # whether it passed, and what was found

# The scores that the radgraph package's README prints for its two example pairs.
RADGRAPH_SCORES = {"radgraph-simple-f1": 0.75, "radgraph-f1": 0.666667, "radgraph-complete-f1": 0.653846}
CHEXBERT_TERMS = {
    "Cardiomegaly": "cardiomegaly",
    "Edema": "pulmonary edema",
    "Consolidation": "consolidation",
    "Pneumonia": "pneumonia",
    "Pneumothorax": "pneumothorax",
    "Pleural Effusion": "pleural effusion",
}


def readme_pairs() -> tuple[list[str], list[str]]:
    """The example's predictions and references, read from the installed package."""
    readme = metadata("radgraph")["Description"]
    lists = {
        name: ast.literal_eval(text) for name, text in re.findall(r"^(hyps|refs) = (\[.*?\])", readme, re.M | re.S)
    }
    return lists["hyps"], lists["refs"]


def check_radgraph(**options: Any) -> Iterator[Check]:
    for metric in load_metrics(RADGRAPH_SCORES, **options):
        found, expected = metric.score(*readme_pairs()), RADGRAPH_SCORES[metric.name]
        yield abs(found - expected) < 1e-5, f"{metric.name} is {found:.6f}; the radgraph package publishes {expected}"


def check_chexbert(**options: Any) -> Iterator[Check]:
    read = load_metric("chexbert-f1", **options).read
    for label, term in CHEXBERT_TERMS.items():
        (stated, _), (denied, _) = read([f"There is {term}.", f"There is no {term}."])
        yield label in stated - denied, f"CheXbert reads {term} as {sorted(stated)}, and no {term} as {sorted(denied)}"
