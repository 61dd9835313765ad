"""PNG, JPEG, TIFF, BMP and WebP files, and PIL images of any mode."""

import re
import sys
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageChops, ImageOps, UnidentifiedImageError

from .image_checks import MAX_PIXELS, check_jpeg_ending, check_shape
from .image_levels import deep_to_grey, rgb_to_grey

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
SIGNATURE = re.compile(rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|BM.{12}[\x0c-\x7c]\0\0\0|RIFF....WEBP", re.DOTALL)
MAX_PAGES = 8  # a TIFF file may hold smaller copies of its image
OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def is_picture(start: bytes) -> bool:
    return SIGNATURE.match(start) is not None


def read_picture(file: BinaryIO) -> Image.Image:
    grey = picture_to_grey(_open(file))
    grey.info = {}  # a file's comments can name the patient
    return grey


def picture_to_grey(image: Image.Image) -> Image.Image:
    check_shape(*image.size, frames=_frames(image))
    if _has_deep_colour(image):
        return deep_to_grey(_deep_colour(image))
    white_is_zero = getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0
    image.load()
    if image.format in ("JPEG", "MPO"):
        first, last = (np.asarray(image.crop((0, y, image.width, y + 1))) for y in (0, image.height - 1))
        check_jpeg_ending(first, last, bits=8)
    image = _upright(image)
    if image.mode.startswith(("I", "F")):
        grey = deep_to_grey(np.asarray(image))
        return ImageChops.invert(grey) if white_is_zero else grey  # Pillow inverts only up to 8 bits
    return _shallow_to_grey(image)


def _open(file: Any) -> Image.Image:
    try:
        return Image.open(file, formats=FORMATS)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise ValueError(f"over the limit of {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise ValueError("truncated or damaged, or a variant of its format that Pillow cannot read") from None


def _frames(image: Any) -> int:
    if image.format == "MPO":  # a camera's JPEG with its preview
        return 1
    frames = getattr(image, "n_frames", 1)
    if image.format != "TIFF" or not 1 < frames <= MAX_PAGES:
        return frames
    page, width, full_size = image.tell(), image.width, 0
    for other in range(frames):
        image.seek(other)
        full_size += image.width >= width
    image.seek(page)
    return full_size


def _upright(image: Image.Image) -> Image.Image:
    turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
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


def _raw_mode(tile: Any) -> str:
    return tile.args if isinstance(tile.args, str) else str(tile.args[0])


def _has_deep_colour(image: Any) -> bool:
    tiles = getattr(image, "tile", None) if image.format in ("PNG", "TIFF") else None
    return bool(tiles and re.fullmatch(r"(RGB[AXa]?|LA);16[BLN]", _raw_mode(tiles[0])))


def _deep_colour(image: Any) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour, which turns 12 bits black. A second pass gets the low one."""

    def decode(raw_mode: str) -> np.ndarray:
        again: Any = _open(image.fp)
        again.tile = [
            tile._replace(args=raw_mode if isinstance(tile.args, str) else (raw_mode, *tile.args[1:]))
            for tile in again.tile
        ]
        again.load()
        return np.asarray(_upright(again)).astype(np.uint16)

    mode = _raw_mode(image.tile[0])
    if mode == "LA;16B":
        parts = decode("RGBA")
        pixels = parts[..., ::2] << 8 | parts[..., 1::2]
    else:
        pixels = decode(mode) << 8 | decode(mode[:-1] + OTHER_BYTE[mode[-1]])
    if pixels.shape[2] != 3:
        alpha = pixels[..., -1:].astype(np.uint32)
        pixels = (pixels[..., :-1] * alpha // max(1, alpha.max())).astype(np.uint16)
    return pixels if pixels.shape[2] == 3 else pixels[..., 0]
