"""Full-size radiographs for the benchmarks: a picture, enlarged, with grain that makes files of real sizes."""

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 2544, 3056
GRAIN = 2  # in 8-bit levels; it makes a JPEG file under 2 MB
DICOM_BITS = 12


def radiograph(chest, seed, size=(WIDTH, HEIGHT)):
    """Levels from 0 to 255, as floats."""
    grain = GRAIN * np.random.default_rng(seed).standard_normal(size[::-1], np.float32)
    return (np.asarray(chest.resize(size, Image.Resampling.BICUBIC)) + grain).clip(0, 255)


def save_picture(levels, path):
    Image.fromarray(levels.round().astype(np.uint8)).save(path, quality=95)


def save_dicom(levels, path, compressed):
    """With a window, as machines write it. `compressed` is lossless JPEG 2000."""
    import imagecodecs
    from pydicom import Dataset, encaps, uid

    pixels, dataset = (levels * 2 ** (DICOM_BITS - 8)).astype(np.uint16), Dataset()
    dataset.update({"SOPClassUID": uid.ComputedRadiographyImageStorage, "Modality": "CR"})
    dataset.update({"StudyInstanceUID": uid.generate_uid(), "WindowCenter": 2048, "WindowWidth": 4096})
    dataset.set_pixel_data(pixels, "MONOCHROME2", DICOM_BITS)
    if compressed:
        stream = imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True, bitspersample=DICOM_BITS)
        dataset.add_new("PixelData", "OB", encaps.encapsulate([bytes(stream)]))
        dataset.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    dataset.save_as(path, enforce_file_format=True)
