"""Gives a plan's studies the context that the model reads: from their manifests, or from the caller."""

import hashlib
import json
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cxrmate.data.manifest import read_manifest
from cxrmate.data.priors import prior_studies
from cxrmate.data.study import Study
from cxrmate.decoding.sections import UNREAD_CONTEXT

from .grouping import Plan, find_studies
from .settings import images_digest

PRIOR_WITHOUT_IMAGES = "prior report"  # its id
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Context:
    """One study's, given beside its files."""

    indication: str | None = None
    prior_images: Sequence[str | Path] | str | Path | None = None
    prior_report: str | None = None


def with_context(plan: Plan, reads: Collection[str], given: Context | None = None) -> Plan:
    """`reads` is the model's `context`. Of a manifest's reports, only those of the priors are kept."""
    given = given or Context()
    indications: dict[str, str | None] = {}
    priors: dict[str, Study[str]] = {}
    for table, offered in plan.offered.items():
        if offered & set(reads):
            studies = read_manifest(table, need_images=False)
            indications |= {study.study_id: study.indication for study in studies if study.indication}
            priors |= _priors(studies, table) if "prior" in reads else {}

    offered = set().union(*plan.offered.values())
    if given != Context() and len(plan.studies) > 1:
        raise ValueError(
            f"an indication or a prior is one study's, and the input has {len(plan.studies)}; "
            "list them in a manifest, or join one study's images with --one-study"
        )
    if given.indication:
        offered.add("indication")
        indications[plan.studies[0].study_id] = given.indication
    if given.prior_images or given.prior_report:
        offered.add("prior")
        priors[plan.studies[0].study_id] = _given_prior(given)
    for name in sorted(offered - set(reads)):
        logger.warning("%s, so it is left out", UNREAD_CONTEXT[name])

    indications = indications if "indication" in reads else {}
    priors = {s.study_id: priors[s.study_id] for s in plan.studies if s.study_id in priors and "prior" in reads}
    if not (indications or priors):
        return plan
    chosen = [replace(study, indication=indications.get(study.study_id)) for study in plan.studies]
    return replace(plan, studies=chosen, priors=priors)


def context_digest(study: Study[str], prior: Study[str] | None) -> str | None:
    """None for a study without context. Stored records are checked against it, so it must never change."""
    if not (study.indication or prior):
        return None
    earlier = [prior.study_id, prior.report, images_digest(prior.images)] if prior else None
    return hashlib.sha256(json.dumps([study.indication, earlier]).encode()).hexdigest()[:16]


def _priors(studies: list[Study], table: Path) -> dict[str, Study[str]]:
    try:
        priors = prior_studies(studies)
    except ValueError as error:
        raise ValueError(f"{table}: {error}") from None
    return {
        study_id: Study(prior.study_id, tuple(map(str, prior.images)), prior.findings, prior.impression)
        for study_id, prior in priors.items()
        if prior.images or prior.report
    }


def _given_prior(given: Context) -> Study[str]:
    if not given.prior_images:
        return Study(PRIOR_WITHOUT_IMAGES, findings=given.prior_report)
    [prior] = find_studies(given.prior_images, group="all").studies
    return replace(prior, findings=given.prior_report)
