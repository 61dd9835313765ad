from pathlib import Path

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.data import get_testdata_file

from cxrmate.image_reading_cxrmate import read_image, require_one_patient
from cxrmate.imaging import checks
from cxrmate.imaging.checks import NotAnImageError
from cxrmate.imaging.dicom_decoding import decode_pixels

from .dicom_files import LOSSLESS, dicom, lut

seeded = settings(derandomize=True, deadline=None, max_examples=200)


def distance(file, expected):
    return np.abs(np.asarray(read_image(file)).astype(int) - expected).max()


def sample_file(name):
    return get_testdata_file(name, download=False)


@seeded
@given(
    syntax=st.sampled_from(LOSSLESS),
    bits=st.sampled_from([8, 10, 12, 14, 15, 16]),
    signed=st.booleans(),
    inverted=st.booleans(),
    rescale=st.sampled_from([(1, 0), (2.5, -1024), (-1, 5000)]),
)
def test_any_encoding_shows_the_same_image(shades, syntax, bits, signed, inverted, rescale):
    (slope, intercept), top, low = rescale, 2**bits - 1, -(2 ** (bits - 1)) * signed
    stored = np.rint((255 - shades if inverted != (slope < 0) else shades) * top / 255) + low
    file = dicom(
        stored.astype(f"{'i' if signed else 'u'}{1 if bits == 8 else 2}"),
        syntax,
        bits,
        PhotometricInterpretation="MONOCHROME1" if inverted else "MONOCHROME2",
        RescaleSlope=slope,
        RescaleIntercept=intercept,
        WindowCenter=(low + top / 2) * slope + intercept + 0.5,
        WindowWidth=top * abs(slope) + 1,
    )
    assert distance(file, shades) <= 1


@pytest.mark.parametrize("syntax, bits", [(uid.JPEGBaseline8Bit, 8), (uid.JPEGExtended12Bit, 12)])
def test_lossy_jpeg(shades, syntax, bits):
    assert distance(dicom((shades << bits - 8).astype("u1" if bits == 8 else "u2"), syntax, bits), shades) <= 2


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian])
def test_without_file_meta(shades, syntax):
    assert distance(dicom((shades * 16).astype("u2"), syntax, 12, bare=True), shades) <= 1


@pytest.mark.parametrize("cut", [128, 132])
@pytest.mark.parametrize("syntax", [uid.JPEGLSLossless, uid.DeflatedExplicitVRLittleEndian])
def test_without_preamble(shades, cut, syntax):
    assert distance(dicom(shades.astype("u1"), syntax)[cut:], shades) == 0


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless, uid.JPEGBaseline8Bit])
def test_colour(shades, syntax):
    assert distance(dicom(np.dstack([shades] * 3).astype("u1"), syntax), shades) <= 3


