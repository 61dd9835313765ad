"""A DICOM file's stored pixel values, from any common transfer syntax.

JPEG, JPEG-LS and JPEG 2000 go to imagecodecs: it is BSD-licensed, frees the GIL and raises on damaged data. Of
pydicom's own plugins for lossless and 12-bit JPEG, one is under the GPL and the other can abort the process.
"""

import struct
from typing import Any

import numpy as np

from cxrmate.imaging.checks import check_jpeg_ending

END_OF_IMAGE = b"\xff\xd9"
FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}


def import_pydicom() -> Any:
    try:
        import pydicom
    except ImportError:
        raise ValueError("reading DICOM needs two more packages: pip install pydicom imagecodecs") from None
    return pydicom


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
    if syntax.is_compressed and len(dataset.PixelData) > 2 * size + 4096:  # pydicom would expand all of it
        raise ValueError("damaged: it holds far more pixel data than its header gives")
    stored = dataset.get("BitsStored") or dataset.BitsAllocated
    unused_low_bits = max(0, min(dataset.get("HighBit") or 0, dataset.BitsAllocated - 1) + 1 - stored)
    options = {"bits_stored": stored + unused_low_bits, "number_of_frames": 1, "allow_excess_frames": False}
    try:
        pixels, _ = pydicom.pixels.get_decoder(syntax).as_array(
            dataset, decoding_plugin="pydicom" if syntax.is_compressed else "", **options
        )
    except (ValueError, RuntimeError) as error:
        raise ValueError(f"truncated or damaged pixel data ({' '.join(str(error).split())[:200]})") from None
    return pixels >> unused_low_bits if unused_low_bits else pixels


def _decode_compressed(dataset: Any, syntax: Any) -> np.ndarray:
    try:
        import imagecodecs
    except ImportError:
        raise ValueError(f"reading {syntax.name} needs one more package: pip install imagecodecs") from None
    pydicom = import_pydicom()
    data = next(pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=1))
    if END_OF_IMAGE not in data.rstrip(b"\0\xff")[-16:]:
        raise ValueError("truncated: the compressed pixel data has no end marker")
    wavelet = syntax in pydicom.uid.JPEG2000TransferSyntaxes
    *shape, bits = _jpeg2000_shape(data) if wavelet else _jpeg_shape(data)
    # The limits were checked on the header, and the decoder allocates by what the data says.
    if shape != [dataset.Rows, dataset.Columns, dataset.get("SamplesPerPixel", 1)]:
        raise ValueError("damaged: the compressed image does not have the size that the DICOM header gives")
    if wavelet:
        pixels = imagecodecs.jpeg2k_decode(data)
    elif syntax in pydicom.uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(data)
    else:
        colours = "RGB" if _is_plain_rgb(dataset, data) else None
        pixels = imagecodecs.jpeg8_decode(data, colorspace=colours, outcolorspace=colours)
        check_jpeg_ending(pixels[0], pixels[-1], bits)
    if pixels.ndim == 3:
        return pixels if pixels.shape[2] == 3 else pixels.transpose(1, 2, 0)
    return _with_sign(pixels, min(bits, dataset.get("BitsStored") or bits), dataset.get("PixelRepresentation") == 1)


def _is_plain_rgb(dataset: Any, data: bytes) -> bool:
    """libjpeg takes colour without a marker for YCbCr."""
    return dataset.get("PhotometricInterpretation") == "RGB" and data[6:10] != b"JFIF"


def _with_sign(pixels: np.ndarray, bits: int, signed: bool) -> np.ndarray:
    """The codecs give bit patterns; the DICOM header says whether the top one of `bits` is a sign."""
    if pixels.dtype.kind == "i" and signed:
        return pixels
    spare = 8 * pixels.itemsize - bits
    return (pixels << spare).view(f"{'i' if signed else 'u'}{pixels.itemsize}") >> spare


def _jpeg_shape(data: bytes) -> tuple[int, int, int, int]:
    """Rows, columns, samples and bits, from the frame header of JPEG or JPEG-LS."""
    at = 2
    while data[at + 1] not in FRAME_MARKERS:
        at += 1 if data[at + 1] == 0xFF else 2 + int.from_bytes(data[at + 2 : at + 4], "big")
    bits, rows, columns, samples = struct.unpack_from(">BHHB", data, at + 4)
    return rows, columns, samples, bits


def _jpeg2000_shape(data: bytes) -> tuple[int, int, int, int]:
    """The same from the SIZ segment, which opens the codestream."""
    right, bottom, left, top, samples, depth = struct.unpack_from(">4I16xHB", data, data.find(b"\xff\x4f\xff\x51") + 8)
    return bottom - top, right - left, samples, (depth & 0x7F) + 1
