"""PNG, JPEG, TIFF, BMP and WebP files, and PIL images of any mode."""

import io
import os
import re
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageChops, ImageOps, UnidentifiedImageError

from cxrmate.imaging.checks import MAX_PIXELS, check_jpeg_ending, check_shape
from cxrmate.imaging.levels import deep_to_grey, rgb_to_grey
from cxrmate.imaging.tiff import BYTE_ORDERS, UPRIGHT, read_deep_tiff

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
SIGNATURE = re.compile(rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|BM.{12}[\x0c-\x7c]\0\0\0|RIFF....WEBP", re.DOTALL)
DECODED_AT_ONCE = 2**19  # bytes; after each piece a reader waits for the GIL
LOST_TAIL = bytes(64)  # what an interrupted copy leaves where it had reserved the space


def is_picture(start: bytes) -> bool:
    return SIGNATURE.match(start) is not None


def read_picture(file: BinaryIO) -> Image.Image:
    grey = read_deep_tiff(file) if file.read(2) in BYTE_ORDERS else None
    if grey is None:
        image = _open(file)
        _check_shape(image)
        if image.format == "PNG":
            file.seek(0)
            file = io.BytesIO(file.read())  # it is read twice, in hundreds of chunks
            _open(file).verify()  # loading does not look at the checksums
            image = _open(file)
        elif image.format == "WEBP":
            file.seek(max(0, file.seek(0, os.SEEK_END) - len(LOST_TAIL)))
            if file.read() == LOST_TAIL:
                raise ValueError("truncated: the file ends in zeros")
        vars(image)["decodermaxblock"] = DECODED_AT_ONCE
        grey = _to_grey(image)
    grey.info = {}  # a file's comments can name the patient
    return grey


def picture_to_grey(image: Any) -> Image.Image:
    """A caller's own image. While its file is open, the depth that Pillow would drop can still be read."""
    if image.format == "TIFF" and image.fp and (grey := read_deep_tiff(image.fp)):
        return grey
    _check_shape(image)
    return _to_grey(image)


def _check_shape(image: Any) -> None:
    """Further frames in a camera's JPEG or a TIFF file can be previews."""
    check_shape(image.width, image.height, 1 if image.format in ("MPO", "TIFF") else getattr(image, "n_frames", 1))


def _to_grey(image: Any) -> Image.Image:
    if image.format == "PNG" and image.tile and image.tile[0].args in ("RGB;16B", "RGBA;16B", "LA;16B"):
        return deep_to_grey(_deep_colour(image))
    image.load()
    if image.format in ("JPEG", "MPO"):
        first, last = (np.asarray(image.crop((0, y, image.width, y + 1))) for y in (0, image.height - 1))
        check_jpeg_ending(first, last, bits=8)
    image = _upright(image)
    return deep_to_grey(np.asarray(image)) if image.mode.startswith(("I", "F")) else _shallow_to_grey(image)


def _open(file: Any) -> Image.Image:
    try:
        return Image.open(file, formats=FORMATS)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise ValueError(f"over the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise ValueError("truncated or damaged, or a variant of its format that Pillow cannot read") from None


def _upright(image: Image.Image) -> Image.Image:
    turned = image.getexif().get(ExifTags.Base.Orientation, UPRIGHT) != UPRIGHT
    return ImageOps.exif_transpose(image) if turned else image


def _shallow_to_grey(image: Image.Image) -> Image.Image:
    """Transparent parts become black, as on a radiologist's screen."""
    if image.mode in ("L", "1"):
        return image if image.mode == "L" else image.convert("L")
    if image.mode == "RGB":
        return rgb_to_grey(image)
    if image.mode == "LAB":
        return image.getchannel("L")
    if not image.has_transparency_data:
        return rgb_to_grey(image.convert("RGB"))
    image = image.convert("LA" if image.mode in ("LA", "La") else "RGBA")
    grey = image.getchannel("L") if image.mode == "LA" else rgb_to_grey(image.convert("RGB"))
    return ImageChops.multiply(grey, image.getchannel("A"))


def _deep_colour(image: Any) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour, which turns 12 bits black. A second pass gets the low one."""

    def decode(raw_mode: str) -> np.ndarray:
        again: Any = _open(image.fp)
        again.tile = [tile._replace(args=raw_mode) for tile in again.tile]
        return np.asarray(_upright(again)).astype(np.uint16)

    mode = image.tile[0].args
    if mode == "LA;16B":
        parts = decode("RGBA")
        return parts[..., ::2] << 8 | parts[..., 1::2]
    return decode(mode) << 8 | decode(mode.replace("16B", "16L"))
