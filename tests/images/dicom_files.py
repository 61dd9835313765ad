"""DICOM files made in memory."""

import io

import imagecodecs
import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid
from pydicom.encaps import encapsulate

CODECS = {
    uid.JPEGBaseline8Bit: lambda pixels, bits: imagecodecs.jpeg8_encode(pixels, 100),
    uid.JPEGExtended12Bit: lambda pixels, bits: imagecodecs.jpeg8_encode(pixels, 100, bitspersample=12),
    uid.JPEGLosslessSV1: lambda pixels, bits: imagecodecs.jpeg8_encode(
        _patterns(pixels, bits), lossless=True, bitspersample=bits
    ),
    uid.JPEGLSLossless: lambda pixels, bits: imagecodecs.jpegls_encode(_patterns(pixels, bits)),
    uid.JPEG2000Lossless: lambda pixels, bits: imagecodecs.jpeg2k_encode(
        pixels, codecformat="j2k", reversible=True, bitspersample=bits
    ),
}
LOSSLESS = [*uid.UncompressedTransferSyntaxes, uid.RLELossless, *list(CODECS)[2:]]


def _patterns(pixels, bits):
    return pixels.view(f"u{pixels.itemsize}") & ((1 << bits) - 1)


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def lut(entries, first=0, bits=16):
    table = Dataset()
    table.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries), first, bits])
    table.add_new("LUTData", "OW", np.asarray(entries, "<u2").tobytes())
    return [table]


def dicom(pixels, syntax=uid.ExplicitVRLittleEndian, bits=None, bare=False, **elements):
    """A chest radiograph's file, or without pixels just a header. `bare` leaves out the preamble and file meta."""
    dataset = item(SOPClassUID=uid.ComputedRadiographyImageStorage, SOPInstanceUID="1.2.3.4", StudyInstanceUID="1.2.3")
    dataset.update({"Modality": "CR", "BodyPartExamined": "CHEST", "PatientID": "P1"})
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if syntax == uid.RLELossless else syntax
    if pixels is not None:
        _add_pixels(dataset, pixels, syntax, bits or 8 * pixels.itemsize)
    dataset.update(elements)
    file = io.BytesIO()
    if bare:
        del dataset.file_meta
        dcmwrite(file, dataset, implicit_vr=syntax.is_implicit_VR, little_endian=syntax.is_little_endian)
    else:
        dcmwrite(file, dataset, enforce_file_format=True)
    return file.getvalue()


def _add_pixels(dataset, pixels, syntax, bits):
    dataset.Rows, dataset.Columns = pixels.shape[:2]
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation = (3, "RGB") if pixels.ndim == 3 else (1, "MONOCHROME2")
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 8 * pixels.itemsize, bits, bits - 1
    dataset.PixelRepresentation = int(pixels.dtype.kind == "i")
    if pixels.ndim == 3:
        dataset.PlanarConfiguration = 0
    if syntax in CODECS:
        dataset.add_new("PixelData", "OB", encapsulate([bytes(CODECS[syntax](pixels, bits))], fragments_per_frame=2))
        return
    stored = pixels if syntax.is_little_endian else pixels.byteswap()
    dataset.add_new("PixelData", "OW" if pixels.itemsize > 1 else "OB", stored.tobytes())
    if syntax == uid.RLELossless:
        dataset.compress(syntax, encoding_plugin="pydicom")
