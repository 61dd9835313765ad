"""A study's images, made ready for the model and put to the picture check.

Each is decoded once for both. Reading and checking are apart, so that many studies can be checked at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from PIL import Image

from cxrmate.image_reading_cxrmate import read_image
from cxrmate.imaging.archives import Member
from cxrmate.imaging.arguments import as_picture
from cxrmate.imaging.check_network import thumbnail
from cxrmate.imaging.picture_check import Verdict, check_thumbnails
from cxrmate.imaging.readers import read_all
from cxrmate.imaging.sources import name_of

NO_FRONTAL = "the study has no frontal view"
OF_THE_PRIOR = "the prior study: "


@dataclass(frozen=True, slots=True)
class Picture:
    name: str  # as messages give it
    is_prior: bool
    thumbnail: np.ndarray
    fitted: Image.Image  # as the model sees it


@dataclass(frozen=True, slots=True)
class CheckedStudy:
    images: list[Image.Image]
    prior_images: list[Image.Image]
    notes: dict[str, list[str]]  # `views` and `warnings`, for the study's record


def read_checked(
    sources: Sequence[Any],
    image_processor: Any,
    any_image: bool = False,
    weights: bytes | None = None,
    prior_sources: Sequence[Any] = (),
) -> CheckedStudy:
    pictures = read_pictures(sources, prior_sources, image_processor)
    return judge(pictures, next(check_studies([pictures], weights)), any_image)


def read_pictures(sources: Sequence[Any], prior_sources: Sequence[Any], image_processor: Any) -> list[Picture]:
    """ValueError names the first that cannot be read, and the cause."""
    in_one_archive = any(isinstance(source, Member) for source in (*sources, *prior_sources))  # it serves one thread
    each = map if in_one_archive else read_all
    pictures = list(each(lambda source: _read(source, False, image_processor), sources))
    try:
        return pictures + list(each(lambda source: _read(source, True, image_processor), prior_sources))
    except ValueError as error:
        raise ValueError(f"{OF_THE_PRIOR}{error}") from None


def _read(source: Any, is_prior: bool, image_processor: Any) -> Picture:
    grey, name = read_image(as_picture(source)), name_of(source)
    if grey is not source:
        vars(grey)["filename"] = name  # for the processor's own errors
    return Picture(OF_THE_PRIOR * is_prior + name, is_prior, thumbnail(grey), image_processor.fit(grey))


def check_studies(studies: Sequence[Sequence[Picture]], weights: bytes | None = None) -> Iterator[list[Verdict]]:
    """Each study's verdicts, for `judge`."""
    verdicts = iter(check_thumbnails([picture.thumbnail for study in studies for picture in study], weights))
    return (list(islice(verdicts, len(study))) for study in studies)


def judge(pictures: Sequence[Picture], verdicts: Sequence[Verdict], any_image: bool) -> CheckedStudy:
    """ValueError names the first that is no upright chest X-ray, and the cause. With `any_image` that is a warning."""
    pairs = list(zip(pictures, verdicts, strict=True))
    warnings = [f"{picture.name}: {verdict.fault}" for picture, verdict in pairs if verdict.fault]
    if warnings and not any_image:
        raise ValueError(f"{warnings[0]} (--any-image or any_image overrides this)")
    views = ["other" if verdict.fault else verdict.kind for picture, verdict in pairs if not picture.is_prior]
    if "frontal" not in views:
        warnings.append(NO_FRONTAL)
    images = [picture.fitted for picture in pictures]
    return CheckedStudy(images[: len(views)], images[len(views) :], {"views": views, "warnings": warnings})
