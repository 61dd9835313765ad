"""A DICOM file's stored pixel values, from any common transfer syntax.

JPEG, JPEG-LS and JPEG 2000 go to imagecodecs: it is BSD-licensed, frees the GIL and raises on damaged data. Of
pydicom's own plugins for lossless and 12-bit JPEG, one is under the GPL and the other can abort the process.
"""

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cxrmate.imaging.checks import MAX_QUOTED, check_jpeg_ending
from cxrmate.imaging.levels import sample

END_OF_IMAGE = b"\xff\xd9"
FILL_BYTE = 0xFF
FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}  # of JPEG and JPEG-LS; those three mark tables
JFIF_MARK_AT = 6
JPEG2000_START = b"\xff\x4f\xff\x51"  # the code stream's first marker, and that of its SIZ segment
JPEG2000_DEPTH = 0x7F  # the bits of a component's byte that hold its depth less one; the last is its sign
RLE_GROWTH, RLE_HEADER_BYTES = 2, 4096  # bounds on what run-length coding adds to data that does not shrink
MORE_TEARS = 2  # a picture with this many times the sharp edges of another reading of it is misread


class Frame(NamedTuple):
    """What a code stream says of itself."""

    shape: tuple[int, int, int]  # rows, columns and samples
    bits: int
    at: int  # where in the data it says so


def import_pydicom() -> Any:
    try:
        import pydicom
    except ImportError:
        raise ValueError("reading DICOM needs two more packages: pip install pydicom imagecodecs") from None
    return pydicom


def number(dataset: Any, keyword: str) -> float | None:
    """The first of an element's values, if it is a number. Some machines write their language's decimal comma."""
    value = dataset.get(keyword)
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        value = value[0] if value else None
    try:
        parsed = float(str(value).replace(",", "."))
    except ValueError:
        return None
    return parsed if math.isfinite(parsed) else None


def decode_pixels(dataset: Any) -> np.ndarray:
    """(rows, columns), or (rows, columns, 3) in RGB."""
    uid = import_pydicom().uid
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    syntax = dataset.file_meta.TransferSyntaxUID
    if dataset.get("SamplesPerPixel", 1) not in (1, 3):
        raise ValueError(f"{dataset.SamplesPerPixel} samples a pixel is neither grey nor colour")
    if syntax in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes):
        return _decode_compressed(dataset, syntax)
    if syntax not in (*uid.UncompressedTransferSyntaxes, uid.RLELossless):
        raise ValueError(f"the transfer syntax {syntax.name!r} is not supported")
    return _decode_plain(dataset, syntax)


def _decode_plain(dataset: Any, syntax: Any) -> np.ndarray:
    pydicom = import_pydicom()
    size = dataset.Rows * dataset.Columns * dataset.get("SamplesPerPixel", 1) * dataset.BitsAllocated // 8
    if (
        syntax.is_compressed and len(dataset.PixelData) > RLE_GROWTH * size + RLE_HEADER_BYTES
    ):  # pydicom would expand all of it
        raise ValueError("damaged: it holds far more pixel data than its header gives")
    stored = dataset.get("BitsStored") or dataset.BitsAllocated
    unused_low_bits = max(0, min(dataset.get("HighBit") or 0, dataset.BitsAllocated - 1) + 1 - stored)
    options = {"correct_unused_bits": False, "number_of_frames": 1, "allow_excess_frames": False}
    try:
        pixels, _ = pydicom.pixels.get_decoder(syntax).as_array(
            dataset, decoding_plugin="pydicom" if syntax.is_compressed else "", **options
        )
    except (ValueError, RuntimeError) as error:
        raise ValueError(f"truncated or damaged pixel data ({' '.join(str(error).split())[:MAX_QUOTED]})") from None
    if pixels.dtype.kind != "f" and (bits := stored + unused_low_bits) < 8 * pixels.itemsize:
        pixels = _without_unused_bits(pixels, bits)
    return pixels >> unused_low_bits if unused_low_bits else pixels


