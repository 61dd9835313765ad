"""The one image reader: a radiograph in any usual file to 8-bit grey, as a viewer would show it."""

import io
from collections.abc import Iterator, Sequence
from typing import Any
from zipfile import ZipExtFile

from PIL import Image

from cxrmate.imaging.archives import is_zip, read_members
from cxrmate.imaging.checks import NotAnImageError, check_bytes, is_blank
from cxrmate.imaging.dicom import DicomHeader, is_dicom, read_dicom, read_dicom_header
from cxrmate.imaging.pictures import is_picture, picture_to_grey, read_picture
from cxrmate.imaging.sources import Opened, name_of, naming, opened


def read_image(source: Any) -> Image.Image:
    """The radiograph in mode "L", from a path, a binary file, bytes or a PIL image.

    A file is known by its content. An image that this function returned comes back unchanged.
    ValueError names the file and the cause; it is a NotAnImageError if the file is no image at all.
    """
    with naming(source):
        if isinstance(source, Image.Image):
            grey = picture_to_grey(source)
        else:
            with opened(source) as content:
                grey = _decode(content)
        if is_blank(grey):
            raise ValueError("the image is blank")
    return grey


def read_header(source: Any) -> DicomHeader | None:
    """A DICOM image's study and patient, or None for another kind of image. No pixel is decoded."""
    if isinstance(source, Image.Image):
        return None
    with naming(source), opened(source) as (file, start, size):
        if is_dicom(start):
            check_bytes(size)
            return read_dicom_header(file)
        if not is_picture(start):
            raise NotAnImageError("not an image")
    return None


def require_one_patient(sources: Sequence[Any]) -> None:
    """ValueError if the DICOM headers of a study's images name two patients. The message names only the files."""
    _require_one_patient(list(_headers(sources)))


def require_one_study(sources: Sequence[Any]) -> None:
    """The same if they name two patients or two studies. It is for files that came together, as in one request."""
    headers = list(_headers(sources))
    _require_one_patient(headers)
    if pair := _differing([(name, header.study_uid) for name, header in headers]):
        raise ValueError(
            f"{pair} are of different studies, by their StudyInstanceUID; "
            "give each study alone, or set one_study to join them"
        )


def _require_one_patient(headers: list[tuple[str, DicomHeader]]) -> None:
    for identifiers in zip(*([(name, value) for value in header.patient] for name, header in headers), strict=True):
        if pair := _differing(identifiers):
            raise ValueError(f"{pair} are of different patients, so they are not one study")


def _differing(values: Sequence[tuple[str, Any]]) -> str | None:
    """Of files' names and their values, the first two that give different ones. An empty value differs from none."""
    given = [(name, value) for name, value in values if value]
    return next((f"{given[0][0]} and {name}" for name, value in given if value != given[0][1]), None)


def _headers(sources: Sequence[Any]) -> Iterator[tuple[str, DicomHeader]]:
    for source in sources if len(sources) > 1 else []:
        try:
            header = read_header(source)
        except ValueError:
            continue  # read_image gives the cause
        if header:
            yield name_of(source), header


def _decode(content: Opened) -> Image.Image:
    file, start, size = content
    if not is_dicom(start) and not is_picture(start):
        if is_zip(start):
            read_members(file, "")  # says so if the archive is damaged or locked
            raise NotAnImageError("a zip archive, not an image")
        raise NotAnImageError("not a DICOM, PNG, JPEG, TIFF, BMP or WebP image" if size else "an empty file")
    check_bytes(size)
    if isinstance(file, ZipExtFile):  # seeking in it is slow, and only reading all of it tests its checksum
        file = io.BytesIO(file.read(size))
    return read_dicom(file) if is_dicom(start) else read_picture(file)