RAMP = np.arange(4096)
DISPLAYS = {
    "no window": ({}, lambda x: x),
    "16 bits claimed": ({"BitsStored": 16, "HighBit": 15}, lambda x: x),
    "first of two windows": ({"WindowCenter": [1024, 9], "WindowWidth": [2048, 9]}, lambda x: (2 * x).clip(0, 1)),
    "window of no width": ({"WindowCenter": 0, "WindowWidth": 0}, lambda x: x),
    "window beside the data": ({"WindowCenter": 30000, "WindowWidth": 100}, lambda x: x),
    "sigmoid": (
        {"WindowCenter": 2048, "WindowWidth": 2048, "VOILUTFunction": "SIGMOID"},
        lambda x: 1 / (1 + np.exp(-8 * (x - 0.5))),
    ),
    "VOI LUT": ({"VOILUTSequence": lut(RAMP**2 // 4095, bits=12)}, lambda x: x**2),
    "VOI LUT that claims 16 bits": ({"VOILUTSequence": lut(RAMP**2 // 4095)}, lambda x: x**2),
    "VOI LUT after a rescale": (
        {"RescaleSlope": 1, "RescaleIntercept": -1024, "VOILUTSequence": lut(RAMP * 16, first=-1024)},
        lambda x: x,
    ),
    "modality LUT": ({"ModalityLUTSequence": lut(RAMP**2 // 4095)}, lambda x: x**2),
    "inverse": ({"PresentationLUTShape": "INVERSE"}, lambda x: 1 - x),
    "inverse, said twice": (
        {"PresentationLUTShape": "INVERSE", "PhotometricInterpretation": "MONOCHROME1"},
        lambda x: 1 - x,
    ),
    "presentation LUT": ({"PresentationLUTSequence": lut(4095 - RAMP, bits=12)}, lambda x: 1 - x),
}


@pytest.mark.parametrize("name", DISPLAYS)
def test_display(shades, name):
    elements, curve = DISPLAYS[name]
    stored = np.rint(shades * 4095 / 255).astype("u2")
    assert distance(dicom(stored, bits=12, **elements), 255 * curve(shades / 255)) <= 1.5


def test_unused_bits_are_ignored(shades):
    stored = (shades * 16).astype("u2")
    assert distance(dicom(stored | 0x8000, bits=12), shades) <= 1
    assert distance(dicom(stored << 4, bits=12, HighBit=15), shades) <= 1


@pytest.mark.parametrize(
    "elements",
    [
        *({"BodyPartExamined": part} for part in ("PORT CHEST", "T?RAX", "BRUST", "RIB", "ABDOMEN")),
        {"BodyPartExamined": "", "SpecificCharacterSet": "ISO_IR 192", "StudyDescription": "흉부"},
        {"BodyPartExamined": "", "SeriesDescription": "PA ARMS UP"},
        {"Modality": "RX"},
        {"BodyPartExamined": "", "Modality": "OT"},
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_no_body_part_or_description_refuses_a_picture(shades, elements):
    assert distance(dicom(shades.astype("u1"), **elements), shades) == 0


@pytest.mark.parametrize(
    "cause, elements",
    [
        ("modality 'CT'", {"Modality": "CT", "PatientName": "Quux"}),
        ("volume or series of 40 frames", {"NumberOfFrames": 40}),
        ("limit of 64,000,000 pixels", {"Rows": 60000, "Columns": 60000}),
        ("FOR PROCESSING", {"PresentationIntentType": "FOR PROCESSING"}),
        ("does not have the size", {"Rows": 50}),
    ],
)
def test_refusals(shades, tmp_path, cause, elements):
    (tmp_path / "IM1").write_bytes(dicom(shades.astype("u1"), uid.JPEG2000Lossless, **elements))
    with pytest.raises(ValueError, match=f"IM1: .*{cause}") as caught:
        read_image(tmp_path / "IM1")
    assert "QUUX" not in str(caught.value).upper()


def test_the_byte_limit_holds_after_inflating(monkeypatch):
    file = dicom(np.zeros((2000, 2000), "u1"), uid.DeflatedExplicitVRLittleEndian)
    monkeypatch.setattr(checks, "MAX_BYTES", 2**20)
    assert len(file) < 2**20
    with pytest.raises(ValueError, match="limit of 1 MiB"):
        read_image(file)


@pytest.mark.parametrize("name", ["DICOMDIR", "test-SR.dcm", "rtplan.dcm"])
def test_dicom_that_is_no_image(name):
    with pytest.raises(NotAnImageError):
        read_image(sample_file(name))


@pytest.fixture(scope="module")
def encodings(shades):
    return [dicom((shades * 16).astype("u2"), syntax, 12) for syntax in [*LOSSLESS, uid.JPEGExtended12Bit]]


@pytest.mark.filterwarnings("ignore")
@seeded
@given(st.data())
def test_a_cut_file_is_an_error_and_never_skipped(encodings, data):
    file = data.draw(st.sampled_from(encodings))
    with pytest.raises(ValueError, match="truncated") as caught:
        read_image(file[: data.draw(st.integers(132, len(file) - 12))])
    assert not isinstance(caught.value, NotAnImageError)


@pytest.mark.filterwarnings("ignore")
@seeded
@given(st.data())
def test_damage_gives_an_image_or_a_value_error(encodings, data):
    file = bytearray(data.draw(st.sampled_from(encodings)))
    for place, byte in data.draw(st.dictionaries(st.integers(128, 900), st.integers(0, 255), min_size=1)).items():
        file[place] = byte
    try:
        assert read_image(file).mode == "L"
    except ValueError as error:
        assert str(error).startswith("image: ")


@pytest.mark.parametrize(
    "packed, plain",
    [
        ("RG1_J2KR.dcm", "RG1_UNCR.dcm"),
        ("693_J2KR.dcm", "693_UNCR.dcm"),
        ("MR_small_jpeg_ls_lossless.dcm", "MR_small.dcm"),
        ("MR_small_RLE.dcm", "MR_small.dcm"),
    ],
)
def test_other_encoders_files(packed, plain):
    pixels = decode_pixels(pydicom.dcmread(sample_file(packed)))
    assert np.array_equal(pixels, pydicom.dcmread(sample_file(plain)).pixel_array)


def test_a_real_monochrome1_chest_has_dark_lungs():
    pixels = np.asarray(read_image(Path(sample_file("RG1_J2KI.dcm"))).resize((10, 10)))
    assert pixels[2, 3] < pixels[6, 5] - 30  # the right apex, and the heart


def test_two_patients(shades):
    def file(**elements):
        return dicom(shades.astype("u1"), **elements)

    require_one_patient([file(PatientName="Doe^J"), file(PatientName="DOE^J^^"), file(PatientID="")])
    for other in (file(PatientID="P2"), file(PatientName="Roe^J")):
        with pytest.raises(ValueError, match="different patients"):
            require_one_patient([file(PatientName="Doe^J"), other])