def _without_unused_bits(pixels: np.ndarray, bits: int) -> np.ndarray:
    """Higher bits can hold an overlay or rubbish. But if dropping them tears the picture, they are part of it."""
    signed, fits = pixels.dtype.kind == "i", _fits(pixels, bits)
    if fits and not signed:
        return pixels
    masked = _with_sign(pixels, bits, signed)
    torn = not fits and _tears(masked) > MORE_TEARS * _tears(pixels)
    return pixels if torn else masked


def _fits(pixels: np.ndarray, bits: int) -> bool:
    return int(pixels.min()) >= 0 and int(pixels.max()) < 1 << bits


def _tears(pixels: np.ndarray) -> int:
    """How many neighbours lie more than half the picture's range apart, as they do where values wrap round."""
    values = sample(pixels).astype(np.float64)
    return int(np.count_nonzero(np.abs(np.diff(values)) > np.ptp(values) / 2))


def _decode_compressed(dataset: Any, syntax: Any) -> np.ndarray:
    try:
        import imagecodecs
    except ImportError:
        raise ValueError(f"reading {syntax.name} needs one more package: pip install imagecodecs") from None
    pydicom = import_pydicom()
    data = next(pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=1))
    wavelet = syntax in pydicom.uid.JPEG2000TransferSyntaxes
    frame = _jpeg2000_frame(data) if wavelet else _jpeg_frame(data)
    if (end := data.rfind(END_OF_IMAGE, frame.at)) < 0:
        raise ValueError("truncated: the compressed pixel data has no end marker")
    data = data[: end + len(END_OF_IMAGE)]  # writers pad it with any number of any bytes
    # The limits were checked on the header, and the decoder allocates by what the data says.
    if frame.shape != (dataset.Rows, dataset.Columns, dataset.get("SamplesPerPixel", 1)):
        raise ValueError("damaged: the compressed image does not have the size that the DICOM header gives")
    if wavelet:
        pixels = imagecodecs.jpeg2k_decode(data)
    elif syntax in pydicom.uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(data)
    else:
        colours = "RGB" if _is_plain_rgb(dataset, data) else None
        pixels = imagecodecs.jpeg8_decode(data, colorspace=colours, outcolorspace=colours)
        check_jpeg_ending(pixels[0], pixels[-1], frame.bits)
    if pixels.ndim == 3:
        return pixels if pixels.shape[2] == 3 else pixels.transpose(1, 2, 0)
    signed = dataset.get("PixelRepresentation") == 1
    if signed and pixels.dtype.kind == "i":
        return pixels
    stored = min(frame.bits, dataset.get("BitsStored") or frame.bits)
    return _with_sign(pixels, stored if _fits(pixels, stored) else frame.bits, signed)  # the code stream's depth wins


def _is_plain_rgb(dataset: Any, data: bytes) -> bool:
    """libjpeg takes colour without a marker for YCbCr."""
    return dataset.get("PhotometricInterpretation") == "RGB" and not data.startswith(b"JFIF", JFIF_MARK_AT)


def _with_sign(pixels: np.ndarray, bits: int, signed: bool) -> np.ndarray:
    """The lowest `bits` of each pixel as a number. The DICOM header says whether the top one is a sign."""
    spare = 8 * pixels.itemsize - bits
    shifted = (pixels << spare).astype(pixels.dtype.newbyteorder("="), copy=False)
    return shifted.view(f"{'i' if signed else 'u'}{pixels.itemsize}") >> spare


def _jpeg_frame(data: bytes) -> Frame:
    """From the frame header of JPEG or JPEG-LS. A segment is a marker of two bytes, then its length in two more."""
    at = 2
    while data[at + 1] not in FRAME_MARKERS:
        at += 1 if data[at + 1] == FILL_BYTE else 2 + struct.unpack_from(">2xH", data, at)[0]
    bits, rows, columns, samples = struct.unpack_from(">4xBHHB", data, at)
    return Frame((rows, columns, samples), bits, at)


def _jpeg2000_frame(data: bytes) -> Frame:
    at = data.find(JPEG2000_START)
    right, bottom, left, top, samples, depth = struct.unpack_from(">8x4I16xHB", data, at)
    return Frame((bottom - top, right - left, samples), (depth & JPEG2000_DEPTH) + 1, at)
