"""Rows of a data set to a batch. Images are opened here, one batch at a time."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from PIL import Image
from torchvision.transforms.v2.functional import to_pil_image

from cxrmate.decoding.sections import SECTIONS

Row = dict[str, Any]
MAX_ROTATION = 5  # degrees


@dataclass
class Collator:
    """The paper's augmentation is a random crop, then a rotation; a study over `max_images` gives a random subset.

    A study's randomness depends only on the seed, the epoch and its id. So it is the same in any batch, process or
    resumed run.

    Args:
        jitter: beyond the paper, zooms in and changes contrast and gamma by up to this share.
        single_image_share: beyond the paper, how often a study keeps only one of its images.
    """

    processor: Any
    max_images: int = 5
    augment: bool = True
    jitter: float = 0.0
    single_image_share: float = 0.0
    seed: int = 0
    epoch: torch.Tensor = field(default_factory=lambda: torch.zeros((), dtype=torch.long).share_memory_())

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        sections = {name: [row[name] for row in rows] for name in SECTIONS}
        return dict(self.processor(images=[self.images(row) for row in rows], **sections))

    def prompts(self, rows: Sequence[Row]) -> dict[str, Any]:
        """Inputs for `generate` that ask each study for the sections that its reference has."""
        sections = [
            "both" if row["findings"] and row["impression"] else "findings" if row["findings"] else "impression"
            for row in rows
        ]
        return dict(self.processor(images=[self.images(row) for row in rows], sections=sections))

    def study_seed(self, row: Row) -> int:
        key = f"{self.seed} {int(self.epoch)} {row['study_id']}"
        return int.from_bytes(hashlib.sha256(key.encode()).digest()[:7])

    def images(self, row: Row) -> list[Any]:
        rng = random.Random(self.study_seed(row))
        count = 1 if rng.random() < self.single_image_share else min(self.max_images, len(row["images"]))
        if not self.augment:
            return row["images"][:count]
        return [self._augmented(row["images"][i], rng) for i in sorted(rng.sample(range(len(row["images"])), count))]

    def _augmented(self, path: str, rng: random.Random) -> Image.Image:
        size = self.processor.image_processor.image_size
        image = to_pil_image(self.processor.image_processor.resized(path))
        side = round(size * (1 - rng.uniform(0, self.jitter)))
        left, top = rng.randint(0, image.width - side), rng.randint(0, image.height - side)
        image = image.resize((size, size), Image.Resampling.BILINEAR, (left, top, left + side, top + side))
        if self.jitter:
            gamma, contrast = ((1 + self.jitter) ** rng.uniform(-2, 2), 1 + rng.uniform(-self.jitter, self.jitter))
            image = image.point(lambda value: round(127.5 + 255 * contrast * ((value / 255) ** gamma - 0.5)))
        return image.rotate(rng.uniform(-MAX_ROTATION, MAX_ROTATION), Image.Resampling.BILINEAR)
