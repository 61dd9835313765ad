"""A user's own manifest, as a source for `prepare`."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from .entries import Entry
from .manifest import read_manifest, warn_of_blank_splits
from .priors import prior_studies
from .sections import split_sections
from .study import Study

TIME_COLUMNS = ("study_date", "studydate", "date", "visit")
logger = logging.getLogger(__name__)


def read_own_studies(path: Path) -> Iterator[Entry]:
    """A column `report` gives the sections that a study lacks. Dates or visits give priors, if none is named."""
    studies = read_manifest(path, need_images=False)
    warn_of_blank_splits(studies, path)
    try:
        priors = {prior.study_id for prior in prior_studies(studies).values()}
        studies = [_with_sections(study) for study in studies]
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    times = {} if priors else _times(studies, path)
    for study in studies:
        time = times.get(study.study_id)
        yield Entry(study, time=time, submitted=bool(study.withheld), is_a_prior=study.study_id in priors)


def _with_sections(study: Study) -> Study:
    """The whole report is not kept, since its header and footer can name the patient."""
    if "report" not in (study.extra or {}):
        return study
    extra = dict(study.extra or {})
    report = extra.pop("report")
    texts = {text.strip() for text in (report if isinstance(report, list) else [report]) if isinstance(text, str)}
    if len(texts - {""}) > 1:
        raise ValueError(f"`report` differs between the rows of study {study.study_id!r}")
    sections = split_sections(max(texts, default=""))
    study = replace(study, indication=study.indication or sections.indication or None, extra=extra or None)
    if study.report or study.withheld:
        return study
    return replace(study, findings=sections.findings, impression=sections.impression)


def _times(studies: list[Study], path: Path) -> dict[str, Any]:
    """By the first of TIME_COLUMNS that the manifest has. One unclear value, such as 01/02/2024, rules them all out."""
    for column in TIME_COLUMNS:
        values = {study.study_id: (study.extra or {}).get(column) for study in studies if study.patient}
        if given := {name: value for name, value in values.items() if value not in (None, "") and value == value}:
            try:
                return {name: _time(value, column) for name, value in given.items()}
            except (ValueError, TypeError):
                form = "a number" if column == "visit" else "a date such as 2024-02-01 or 2024-02-01 13:30"
                logger.warning("%s: no priors were filled in, since `%s` is not always %s", path, column, form)
    return {}


def _time(value: Any, column: str) -> float | datetime:
    if isinstance(value, list):  # each image has its own
        return min(_time(each, column) for each in value)
    if column == "visit":
        return float(value)
    time = datetime.fromisoformat(str(value).strip().removesuffix(".0"))
    return time.replace(tzinfo=None)  # one patient's studies are in one place's time
