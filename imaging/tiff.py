"""TIFF files: their pages, and the deep kinds that Pillow refuses or misreads."""

import math
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageChops, ImageOps

from cxrmate.imaging.checks import check_bytes, check_shape
from cxrmate.imaging.levels import deep_to_grey

BYTE_ORDERS = (b"II", b"MM")
MAX_PAGES = 1000
MAX_SAMPLES = 4  # red, green, blue and alpha
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB = 0, 1, 2
UPRIGHT = 1  # as an orientation


def read_deep_tiff(file: BinaryIO) -> Image.Image | None:
    """Checks the limits on any TIFF file, and reads one of more than 8 bits. The others are left to Pillow."""
    try:
        import tifffile
    except ImportError:
        raise ValueError("reading TIFF needs one more package: pip install tifffile") from None
    file.seek(0)
    with tifffile.TiffFile(file, name="image") as tiff:
        pages: list[Any] = list(islice(tiff.pages, MAX_PAGES))
        if not pages or not pages[0].shape:
            raise ValueError("truncated or damaged: the TIFF file does not describe its image")
        page = pages[0]
        frames = sum(other.imagewidth >= page.imagewidth for other in pages)  # smaller pages are previews
        check_shape(page.imagewidth, page.imagelength, frames * page.imagedepth)
        return _read_deep(page) if np.max(page.bitspersample) > 8 else None


def _read_deep(page: Any) -> Image.Image:
    colours = page.tags.valueof("PhotometricInterpretation", BLACK_IS_ZERO)
    if colours not in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB) or page.samplesperpixel > MAX_SAMPLES:
        raise ValueError(f"a {page.bitspersample}-bit TIFF file that is neither grey nor RGB")
    check_bytes(max(page.nbytes, math.prod(page.chunks) * page.dtype.itemsize))
    pixels = page.asarray(maxworkers=1)
    grey = deep_to_grey(np.moveaxis(pixels, 0, -1) if page.axes.startswith("S") else pixels)
    grey = ImageChops.invert(grey) if colours == WHITE_IS_ZERO else grey
    grey.getexif()[ExifTags.Base.Orientation] = int(page.tags.valueof("Orientation", UPRIGHT))
    return ImageOps.exif_transpose(grey)
