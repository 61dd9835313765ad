"""The studies' images, made small enough to travel inside one page."""

import base64
import io
import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from cxrmate.image_reading_cxrmate import read_image
from cxrmate.imaging.readers import default_workers, map_ahead, readers

from .scoring import progress

BUDGET = 22_000_000  # bytes for all the images of a page, as text
SMALLEST_SIDE, LARGEST_SIDE = 320, 1024
BYTES_PER_PIXEL = 0.11  # of a radiograph at this QUALITY, as text
QUALITY = 75


@dataclass(frozen=True)
class Thumbnail:
    name: str
    address: str | None = None  # a data URL
    fault: str | None = None  # why it could not be read


def thumbnails(studies: Sequence[Sequence[Path]]) -> list[list[Thumbnail]]:
    """For each study's paths in turn, until the budget is spent. The fewer the images, the larger they are."""
    count = sum(map(len, studies))
    side = max(SMALLEST_SIDE, min(LARGEST_SIDE, math.isqrt(int(BUDGET / BYTES_PER_PIXEL / max(1, count)))))
    workers, made, spent = default_workers(), [], 0
    reading = map_ahead(lambda paths: [_thumbnail(path, side) for path in paths], studies, readers(), ahead=workers)
    with closing(reading), progress("images", len(studies), "study") as bar:
        for images in reading:
            spent += sum(len(image.address or "") for image in images)
            if spent > BUDGET:
                break
            made.append(images)
            bar.update()
    return made


def _thumbnail(path: Path, side: int) -> Thumbnail:
    try:
        image = read_image(path)
    except ValueError as error:
        return Thumbnail(path.name, fault=str(error).removeprefix(f"{path}: "))
    image.thumbnail((side, side))
    image.info.clear()  # a JPEG would keep the file's comment
    image.save(encoded := io.BytesIO(), "JPEG", quality=QUALITY, optimize=True)
    return Thumbnail(path.name, "data:image/jpeg;base64," + base64.b64encode(encoded.getvalue()).decode())
