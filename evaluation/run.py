"""From files of predictions and references to the whole result."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from cxrmate.data.study import Study
from cxrmate.decoding.sections import SECTIONS
from cxrmate.metrics.registry import WITHOUT_MODEL, load_metrics

from . import controls
from .bootstrap import LEVEL
from .joining import System, join, name_ids, read_system, text_of
from .submission import write_submission
from .texts import describe
from .verdicts import judge

MIN_RESAMPLES = 100


def evaluate(
    predictions: str | Path,
    references: str | Path,
    metrics: Sequence[str] = WITHOUT_MODEL,
    *,
    compare: str | Path | None = None,
    split: str | None = None,
    allow_mismatch: bool = False,
    export: str | Path | None = None,
    resamples: int = 1000,
    seed: int = 0,
    **options: Any,
) -> dict[str, Any]:
    """Gives what `cxrmate evaluate --json` prints. `options` go to the metrics: `device`, `dtype` and `weights`."""
    if not metrics:
        raise ValueError("no metric was named")
    if resamples < MIN_RESAMPLES or seed < 0:
        raise ValueError(f"resamples must be at least {MIN_RESAMPLES}, and the seed must not be negative")
    if export is not None and allow_mismatch:
        raise ValueError("a submission needs every study, so --export does not go with --allow-mismatch")
    systems = [read_system(path) for path in (predictions, compare) if path is not None]
    studies, notes = join(systems, references, split, allow_mismatch)
    groups = _sections_to_score(systems, studies, notes)
    if export is not None:
        notes += write_submission(systems[0], studies, Path(export), Path(references))
    if not groups and not (export and any(study.withheld for study in studies)):
        raise ValueError(f"{references}: nothing to score. {' '.join(notes)}")
    for system in systems:
        if failed := system.failed & {study.study_id for study in studies}:
            notes.append(
                f"{system.path}: an error stands for {len(failed)} reports, scored as empty: {name_ids(failed)}."
            )

    loaded = load_metrics(metrics, **options) if groups else []
    whole = [metric for metric in loaded if metric.whole_reports]
    if whole and len(groups) == len(SECTIONS):
        groups["both"] = SECTIONS
    # The order depends on the ids and the seed alone, so the order of the files' rows changes no figure.
    studies = sorted(studies, key=lambda study: study.study_id)
    studies = [studies[at] for at in np.random.default_rng(seed).permutation(len(studies))]

    result: dict[str, Any] = {}
    texts = {}
    for name, sections in groups.items():
        chosen = [study for study in studies if text_of(study, sections)]
        section = controls.Section(
            [study.study_id for study in chosen],
            [text_of(study, sections) for study in chosen],
            *(system.texts(chosen, sections) for system in systems),
        )
        with tqdm(desc=name, total=len(chosen), unit="study", delay=2, leave=False, disable=None) as bar:
            used = whole if name == "both" else loaded
            result[name] = controls.score_section(section, used, resamples, seed, bar.update)
        texts[name] = _describe(systems, chosen, sections)

    settings = {
        "cxrmate": version("cxrmate"),
        "resamples": resamples,
        "level": LEVEL,
        "seed": seed,
        "shuffles": f"{controls.MAX_SHUFFLES},{controls.SHUFFLED_PAIRS}",
        "fixed": f"{controls.CANDIDATES}x{controls.JUDGES}",
        "split": split or "any",
        "mismatch": "allowed" if allow_mismatch else "refused",
    }
    signature = ["|".join(f"{key}:{value}" for key, value in settings.items()), *(each.signature for each in loaded)]
    return result | {"texts": texts, "verdicts": judge(result, texts), "notes": notes, "signature": " ".join(signature)}


def _sections_to_score(
    systems: Sequence[System], studies: Sequence[Study], notes: list[str]
) -> dict[str, Sequence[str]]:
    groups: dict[str, Sequence[str]] = {}
    for section in SECTIONS:
        if not any(getattr(study, section) for study in studies):
            notes.append(f"No reference has text under `{section}`, so that section was not scored.")
        elif lacking := [system.path for system in systems if not system.wrote(section)]:
            notes.append(f"{lacking[0]} has no `{section}`, so that section was not scored.")
        else:
            groups[section] = [section]
    return groups


def _describe(systems: Sequence[System], studies: Sequence[Study], sections: Sequence[str]) -> dict[str, Any]:
    def apart(study: Study) -> list[str]:
        return [text_of(study, [section]) for section in sections]

    described: dict[str, Any] = {"studies": len(studies)}
    for role, system in zip(("predictions", "compared"), systems, strict=False):
        cut = None if system.cut is None else sum(study.study_id in system.cut for study in studies) / len(studies)
        described[role] = describe([apart(system.studies[study.study_id]) for study in studies]) | {"cut_share": cut}
    return described | {"references": describe([apart(study) for study in studies]) | {"cut_share": None}}
