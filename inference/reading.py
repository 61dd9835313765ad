"""From a study's files to what the model is given. Many threads may read at once."""

import math
from collections.abc import Generator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from weakref import WeakSet

from PIL import Image

from cxrmate.data.study import Study
from cxrmate.image_reading_cxrmate import require_one_patient
from cxrmate.imaging.picture_check import Verdict
from cxrmate.imaging.readers import default_workers, gatherer, map_ahead, readers, study_readers
from cxrmate.imaging.sources import name_of
from cxrmate.imaging.studies import Picture, check_studies, judge, read_pictures

from .context import context_digest
from .grouping import Plan
from .settings import Record, Settings, images_digest

# How much is read at once. Readers idle while the last files of a turn are read and checked.
LEAST_BATCHES, STUDIES_A_READER = 2, 2


@dataclass(frozen=True)
class Loaded:
    """A study with its images as the model sees them, or with the reason why it has none."""

    study: Study[str]
    settings: Settings  # the reporter's, with any findings, sensitivity or any_image of this study's own
    images: Sequence[Image.Image] = ()
    prior_images: Sequence[Image.Image] = ()
    prior_report: str | None = None
    notes: Record = field(default_factory=dict)  # for its record: its views, warnings and prior
    error: str | None = None
    digest: str | None = None


class _Unchecked(NamedTuple):
    loaded: Loaded  # without its images
    pictures: Sequence[Picture] = ()


def read_study(
    processor: Any,
    settings: Settings,
    study: Study[str],
    sources: Sequence[Any],
    prior: Study[str] | None = None,
    prior_sources: Sequence[Any] = (),
) -> Loaded:
    """The study with its images from paths, open files or bytes. ValueError names the file and the cause.

    The context is the study's `indication`, and the report of `prior` with its images from `prior_sources`. What the
    model does not read, or must cut, becomes a warning.
    """
    settings.check_findings(processor.finding_labels)
    [loaded] = _checked([_read(processor, settings, study, sources, prior, prior_sources)])
    if loaded.error:
        raise ValueError(loaded.error)
    return loaded


def read_batches(
    processor: Any, settings: Settings, plan: Plan, batches: Sequence[Sequence[int]], workers: int | None, ahead: bool
) -> Generator[list[Loaded], None, None]:
    """The studies at each batch's places in the plan. Only with `ahead` is any read while the caller has a batch."""
    workers = workers or default_workers()
    pool = (readers if sum(map(len, batches)) >= workers else study_readers)(workers)
    started = WeakSet[Future[_Unchecked]]()

    def start(batch: Sequence[int]) -> list[Future[_Unchecked]]:
        studies = (plan.studies[place] for place in batch)
        reads = [pool.submit(_read_listed, processor, settings, s, plan.priors.get(s.study_id)) for s in studies]
        started.update(reads)
        return reads

    def gather(reads: list[Future[_Unchecked]]) -> list[Loaded]:
        return _checked([read.result() for read in reads])

    at_once = max(LEAST_BATCHES, math.ceil(STUDIES_A_READER * workers / max(map(len, batches), default=1)))
    try:
        if ahead:
            yield from map_ahead(gather, map(start, batches), gatherer(), at_once)
        else:
            for first in range(0, len(batches), at_once):
                yield from list(gatherer().map(gather, map(start, batches[first : first + at_once])))
    finally:
        for read in list(started):
            read.cancel()


def _read_listed(processor: Any, settings: Settings, study: Study[str], prior: Study[str] | None) -> _Unchecked:
    """From their own paths, and with the digests that let a file be resumed. It raises nothing."""
    try:
        loaded, pictures = _read(processor, settings, study, study.images, prior, prior.images if prior else ())
    except ValueError as error:
        return _Unchecked(Loaded(study, settings, error=str(error)))
    digests = {"context_digest": digest} if (digest := context_digest(study, prior)) else {}
    return _Unchecked(replace(loaded, notes=loaded.notes | digests, digest=images_digest(study.images)), pictures)


def _read(
    processor: Any,
    settings: Settings,
    study: Study[str],
    sources: Sequence[Any],
    prior: Study[str] | None,
    prior_sources: Sequence[Any],
) -> _Unchecked:
    if not sources:
        raise ValueError("the study has no image")
    if len(sources) > (limit := processor.max_images):
        raise ValueError(
            f"{name_of(sources[0])}: a study of {len(sources)} images is over this model's limit of {limit} images"
        )
    prompt = processor.prompt_start(len(sources), study.indication, len(prior_sources), prior and prior.report)
    prior_sources = prior_sources[: prompt.prior_images]
    require_one_patient([*sources, *prior_sources])
    pictures = read_pictures(sources, prior_sources, processor.image_processor)
    if "indication" not in processor.context:
        study = replace(study, indication=None)
    loaded = Loaded(study, settings, notes={"warnings": prompt.notices})
    if prior is not None and "prior" in processor.context:
        loaded = replace(loaded, prior_report=prior.report, notes=loaded.notes | {"prior": prior.study_id})
    return _Unchecked(loaded, pictures)


def _checked(batch: Sequence[_Unchecked]) -> list[Loaded]:
    return list(map(_judged, batch, check_studies([study.pictures for study in batch])))


def _judged(unchecked: _Unchecked, verdicts: Sequence[Verdict]) -> Loaded:
    loaded, pictures = unchecked
    if loaded.error:
        return loaded
    try:
        checked = judge(pictures, verdicts, loaded.settings.any_image)
    except ValueError as error:
        return Loaded(loaded.study, loaded.settings, error=str(error))
    notes = checked.notes | loaded.notes | {"warnings": [*checked.notes["warnings"], *loaded.notes["warnings"]]}
    return replace(loaded, images=checked.images, prior_images=checked.prior_images, notes=notes)
