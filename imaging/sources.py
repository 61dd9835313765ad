"""Whatever stands for a file, opened: a path, a member of a zip archive, a binary file or bytes."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from PIL import Image

from cxrmate.imaging.archives import Member, member_at
from cxrmate.imaging.checks import MAX_BYTES, MAX_QUOTED, NotAnImageError

SIGNATURE_BYTES = 132  # DICOM's preamble and its mark


class Opened(NamedTuple):
    file: BinaryIO  # at its start
    start: bytes
    size: int


def name_of(source: Any) -> str:
    if isinstance(source, str | os.PathLike):
        return str(source)
    name = getattr(source, "filename", None) or getattr(source, "name", None)
    return str(name) if isinstance(name, str | os.PathLike) else "image"


@contextmanager
def naming(source: Any) -> Iterator[None]:
    """Decoders raise almost anything on a damaged file. All of it becomes a ValueError with the file's name."""
    known = isinstance(source, str | os.PathLike | bytes | bytearray | Image.Image | Member)
    if not known and not hasattr(source, "read"):
        raise ValueError(f"an image must be a path, a binary file, bytes or a PIL image, not {type(source).__name__}")
    try:
        yield
    except NotAnImageError as error:
        raise NotAnImageError(f"{name_of(source)}: {error}", error.is_dicom) from None
    except Exception as error:
        cause = getattr(error, "strerror", None) or error
        if type(error) is not ValueError and cause is error:
            cause = f"truncated or damaged ({str(error)[:MAX_QUOTED] or type(error).__name__})"
        raise ValueError(f"{name_of(source)}: {cause}") from None


@contextmanager
def opened(source: Any) -> Iterator[Opened]:
    """The caller's own file is left open."""
    if isinstance(source, str | os.PathLike):
        source = member_at(Path(source)) or Path(source)
    if isinstance(source, Member):
        with source.open() as member:
            yield _at_start(cast(BinaryIO, member), source.info.file_size)
    elif isinstance(source, Path):
        if source.exists() and not source.is_file():
            raise NotAnImageError("not a regular file")  # opening a named pipe would wait for ever
        with source.open("rb") as file:
            yield _at_start(file, file.seek(0, os.SEEK_END))
    else:
        if isinstance(source, bytes | bytearray):
            source = io.BytesIO(source)
        elif not source.seekable():
            source = io.BytesIO(source.read(MAX_BYTES + 1))
        yield _at_start(source, source.seek(0, os.SEEK_END))


def _at_start(file: BinaryIO, size: int) -> Opened:
    file.seek(0)
    start = file.read(SIGNATURE_BYTES)
    file.seek(0)
    return Opened(file, start, size)
