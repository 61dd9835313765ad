"""The limits on an image, and the signs that one holds no whole radiograph."""

import numpy as np
from PIL import Image

MIB = 2**20
MAX_BYTES = 256 * MIB
MAX_PIXELS = 64_000_000  # a 43 cm detector at 0.07 mm has 38 million
MAX_ASPECT = 16  # the short side is scaled to the model's size, so a thin strip would grow without bound
BLANK_LEVELS = 2
BLANK_OUTLIERS = 0.005  # the share of pixels at each end that may be a marker or a label
GLANCE = (48, 48)  # the size of a sample that shows most images not to be blank
MAX_QUOTED = 200  # characters of a decoder's own message


class NotAnImageError(ValueError):
    """The file is something else, such as a DICOMDIR, a structured report or a thumbnail cache."""

    def __init__(self, message: str, is_dicom: bool = False) -> None:
        super().__init__(message)
        self.is_dicom = is_dicom


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"larger than the limit of {MAX_BYTES // MIB} MiB")


def check_shape(width: int, height: int, frames: int = 1) -> None:
    if frames > 1:
        raise ValueError(f"a volume or series of {frames} frames, not a single radiograph")
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width} x {height} pixels is over the limit of {MAX_PIXELS:,} pixels")
    if min(width, height) < 1 or max(width, height) > MAX_ASPECT * min(width, height):
        raise ValueError(f"{width} x {height} pixels is a strip: the limit on the ratio of the sides is {MAX_ASPECT}")


def check_jpeg_ending(first_row: np.ndarray, last_row: np.ndarray, bits: int) -> None:
    """When its data stops early at an end marker, libjpeg fills the rest with middle grey and reports nothing."""
    filler = 1 << (bits - 1)
    if (last_row == filler).all() and not (first_row == filler).all():
        raise ValueError("truncated: the JPEG data ends before the image does")


def is_blank(grey: Image.Image) -> bool:
    """Whether nearly all of an 8-bit image is one shade. A sample clears most images without a full pass."""
    return _is_flat(grey.resize(GLANCE, Image.Resampling.NEAREST)) and _is_flat(grey)


def _is_flat(grey: Image.Image) -> bool:
    shares = np.cumsum(grey.histogram()) / (grey.width * grey.height)
    darkest, brightest = np.searchsorted(shares, [BLANK_OUTLIERS, 1 - BLANK_OUTLIERS])
    return bool(brightest - darkest <= BLANK_LEVELS)
