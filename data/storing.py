"""A study's images, checked and put into a prepared data set."""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image

from cxrmate.image_reading_cxrmate import read_image
from cxrmate.imaging.archives import member_at
from cxrmate.imaging.checks import MAX_BYTES, MAX_PIXELS

FICLONE = 0x40049409  # Linux's request for a copy that shares its blocks until either file changes


def shrunk(source: Path | bytes, side: int) -> Image.Image:
    """The radiograph with its short side at most `side`."""
    grey = _read_reduced(source, side) or read_image(source)
    scale = side / min(grey.size)
    if scale >= 1:
        return grey
    return grey.resize((round(grey.width * scale), round(grey.height * scale)), Image.Resampling.BILINEAR)


def _read_reduced(source: Path | bytes, side: int) -> Image.Image | None:
    """A JPEG file decoded at a half, a quarter or an eighth of its size, which is several times faster.

    None for anything else, and for a bad file: the full reader then names the cause.
    """
    try:
        if isinstance(source, Path) and not (source.is_file() and source.stat().st_size <= MAX_BYTES):
            return None
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=["JPEG"]) as image:
            if image.width * image.height > MAX_PIXELS:
                return None
            image.draft(None, (side, side))
            grey = read_image(image).copy()
    except (OSError, ValueError, Image.DecompressionBombError):
        return None
    grey.info = {}
    return grey


def store(image: Path | bytes | Image.Image, stem: Path) -> Path:
    """Writes the image under the name `stem`."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(image, Path) and (member := member_at(image)):
        image = member.archive.read(member.info)
    if isinstance(image, Image.Image):
        target = stem.with_suffix(".png")
        image.save(target, compress_level=1)
    elif isinstance(image, bytes):
        target = stem.with_suffix({b"\x89P": ".png", b"\xff\xd8": ".jpg"}.get(image[:2], ""))
        target.write_bytes(image)
    else:
        target = stem.with_suffix(image.suffix.lower() if image.suffix[1:].isalpha() else "")
        if not _cloned(image, target):
            shutil.copyfile(image, target)  # never a link, through which a change would reach the original
    return target


def _cloned(source: Path, target: Path) -> bool:
    """Btrfs, XFS and ZFS can, in no time and no space."""
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        with source.open("rb") as original, target.open("wb") as copy:
            fcntl.ioctl(copy, FICLONE, original.fileno())
    except OSError:
        return False
    return True
