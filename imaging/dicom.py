"""DICOM files: what the header says, and the few refusals that it makes certain.

The body part is not one of them. Headers give it in any language, and often wrongly, so the picture decides that.
"""

import re
import zlib
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from PIL import Image

from cxrmate.imaging.checks import MAX_BYTES, NotAnImageError, check_bytes, check_shape
from cxrmate.imaging.dicom_decoding import decode_pixels, import_pydicom, number
from cxrmate.imaging.dicom_display import display

# Without a preamble, a file begins with an early element of group 2 or 8: its tag, then a VR or a short length.
FIRST_ELEMENT = re.compile(rb"([\x02\x08]\0[\0-\x20]\0|\0\x08\0[\0-\x20])(UL|UI|CS|OB|DA|SH|.\0\0\0)", re.DOTALL)
DEFLATED = b"1.2.840.10008.1.2.1.99"
PIXEL_DATA = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
MARK, PREAMBLE_BYTES = b"DICM", 128
FILE_META_GROUP, FILE_META_BYTES = 2, 2048  # the transfer syntax lies within these
PIXEL_GROUP = 0x7FE0
INFLATE_BYTES = 16384  # they inflate to at most a thousand times as many
RADIOGRAPHY = ("CR", "DX", "DR", "RG")
CAPTURES = ("OT", "SC", "DOC")  # what converters and scanners of paper write
# The standard's codes for machines that cannot take a chest radiograph. The picture decides for any other code.
OTHER_MACHINES = ("CT", "MR", "US", "IVUS", "NM", "PT", "MG", "IO", "PX", "ES", "OP", "OPT", "SM", "GM", "ECG")


@dataclass(frozen=True, slots=True)
class DicomHeader:
    study_uid: str
    patient: tuple[bytes, ...] = field(repr=False)  # id, name and date of birth; each may be empty
    auxiliary: bool  # raw detector data, or a capture such as a dose sheet, which can accompany the radiographs


def is_dicom(start: bytes) -> bool:
    return _after_mark(start) > 0 or FIRST_ELEMENT.match(start) is not None


def read_dicom_header(file: BinaryIO) -> DicomHeader:
    dataset = _parse(file, stop_before_pixels=True)
    name = b"^".join(_raw(dataset, "PatientName").upper().replace(b"^", b" ").split())
    return DicomHeader(
        _raw(dataset, "StudyInstanceUID").decode("ascii", "replace"),
        (_raw(dataset, "PatientID"), name, _raw(dataset, "PatientBirthDate")),
        _is_raw(dataset) or _text(dataset, "Modality") in CAPTURES,
    )


def read_dicom(file: BinaryIO) -> Image.Image:
    dataset = _parse(file, stop_before_pixels=False)
    if (modality := _text(dataset, "Modality")) in OTHER_MACHINES:
        raise ValueError(f"the DICOM header gives the modality {modality!r}, not a radiograph (CR or DX)")
    if _is_raw(dataset):
        raise ValueError("raw detector data (FOR PROCESSING); export the image that is FOR PRESENTATION")
    check_shape(dataset.Columns, dataset.Rows, int(number(dataset, "NumberOfFrames") or 1))
    if not any(dataset.get(keyword) for keyword in PIXEL_DATA):
        raise ValueError("truncated: the DICOM header is not followed by whole pixel data")
    return display(decode_pixels(dataset), dataset)


def read_dicomdir(file: BinaryIO) -> list[tuple[str, ...]] | None:
    """The path of each image that a DICOMDIR lists, from its folder down. None for any other DICOM file."""
    records = _read_dataset(file, stop_before_pixels=True).get("DirectoryRecordSequence")
    if records is None:
        return None
    images = (record for record in records if _text(record, "DirectoryRecordType") == "IMAGE")
    paths = [tuple(re.split(r"[\\/]", _raw(image, "ReferencedFileID").decode("latin-1"))) for image in images]
    if any(part in ("", "..") or ":" in part for path in paths for part in path):
        raise ValueError("damaged: the DICOMDIR lists a file that is not below its folder")
    return paths


def _after_mark(start: bytes) -> int:
    """Where the elements begin: after the mark, with or without a preamble before it, or else at 0."""
    return next((at + len(MARK) for at in (PREAMBLE_BYTES, 0) if start.startswith(MARK, at)), 0)


def _read_dataset(file: BinaryIO, stop_before_pixels: bool) -> Any:
    pydicom = import_pydicom()
    start = file.read(FILE_META_BYTES)
    offset = _after_mark(start)
    if DEFLATED in start:
        file.seek(offset)
        pydicom.filereader.read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != FILE_META_GROUP)
        _check_inflated_size(file)
    file.seek(0)
    if offset == len(MARK):
        file = pydicom.filebase.DicomBytesIO(bytes(PREAMBLE_BYTES) + file.read(MAX_BYTES))
    end = PIXEL_GROUP if stop_before_pixels else PIXEL_GROUP + 1  # what follows the pixels can be any padding
    return pydicom.filereader.read_partial(file, stop_when=lambda tag, *_: tag.group >= end, force=True)


def _parse(file: BinaryIO, stop_before_pixels: bool) -> Any:
    dataset = _read_dataset(file, stop_before_pixels)
    if not dataset.get("Rows") or not dataset.get("Columns"):
        uid = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
        kind = uid.name if uid and uid.type == "SOP Class" else ""
        # A maker's private class has no name. Without pixels it is no image, unless it calls itself a radiograph.
        private = "SOPClassUID" in dataset and _text(dataset, "Modality") not in (*RADIOGRAPHY, "")
        if "Image Storage" in kind or not (kind or private):
            raise ValueError("truncated or damaged: the DICOM file ends before its image")
        raise NotAnImageError(f"a DICOM file that holds no image ({kind or 'a private kind'})", is_dicom=True)
    return dataset


def _check_inflated_size(file: BinaryIO) -> None:
    """pydicom inflates the whole file at once, so its size is first measured in pieces."""
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not inflater.eof and (piece := file.read(INFLATE_BYTES)):
        size += len(inflater.decompress(piece))
        check_bytes(size)


def _raw(dataset: Any, keyword: str) -> bytes:
    """An identifier as it is stored. Parsing it would make pydicom quote a malformed one in a warning."""
    element = dataset.get_item(keyword)
    value = b"" if element is None else element.value or b""
    return (value if isinstance(value, bytes) else str(value).encode()).strip(b"\0 ")


def _text(dataset: Any, keyword: str) -> str:
    return str(dataset.get(keyword) or "").upper().replace("_", " ").strip()


def _is_raw(dataset: Any) -> bool:
    return _text(dataset, "PresentationIntentType") == "FOR PROCESSING"
