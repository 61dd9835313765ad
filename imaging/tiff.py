"""TIFF files: their pages, and the deep kinds that Pillow refuses or misreads."""

import io
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageChops, ImageOps, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from cxrmate.imaging.checks import check_bytes, check_shape
from cxrmate.imaging.levels import deep_to_grey

MAX_PAGES = 1000
UNSIGNED, SIGNED, FLOAT = 1, 2, 3
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB = 0, 1, 2
# The deep grey that Pillow reads rightly, by byte order.
PILLOW_READS = {
    b"II": {(UNSIGNED, 12), (UNSIGNED, 16), (SIGNED, 16), (SIGNED, 32), (FLOAT, 32)},
    b"MM": {(UNSIGNED, 16)},
}


def read_unusual_tiff(file: BinaryIO) -> Image.Image | None:
    """Checks the limits on any TIFF file, and reads it unless Pillow can."""
    tags, frames = _first_page(file)
    width, height = tags[Tag.ImageWidth], tags[Tag.ImageLength]
    check_shape(width, height, frames)
    kind, bits = (np.ravel(tags.get(tag, 1))[0] for tag in (Tag.SampleFormat, Tag.BitsPerSample))
    samples, colours = tags.get(Tag.SamplesPerPixel, 1), tags.get(Tag.PhotometricInterpretation, BLACK_IS_ZERO)
    if bits <= 8 or (samples == 1 and colours == BLACK_IS_ZERO and (kind, bits) in PILLOW_READS[tags.prefix]):
        return None
    if colours not in (WHITE_IS_ZERO, BLACK_IS_ZERO, RGB) or samples > 4:
        raise ValueError(f"a {bits}-bit TIFF file that is neither grey nor RGB")
    tile = int(tags.get(Tag.TileWidth, 0)) * int(tags.get(Tag.TileLength, 0))
    check_bytes(max(width * height, tile) * samples * int(bits) // 8)
    try:
        import imagecodecs
    except ImportError:
        raise ValueError("reading this kind of TIFF file needs one more package: pip install imagecodecs") from None
    file.seek(0)
    pixels = imagecodecs.tiff_decode(file.read(), 0)
    if samples > 1 and tags.get(Tag.PlanarConfiguration) == 2:
        pixels = np.moveaxis(pixels, 0, -1)
    if pixels.shape != (height, width, samples)[: 2 + (samples > 1)]:
        raise ValueError("a volume, not a single radiograph")
    grey = deep_to_grey(pixels)
    grey = ImageChops.invert(grey) if colours == WHITE_IS_ZERO else grey
    grey.getexif()[Tag.Orientation] = tags.get(Tag.Orientation, 1)
    return ImageOps.exif_transpose(grey)


def _first_page(file: BinaryIO) -> tuple[Any, int]:
    """Its tags, and how many pages are as large. Smaller ones are previews."""
    file.seek(0)
    header = file.read(16)
    header = header if header[2] == ord("+") else header[:8]  # BigTIFF's is longer
    size = file.seek(0, io.SEEK_END)
    pages: dict[int, Any] = {}
    offset = TiffImagePlugin.ImageFileDirectory_v2(header).next or 0
    while 0 < offset < size and offset not in pages and len(pages) < MAX_PAGES:
        page = TiffImagePlugin.ImageFileDirectory_v2(header)
        file.seek(offset)
        page.load(file)
        if Tag.ImageWidth not in page or Tag.ImageLength not in page:
            break
        pages[offset], offset = page, page.next or 0
    if not pages:
        raise ValueError("truncated or damaged: the TIFF file does not describe its image")
    first = next(iter(pages.values()))
    return first, sum(page[Tag.ImageWidth] >= first[Tag.ImageWidth] for page in pages.values())
