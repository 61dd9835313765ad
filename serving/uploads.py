"""From one request's files to a study. They are read from the parser's nameless temporary files, and never stored."""

import base64
import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fastapi import UploadFile
from PIL import Image

from cxrmate.data.study import Study
from cxrmate.inference.grouping import uploaded_study
from cxrmate.inference.reading import Loaded, read_study
from cxrmate.inference.reporter import Reporter
from cxrmate.inference.settings import Present, Record, Settings

from .schema import Refusal, StudyForm
from .screening import Screen

PICTURE_SIDE = 2048
PICTURE_QUALITY = 92
WITHOUT_IMAGES = "report"  # the id of a prior that is only a text


class NoImageLeftError(ValueError):
    def __init__(self, refused: list[Refusal]) -> None:
        super().__init__("; ".join(refusal.error for refusal in refused) or "every image was left out")
        self.refused = refused


class _NamedBytes(io.BytesIO):
    def __init__(self, content: bytes, filename: str) -> None:
        super().__init__(content)
        self.filename = filename


def read_uploads(reporter: Reporter, form: StudyForm) -> tuple[Loaded, Record]:
    """The study, and the keys about its files that the request asked for. ValueError names the file and the cause."""
    screen = Screen(reporter, form) if form.skip_refused or form.leave_out or form.pictures else None
    study, sources = _study(form.images, form, screen)
    if screen and not sources:
        raise NoImageLeftError(screen.refused)
    prior, prior_sources = _study(form.prior_images, form, screen)
    loaded = read_study(
        reporter.processor,
        _own_settings(reporter.settings, form),
        replace(study, study_id=form.study_id or study.study_id, indication=form.indication.strip() or None),
        sources,
        prior=replace(prior, findings=form.prior_report.strip()) if prior.images or form.prior_report.strip() else None,
        prior_sources=prior_sources,
    )
    extras: Record = {}
    if loaded.prior_images:
        extras["prior_images"] = prior.images[: len(loaded.prior_images)]
    if screen and form.skip_refused:
        extras["refused"] = screen.refused
    if form.pictures:
        extras["pictures"] = list(map(_picture, sources, loaded.images))
    if form.previews:
        extras["previews"] = [_data_url(image, "png", compress_level=1) for image in loaded.images]
    return loaded, extras


def _study(uploads: Sequence[UploadFile], form: StudyForm, screen: Screen | None) -> tuple[Study[str], list[Any]]:
    """The study of these files, and its images' sources. Those that a screen has read are whole pictures."""
    files = [_NamedBytes(upload.file.read(), upload.filename or f"image {n}") for n, upload in enumerate(uploads, 1)]
    if files and not screen:
        return uploaded_study(files, form.one_study)
    if screen and (accepted := screen.take(files)):
        study, _ = uploaded_study([image.source for image in accepted], one_study=True)
        return study, [image.grey for image in accepted]
    return Study(WITHOUT_IMAGES), []


def _own_settings(shared: Settings, form: StudyForm) -> Settings:
    """The server's, with what a request may set for its study alone."""
    own, present = replace(shared, any_image=shared.any_image or form.any_image), _present(form)
    sensitivity = form.sensitivity or (shared.sensitivity if form.present is None else None)
    return own if present is None and sensitivity is None else replace(own, present=present, sensitivity=sensitivity)


def _present(form: StudyForm) -> Present | None:
    if both := set(form.with_findings) & set(form.without_findings):
        raise ValueError(f"{min(both)!r} is in both with_findings and without_findings")
    states = dict.fromkeys(form.with_findings, True) | dict.fromkeys(form.without_findings, False)
    if form.present is None:
        return states or None
    if states:
        raise ValueError("present lists all the findings, so it takes neither with_findings nor without_findings")
    return [name for name in form.present if name]


def _picture(grey: Image.Image, fitted: Image.Image) -> Record:
    shown = grey.copy()
    shown.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    url = _data_url(shown, "jpeg", quality=PICTURE_QUALITY)
    return {"url": url, "width": grey.width, "height": grey.height, "seen": fitted.info["seen"]}


def _data_url(image: Image.Image, kind: str, **options: Any) -> str:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return f"data:image/{kind};base64," + base64.b64encode(file.getvalue()).decode()
