"""A request's images taken one at a time, so that a bad one costs only itself."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from PIL import Image

from cxrmate.image_reading_cxrmate import read_image, require_one_patient, require_one_study
from cxrmate.imaging.picture_check import check_picture
from cxrmate.imaging.sources import name_of
from cxrmate.inference.grouping import uploaded_study
from cxrmate.inference.reporter import Reporter

from .schema import Refusal, StudyForm

MAX_SCREENED = 32  # images; each is held at its full size


@dataclass(frozen=True)
class Accepted:
    source: Any
    grey: Image.Image  # the whole picture, under the source's name


class RefusedError(ValueError):
    """`override` is the field with which the image would have been taken."""

    def __init__(self, message: str, override: str | None = None) -> None:
        super().__init__(message)
        self.override = override


class Screen:
    """Without the form's `skip_refused`, the first refusal is raised."""

    def __init__(self, reporter: Reporter, form: StudyForm) -> None:
        self.form, self.processor = form, reporter.processor
        self.any_image = form.any_image or reporter.settings.any_image
        self.accepted: list[Accepted] = []
        self.refused: list[Refusal] = []

    def take(self, files: Sequence[Any]) -> list[Accepted]:
        """The images of one study that agree with all those taken before them. A zip stands for its images."""
        sources = []
        for file in files:
            with self._refusing(file):
                sources += uploaded_study([file], one_study=True)[1]
        sources = [source for source in sources if name_of(source) not in self.form.leave_out]
        if len(sources) > MAX_SCREENED:
            raise ValueError(f"{len(sources)} images are over the limit of {MAX_SCREENED} for one study")
        start = len(self.accepted)
        for source in sources:
            with self._refusing(source):
                self.accepted.append(self._checked(source, self.accepted[start:]))
        return self.accepted[start:]

    def _checked(self, source: Any, same_study: Sequence[Accepted]) -> Accepted:
        name = name_of(source)
        if len(self.accepted) >= self.processor.max_images:
            raise RefusedError(f"{name}: over this model's limit of {self.processor.max_images} images")
        grey = read_image(source)
        vars(grey)["filename"] = name
        self.processor.image_processor.fit(grey)  # it refuses a blank centre
        for other in self.accepted:
            if grey == other.grey:
                raise RefusedError(f"{name}: it is a copy of {name_of(other.source)}")
            if _differ(require_one_patient, source, other):
                raise RefusedError(f"{name}: it is of another patient than {name_of(other.source)}")
        for other in [] if self.form.one_study else same_study:
            if _differ(require_one_study, source, other):
                raise RefusedError(f"{name}: it is of another study than {name_of(other.source)}", "one_study")
        if not self.any_image and (fault := check_picture(grey).fault):
            raise RefusedError(f"{name}: {fault}", "any_image")
        return Accepted(source, grey)

    @contextmanager
    def _refusing(self, source: Any) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            if not self.form.skip_refused:
                raise
            override = error.override if isinstance(error, RefusedError) else None
            self.refused.append(Refusal(image=name_of(source), error=str(error), override=override))


def _differ(require: Callable[[Sequence[Any]], None], source: Any, other: Accepted) -> bool:
    try:
        require([other.source, source])
    except ValueError:
        return True
    return False
