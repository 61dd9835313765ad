"""The one image reader: a radiograph in any usual file to 8-bit grey, as a viewer would show it."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import Any, BinaryIO

from PIL import Image

from cxrmate.imaging.checks import MAX_BYTES, NotAnImageError, check_bytes, is_blank
from cxrmate.imaging.dicom import DicomHeader, is_dicom, read_dicom, read_dicom_header
from cxrmate.imaging.pictures import is_picture, picture_to_grey, read_picture

SIGNATURE_BYTES = 132


def read_image(source: Any) -> Image.Image:
    """The radiograph in mode "L", from a path, a binary file, bytes or a PIL image.

    A file is known by its content. An image that this function returned comes back unchanged.
    ValueError names the file and the cause; it is a NotAnImageError if the file is no image at all.
    """
    with _naming(source):
        if isinstance(source, Image.Image):
            grey = picture_to_grey(source)
        else:
            with _opened(source) as (file, start, size):
                if not is_dicom(start) and not is_picture(start):
                    raise NotAnImageError(
                        "not a DICOM, PNG, JPEG, TIFF, BMP or WebP image" if size else "an empty file"
                    )
                check_bytes(size)
                grey = read_dicom(file) if is_dicom(start) else read_picture(file)
        if is_blank(grey):
            raise ValueError("the image is blank")
    return grey


def read_header(source: Any) -> DicomHeader | None:
    """A DICOM image's study and patient, or None for another kind of image. No pixel is decoded."""
    if isinstance(source, Image.Image):
        return None
    with _naming(source), _opened(source) as (file, start, _):
        if is_dicom(start):
            return read_dicom_header(file)
        if not is_picture(start):
            raise NotAnImageError("not an image")
    return None


def require_one_patient(sources: Sequence[Any]) -> None:
    """ValueError if the DICOM headers of a study's images name two patients. The message names only the files."""
    headers = []
    for source in sources if len(sources) > 1 else []:
        try:
            if header := read_header(source):
                headers.append((source, header))
        except ValueError:
            continue  # read_image gives the cause
    for (first, one), (second, other) in combinations(headers, 2):
        if any(a and b and a != b for a, b in zip(one.patient, other.patient, strict=True)):
            raise ValueError(
                f"{name_of(first)} and {name_of(second)} are of different patients, so they are not one study"
            )


def name_of(source: Any) -> str:
    if isinstance(source, str | os.PathLike):
        return str(source)
    name = getattr(source, "filename", None) or getattr(source, "name", None)
    return str(name) if isinstance(name, str | os.PathLike) else "image"


@contextmanager
def _naming(source: Any) -> Iterator[None]:
    """Decoders raise almost anything on a damaged file. All of it becomes a ValueError with the file's name."""
    if not isinstance(source, str | os.PathLike | bytes | bytearray | Image.Image) and not hasattr(source, "read"):
        raise ValueError(f"an image must be a path, a binary file, bytes or a PIL image, not {type(source).__name__}")
    try:
        yield
    except NotAnImageError as error:
        raise NotAnImageError(f"{name_of(source)}: {error}", error.is_dicom) from None
    except Exception as error:
        cause = getattr(error, "strerror", None) or error
        if type(error) is not ValueError and cause is error:
            cause = f"truncated or damaged ({str(error)[:200] or type(error).__name__})"
        raise ValueError(f"{name_of(source)}: {cause}") from None


@contextmanager
def _opened(source: Any) -> Iterator[tuple[BinaryIO, bytes, int]]:
    """A file at its start, its first bytes and its size. The caller's own file is left open."""
    if isinstance(source, str | os.PathLike):
        if Path(source).exists() and not Path(source).is_file():
            raise NotAnImageError("not a regular file")  # opening a named pipe would wait for ever
        with Path(source).open("rb") as file, _opened(file) as opened:
            yield opened
        return
    if isinstance(source, bytes | bytearray):
        source = io.BytesIO(source)
    elif not source.seekable():
        source = io.BytesIO(source.read(MAX_BYTES + 1))
    size = source.seek(0, os.SEEK_END)
    source.seek(0)
    start = source.read(SIGNATURE_BYTES)
    source.seek(0)
    yield source, start, size
