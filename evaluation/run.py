"""From files of predictions and references to the whole result."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cxrmate.files.folders import replacing
from cxrmate.metrics.base import Metric
from cxrmate.metrics.labeller import rules_digest
from cxrmate.metrics.registry import WITHOUT_MODEL, load_metrics

from . import controls, page
from . import per_study as csv_file
from .bootstrap import LEVEL
from .cases import cases
from .corpus import Corpus
from .groups import group_names
from .joining import join, name_ids, read_system
from .scoring import Scoring
from .submission import write_submission
from .verdicts import judge

MIN_RESAMPLES = 100


def evaluate(
    predictions: str | Path,
    references: str | Path,
    metrics: Sequence[str] | None = None,
    *,
    compare: str | Path | None = None,
    split: str | None = None,
    by: str | None = None,
    use_labels: bool = False,
    allow_mismatch: bool = False,
    per_study: str | Path | None = None,
    html: str | Path | None = None,
    export: str | Path | None = None,
    resamples: int = 1000,
    seed: int = 0,
    **options: Any,
) -> dict[str, Any]:
    """Gives what `cxrmate evaluate --json` prints. `options` go to the metrics: `device`, `dtype` and `weights`.

    The default metrics are those that need no model, and chrF too for references that are not in English.
    """
    if metrics is not None and not metrics:
        raise ValueError("no metric was named")
    if resamples < MIN_RESAMPLES or seed < 0:
        raise ValueError(f"resamples must be at least {MIN_RESAMPLES}, and the seed must not be negative")
    if export is not None and allow_mismatch:
        raise ValueError("a submission needs every study, so --export does not go with --allow-mismatch")
    _check_outputs(per_study, html)

    systems = [read_system(path) for path in (predictions, compare) if path is not None]
    studies, notes = join(systems, references, split, allow_mismatch)
    corpus = Corpus(studies, systems, use_labels, seed)
    if use_labels and not corpus.labelled:
        raise ValueError(f"{references}: no study has `labels`")
    groups = group_names(corpus.studies, by, references) if by else None
    notes += corpus.notes if corpus.sections or not corpus.labelled else []
    if export is not None:
        notes += write_submission(systems[0], studies, Path(export), Path(references))
    scorable = corpus.sections or corpus.labelled or (systems[0].probabilities and corpus.places_with_findings())
    if not scorable and not (export and any(study.withheld for study in studies)):
        raise ValueError(f"{references}: nothing to score. {' '.join(notes)}")

    defaults = WITHOUT_MODEL if corpus.english_references else ("chrf", *WITHOUT_MODEL)
    loaded = load_metrics(metrics or defaults, **options) if scorable else []
    scoring = Scoring(corpus, loaded)
    result = scoring.figures(resamples, seed)
    if groups:
        result |= {"by": by, "groups": scoring.groups(groups, resamples, seed)}
    settings = {
        "split": split or "any",
        "mismatch": "allowed" if allow_mismatch else "refused",
        "truth": "labels" if use_labels else "reports",
    }
    result |= {
        "verdicts": judge(result, [str(system.path) for system in systems]),
        "notes": notes + _notes_on(scoring),
        "signature": _signature(loaded, resamples, seed, settings),
    }

    each_study = cases(scoring, groups) if per_study or html else []
    if per_study:
        with replacing(Path(per_study)) as draft:
            csv_file.write_per_study(draft, each_study, scoring, by)
    if html:
        with replacing(Path(html)) as draft:
            result["notes"] += page.write_page(draft, result, each_study, corpus, Path(references))
    return result


def _check_outputs(per_study: str | Path | None, html: str | Path | None) -> None:
    """Before the work begins. An earlier output of the same kind is replaced, and nothing else is."""
    if per_study and html and Path(per_study).resolve() == Path(html).resolve():
        raise ValueError(f"{html}: --per-study and --html need a file each")
    for name, start in ((per_study, csv_file.START), (html, page.START)):
        if name and not Path(name).parent.is_dir():
            raise FileNotFoundError(f"{name}: there is no folder {Path(name).parent}")
        if name and Path(name).exists():
            if not Path(name).is_file():
                raise ValueError(f"{name}: not a regular file; give the name of the file to write")
            with Path(name).open(encoding="utf-8-sig", errors="replace") as file:
                if file.read(len(start)) not in (start, ""):
                    raise FileExistsError(f"{name} exists and holds something else; remove it or choose another name")


def _notes_on(scoring: Scoring) -> list[str]:
    corpus, notes = scoring.corpus, []
    for system in corpus.systems:
        if failed := system.failed.intersection(corpus.given_order):
            notes.append(
                f"{system.path}: an error stands for {len(failed)} reports, scored as empty: {name_ids(failed)}."
            )
        lacking = set(corpus.given_order) - system.probabilities.keys()
        if system.probabilities and lacking:
            notes.append(f"{system.path}: {len(lacking)} records have no probabilities, and are left out of AUROC.")
    if corpus.labelled:
        notes.append(f"The references' `labels` stand in for the reports of {len(corpus.labelled)} studies.")
    scored = {name for section in scoring.sections.values() for name in section.tables}
    reasons = {name: reason for section in scoring.unscored.values() for name, reason in section.items()}
    notes += [f"No score: {reason}." for reason in reasons.values()]
    if corpus.labelled and (rest := [name for name in scoring.names if name not in scored and name not in reasons]):
        notes.append(f"No score: {', '.join(rest)} cannot be measured against labels.")
    if corpus.foreign or not (corpus.english_references or corpus.labelled):
        notes.append("Precision, recall and F1 are not given for each finding: the labeller reads English only.")
    return notes


def _signature(metrics: Sequence[Metric], resamples: int, seed: int, more: dict[str, str]) -> str:
    settings = {
        "cxrmate": version("cxrmate"),
        "resamples": resamples,
        "level": LEVEL,
        "seed": seed,
        "shuffles": f"{controls.FULL.shuffles},{controls.SHUFFLED_PAIRS}",
        "fixed": f"{controls.FULL.candidates}x{controls.FULL.judges}",
        "rules": rules_digest(),
    }
    own = "|".join(f"{key}:{value}" for key, value in (settings | more).items())
    return " ".join([own, *(metric.signature for metric in metrics)])
