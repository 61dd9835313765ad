"""DICOM files: what the header says, and whether it is a chest radiograph."""

import re
import unicodedata
import zlib
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from PIL import Image

from cxrmate.imaging.checks import MAX_BYTES, NotAnImageError, check_bytes, check_shape
from cxrmate.imaging.dicom_decoding import decode_pixels, import_pydicom
from cxrmate.imaging.dicom_display import display

# Without a preamble, a file begins with an early element of group 2 or 8: its tag, then a VR or a short length.
FIRST_ELEMENT = re.compile(rb"([\x02\x08]\0[\0-\x20]\0|\0\x08\0[\0-\x20])(UL|UI|CS|OB|DA|SH|.\0\0\0)", re.DOTALL)
DEFLATED = b"1.2.840.10008.1.2.1.99"
PIXEL_DATA = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
RADIOGRAPHY = ("CR", "DX", "DR", "RG")
UNSPECIFIC = ("", "OT", "SC")  # what converters write
NO_BODY_PART = ("", "UNKNOWN", "UNSPECIFIED", "OTHER", "NONE", "NA", "N/A", "DEFAULT")
CHEST = re.compile(
    r"CHEST|TH?ORAX|TORACE|LUNG|HEART|MEDIASTIN|PULMO|POUMON|POLMON|PECHO|BRUSTKORB|PIERSIOW|GOGUS|AKCIGER|CXR|胸|ГРУДН"
)
OTHER_PART = re.compile(
    r"\b(ABDOMEN|ABD|KUB|PELVIS|HIP|FEMUR|KNEE|TIBIA|LEG|ANKLE|FOOT|TOE|SHOULDER|CLAVICLE|HUMERUS|ELBOW|FOREARM|ARM"
    r"|WRIST|HAND|FINGER|THUMB|EXTREMITY|SKULL|HEAD|SINUS|MANDIBLE|NECK|[CTL]?SPINE|CERVICAL|LUMBAR|BREAST)S?\b"
)
DESCRIPTIONS = ("SeriesDescription", "ProtocolName", "StudyDescription")  # the most specific first


@dataclass(frozen=True, slots=True)
class DicomHeader:
    study_uid: str
    patient: tuple[bytes, ...] = field(repr=False)  # id, name and date of birth; each may be empty
    auxiliary: bool  # raw detector data, or a capture such as a dose sheet, which can accompany the radiographs


def is_dicom(start: bytes) -> bool:
    return b"DICM" in (start[128:132], start[:4]) or FIRST_ELEMENT.match(start) is not None


def read_dicom_header(file: BinaryIO) -> DicomHeader:
    dataset = _parse(file, stop_before_pixels=True)
    name = b"^".join(_raw(dataset, "PatientName").upper().replace(b"^", b" ").split())
    return DicomHeader(
        _raw(dataset, "StudyInstanceUID").decode("ascii", "replace"),
        (_raw(dataset, "PatientID"), name, _raw(dataset, "PatientBirthDate")),
        _is_raw(dataset) or _text(dataset, "Modality") in ("OT", "SC", "DOC"),
    )


def read_dicom(file: BinaryIO) -> Image.Image:
    dataset = _parse(file, stop_before_pixels=False)
    _require_chest_radiograph(dataset)
    check_shape(dataset.Columns, dataset.Rows, int(dataset.get("NumberOfFrames") or 1))
    if not any(dataset.get(keyword) for keyword in PIXEL_DATA):
        raise ValueError("truncated: the DICOM header is not followed by whole pixel data")
    return display(decode_pixels(dataset), dataset)


def _parse(file: BinaryIO, stop_before_pixels: bool) -> Any:
    pydicom = import_pydicom()
    start = file.read(2048)
    offset = 132 if start[128:132] == b"DICM" else 4 if start.startswith(b"DICM") else 0
    if DEFLATED in start:
        file.seek(offset)
        pydicom.filereader.read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
        _check_inflated_size(file)
    file.seek(0)
    if offset == 4:
        file = pydicom.filebase.DicomBytesIO(bytes(128) + file.read(MAX_BYTES))
    dataset = pydicom.dcmread(file, force=True, stop_before_pixels=stop_before_pixels)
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
    while not inflater.eof and (piece := file.read(16384)):
        size += len(inflater.decompress(piece))
        check_bytes(size)


def _raw(dataset: Any, keyword: str) -> bytes:
    """An identifier as it is stored. Parsing it would make pydicom quote a malformed one in a warning."""
    element = dataset.get_item(keyword)
    value = b"" if element is None else element.value or b""
    return (value if isinstance(value, bytes) else str(value).encode()).strip(b"\0 ")


def _text(dataset: Any, keyword: str) -> str:
    """In capitals and without accents."""
    text = unicodedata.normalize("NFKD", str(dataset.get(keyword) or "").upper().replace("_", " "))
    return "".join(letter for letter in text if not unicodedata.combining(letter)).strip()


def _is_raw(dataset: Any) -> bool:
    return _text(dataset, "PresentationIntentType") == "FOR PROCESSING"


def _require_chest_radiograph(dataset: Any) -> None:
    if (modality := _text(dataset, "Modality")) not in RADIOGRAPHY + UNSPECIFIC:
        raise ValueError(f"the DICOM header gives the modality {modality[:16]!r}, not a radiograph (CR or DX)")
    if part := _other_body_part(dataset):
        raise ValueError(f"the DICOM header gives the body part {part[:32]!r}, not the chest")
    if _is_raw(dataset):
        raise ValueError("raw detector data (FOR PROCESSING); export the image that is FOR PRESENTATION")


def _other_body_part(dataset: Any) -> str | None:
    """A field meant for the body part decides. Free text counts only if it names a part that is listed here."""
    regions = [_text(region, "CodeMeaning") for region in dataset.get("AnatomicRegionSequence") or []]
    for part in (_text(dataset, "BodyPartExamined"), " ".join(regions)):
        if part not in NO_BODY_PART:
            return None if CHEST.search(part) else part
    for description in (_text(dataset, keyword) for keyword in DESCRIPTIONS):
        if CHEST.search(description):
            return None
        if found := OTHER_PART.search(description):
            return found[0]
    return None
