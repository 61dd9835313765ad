"""Files that break the standard in the ways that real machines and converters do."""

import io

import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames

from cxrmate.image_reading_cxrmate import read_image

from .dicom_files import CODECS, LOSSLESS, dicom, lut
from .test_dicom import RAMP, distance, seeded

pytestmark = pytest.mark.filterwarnings("ignore")
WINDOW = {"WindowCenter": 2048, "WindowWidth": 4096}


@pytest.fixture(scope="module")
def stored(shades):
    return np.rint(shades * 4095 / 255).astype("u2")


def assert_shows(file, shades, inside=np.s_[:, :]):
    """The same picture with usable contrast, whatever its exact window."""
    seen = np.asarray(read_image(file))[inside].astype(int)
    assert np.corrcoef(seen.ravel(), shades.ravel())[0, 1] > 0.99
    assert np.ptp(np.percentile(seen, [1, 99])) > 150


@pytest.mark.parametrize("keyword", ["VOILUTSequence", "ModalityLUTSequence", "PresentationLUTSequence"])
@pytest.mark.parametrize("spare_bytes", [-20, -2, 2, 4096])
def test_a_lut_of_nearly_its_length(shades, stored, keyword, spare_bytes):
    table = lut(RAMP**2 // 4095, bits=12)
    table[0].LUTData = (table[0].LUTData + bytes(4096))[: 8192 + spare_bytes]
    assert distance(dicom(stored, bits=12, **{keyword: table}), shades**2 / 255) <= 2


@pytest.mark.parametrize("kind", ["u1", "<u2"])
@pytest.mark.parametrize("entries", [4094, 4096, 4098])
def test_a_lut_of_8_bits_packed_or_not(shades, stored, kind, entries):
    table = lut(RAMP, bits=8)
    table[0].LUTData = (np.arange(entries).clip(max=4095) // 16).astype(kind).tobytes()
    assert distance(dicom(stored, bits=12, VOILUTSequence=table), shades) <= 1


@pytest.mark.parametrize("entries", [0, 2048, 3000])
def test_a_lut_that_lacks_much_is_damaged(stored, entries):
    table = lut(RAMP, bits=12)
    table[0].LUTData = table[0].LUTData[: 2 * entries]
    with pytest.raises(ValueError, match=f"damaged: its VOILUTSequence has {entries} of 4096"):
        read_image(dicom(stored, bits=12, VOILUTSequence=table))


@settings(seeded, max_examples=80)
@given(st.sampled_from(LOSSLESS), st.sampled_from([13, 14, 16]), st.booleans(), st.sampled_from([None, 12, "true"]))
def test_data_deeper_than_its_header_says(shades, syntax, bits, signed, window):
    bits = 16 if syntax == uid.JPEGLSLossless else bits  # the only depth above 8 that this encoder declares
    low = -(2 ** (bits - 1)) * signed
    pixels = (np.rint(shades * (2**bits - 1) / 255) + low).astype("i2" if signed else "u2")
    elements = {"WindowCenter": low + 2 ** (bits - 1), "WindowWidth": 2**bits} if window == "true" else {}
    elements = {"WindowCenter": 2048 * (not signed), "WindowWidth": 4096} if (window, bits) == (12, 16) else elements
    assert distance(dicom(pixels, syntax, bits, BitsStored=12, HighBit=11, **elements), shades) <= 1


def test_an_overlay_in_the_unused_bits_is_not_depth(shades, stored):
    marked = stored.copy()
    marked[10:40, 10:40] |= 0x1000
    assert distance(dicom(marked, bits=12, **WINDOW), shades) <= 1


@settings(seeded, max_examples=80)
@given(st.sampled_from(list(CODECS)[1:]), st.binary(min_size=1, max_size=40), st.integers(1, 100))
def test_any_padding_after_the_code_stream(shades, stored, syntax, padding, repeats):
    dataset, file = pydicom.dcmread(io.BytesIO(dicom(stored, syntax, 12))), io.BytesIO()
    dataset.PixelData = encapsulate([next(generate_frames(dataset.PixelData, number_of_frames=1)) + padding * repeats])
    dataset.save_as(file)
    assert distance(file, shades) <= 2


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.JPEG2000Lossless])
@pytest.mark.parametrize("byte, count", [(0, 3), (0, 2048), (10, 1), (32, 500), (255, 64), (26, 100)])
def test_padding_after_the_file(shades, stored, syntax, byte, count):
    assert distance(dicom(stored, syntax, 12) + bytes([byte] * count), shades) <= 1


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_decimal_commas(stored, syntax):
    numbers = {"RescaleSlope": "0.55", "RescaleIntercept": "-10.25", "WindowWidth": "1800.5"}
    file = dicom(stored, syntax, 12, WindowCenter=["1000.5", "20.5"], **numbers)
    expected = np.asarray(read_image(file))
    for text in (*numbers.values(), "1000.5", "20.5"):
        file = file.replace(text.encode(), text.replace(".", ",").encode())
    assert distance(file, expected) == 0


def test_a_window_that_is_no_number_is_ignored(shades, stored):
    assert distance(dicom(stored, bits=12, WindowCenter="77.5", WindowWidth=9).replace(b"77.5", b"auto"), shades) <= 1


@pytest.mark.parametrize("border", [0, 65535, "noise"])
@pytest.mark.parametrize("centre, width", [(3000, 2500), (40000, 9000), (14000, 1500), (32768, 65536)])
def test_a_window_that_misses_the_body(shades, border, centre, width):
    framed = np.pad(14000 + 16 * shades, 30, constant_values=0 if border == "noise" else border)
    if border == "noise":
        framed = np.where(framed, framed, np.random.default_rng(0).integers(13000, 13300, framed.shape))
        centre, width = (13100, 500) if centre == 14000 else (centre, width)
    file = dicom(framed.astype("u2"), WindowCenter=centre, WindowWidth=width)
    assert_shows(file, shades, np.s_[30:-30, 30:-30])


def test_a_window_that_hides_only_the_surroundings_is_obeyed(shades):
    framed = np.random.default_rng(0).integers(0, 500, (200, 200))
    framed[52:148, 60:140] = 1000 + 8 * shades
    seen = np.asarray(read_image(dicom(framed.astype("u2"), WindowCenter=2020, WindowWidth=2040)))
    assert np.abs(seen[52:148, 60:140] - shades).max() <= 1


@pytest.mark.parametrize("offset, step", [(32768, 16), (32768, 50), (8192, 16), (60000, 4)])
@pytest.mark.parametrize("elements", [{}, WINDOW, {"WindowCenter": 32768, "WindowWidth": 65536}])
def test_a_large_offset(shades, offset, step, elements):
    pixels = offset + step * shades
    pixels[0] = np.linspace(pixels.max(), 65535, pixels.shape[1])  # the unshielded edge of the detector
    assert_shows(dicom(pixels.astype("u2"), **elements), shades[1:], np.s_[1:])
