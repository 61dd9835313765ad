"""Training examples to a batch. Images are opened here, one batch at a time, by all the readers."""

import hashlib
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from PIL import Image

from cxrmate.decoding.sections import SECTIONS
from cxrmate.imaging.readers import read_all

from .study import Study

MAX_ROTATION = 5  # degrees
MID_GREY, WHITE = 127.5, 255


@dataclass(frozen=True, slots=True)
class Example:
    """A study as a trainer sees it. Its sections are the text to learn, which may have been cleaned."""

    study: Study
    reference: str  # the report as it was written, which is what is scored
    present: Mapping[str, bool] = field(default_factory=dict)  # those of the model's findings whose state is known
    prior: Study | None = None


@dataclass
class Collator:
    """The paper's augmentation is a random crop, then a rotation; a study over `max_images` gives a random subset.

    A study's randomness depends only on the seed, the epoch and its id. So it is the same in any batch, process or
    resumed run.

    Args:
        jitter: beyond the paper, zooms in and changes contrast and gamma by up to this share.
        single_image_share: beyond the paper, how often a study keeps only one of its images.
        context_dropout: how often each of the indication and the prior is left out.
        as_bytes: the processor's option, for a caller that normalises on its device.
    """

    processor: Any
    max_images: int = 5
    augment: bool = True
    jitter: float = 0.0
    single_image_share: float = 0.0
    context_dropout: float = 0.0
    seed: int = 0
    as_bytes: bool = False
    epoch: torch.Tensor = field(default_factory=lambda: torch.zeros((), dtype=torch.long).share_memory_())

    def __call__(self, examples: Sequence[Example]) -> dict[str, Any]:
        sections = {name: [getattr(example.study, name) for example in examples] for name in SECTIONS}
        return dict(self.processor(**self._inputs(examples), **sections))

    def prompts(self, examples: Sequence[Example]) -> dict[str, Any]:
        """Inputs for `generate` that ask each study for the sections that its reference has."""
        written = ([name for name in SECTIONS if getattr(example.study, name)] for example in examples)
        sections = [names[0] if len(names) == 1 else "both" for names in written]
        return dict(self.processor(**self._inputs(examples), sections=sections))

    def study_seed(self, study: Study) -> int:
        key = f"{self.seed} {int(self.epoch)} {study.study_id}"
        return int.from_bytes(hashlib.sha256(key.encode()).digest()[:7])

    def _inputs(self, examples: Sequence[Example]) -> dict[str, Any]:
        studies = read_all(self._study_inputs, examples) if self.augment else list(map(self._study_inputs, examples))
        return {name: [study[name] for study in studies] for name in studies[0]} | {"as_bytes": self.as_bytes}

    def _study_inputs(self, example: Example) -> dict[str, Any]:
        rng = random.Random(self.study_seed(example.study))
        inputs: dict[str, Any] = {"images": self._images(example.study, self.max_images, rng)}
        if self.processor.finding_labels:
            inputs["present"] = example.present
        if "indication" in self.processor.context:
            inputs["indication"] = example.study.indication if rng.random() >= self.context_dropout else None
        if "prior" in self.processor.context:
            prior = example.prior if rng.random() >= self.context_dropout else None
            room = min(self.max_images, self.processor.max_images - len(inputs["images"]))
            inputs["prior_images"] = self._images(prior, room, rng) if prior else []
            inputs["prior_report"] = prior.report if prior else None
        return inputs

    def _images(self, study: Study, most: int, rng: random.Random) -> list[Any]:
        count = min(1 if rng.random() < self.single_image_share else most, most, len(study.images))
        if not self.augment:
            return list(study.images[:count])
        return [self._augmented(study.images[i], rng) for i in sorted(rng.sample(range(len(study.images)), count))]

    def _augmented(self, path: Any, rng: random.Random) -> Image.Image:
        size = self.processor.image_processor.image_size
        image = self.processor.image_processor.resized(path)
        side = round(size * (1 - rng.uniform(0, self.jitter)))
        left, top = rng.randint(0, image.width - side), rng.randint(0, image.height - side)
        image = image.resize((size, size), Image.Resampling.BILINEAR, (left, top, left + side, top + side))
        if self.jitter:
            gamma, contrast = ((1 + self.jitter) ** rng.uniform(-2, 2), 1 + rng.uniform(-self.jitter, self.jitter))
            image = image.point(lambda value: round(MID_GREY + WHITE * contrast * ((value / WHITE) ** gamma - 0.5)))
        return image.rotate(rng.uniform(-MAX_ROTATION, MAX_ROTATION), Image.Resampling.BILINEAR)
