"""A study's prior: the same patient's study before it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import Any

from .study import Study

HELD_OUT = ("validation", "validate", "valid", "val", "dev", "test")


def prior_studies(studies: Sequence[Study]) -> dict[str, Study]:
    """The prior of each study that names one, by the later study's id. `studies` are a whole manifest's.

    ValueError if a prior is not among them, is another patient's, or cannot be earlier.
    """
    by_id = {study.study_id: study for study in studies}
    priors = {}
    for study in studies:
        if not study.prior:
            continue
        prior = by_id.get(study.prior)
        if prior is None:
            raise ValueError(f"study {study.study_id!r}: its prior {study.prior!r} is not in the manifest")
        if study.patient and prior.patient and study.patient != prior.patient:
            raise ValueError(f"study {study.study_id!r}: its prior {study.prior!r} is another patient's")
        priors[study.study_id] = prior
    _refuse_circles(priors)
    return priors


def _refuse_circles(priors: dict[str, Study]) -> None:
    reached_from: dict[str, str] = {}
    for start in priors:
        study_id = start
        while study_id in priors and study_id not in reached_from:
            reached_from[study_id] = start
            study_id = priors[study_id].study_id
            if reached_from.get(study_id) == start:
                raise ValueError(f"study {study_id!r}: its priors lead back to it, but a prior must be earlier")


def leaks(study: Study, prior: Study) -> bool:
    """Whether training on `study` would show the model a held-out study's images and report."""
    return study.split == "train" and prior.split in HELD_OUT


def previous_visits(visits: Iterable[tuple[Study, Any]]) -> dict[str, str]:
    """Takes studies with their times or visit numbers. Gives the id of the patient's study just before each.

    Two studies of the same time are not each other's prior. A study without a patient or a time has none, and is none.
    """
    by_patient = defaultdict(list)
    for study, time in visits:
        if study.patient and time is not None:
            by_patient[study.patient].append((time, study.study_id))
    previous: dict[str, str] = {}
    for timed in by_patient.values():
        moments = [[study_id for _, study_id in same] for _, same in groupby(sorted(timed), key=lambda pair: pair[0])]
        for earlier, later in pairwise(moments):
            previous |= dict.fromkeys(later, earlier[-1])
    return previous
