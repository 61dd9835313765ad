import io
import os
import struct
import subprocess
import sys
import zlib
from unittest.mock import patch

import imagecodecs
import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image
from torchvision.transforms import v2

from cxrmate import CXRMateImageProcessor
from cxrmate.image_reading_cxrmate import read_image
from cxrmate.imaging import resizing
from cxrmate.imaging.checks import MAX_BYTES, NotAnImageError

seeded = settings(derandomize=True, deadline=None, max_examples=60)


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(file, format, **options)
    return file.getvalue()


def distance(source, expected):
    grey = read_image(source)
    assert grey.mode == "L"
    return np.abs(np.asarray(grey).astype(int) - expected).max()


@seeded
@given(st.integers(0, 999), st.integers(20, 300), st.integers(20, 300), st.sampled_from(["L", "RGB"]), st.data())
def test_8_bit_images_keep_the_published_pixels(seed, width, height, mode, data):
    noise = np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8)
    file = saved(
        Image.fromarray(noise).convert(mode), data.draw(st.sampled_from(["PNG", "JPEG", "TIFF", "BMP", "WEBP"]))
    )
    published = v2.Grayscale(3)(v2.PILToTensor()(Image.open(io.BytesIO(file))))
    assert distance(file, published[0].numpy()) == 0


@settings(seeded, max_examples=150)
@given(st.integers(57, 900), st.integers(57, 900), st.sampled_from([64, 224, 384]), st.sampled_from([30_000, 2**20]))
@example(384, 501, 384, 1)
@example(3056, 2544, 384, 2**20)
def test_the_fast_resize_keeps_the_published_pixels(height, width, side, strip):
    noise = torch.randint(256, (1, height, width), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    with patch.object(resizing, "STRIP_PIXELS", strip):
        processor, image = CXRMateImageProcessor(side), Image.fromarray(noise[0].numpy())
        resized, fitted = processor.resized(image), processor.fit(image)
    expected = v2.Resize(side, antialias=True)(noise.repeat(3, 1, 1))[0]
    assert np.array_equal(resized, expected)
    assert np.array_equal(fitted, v2.CenterCrop(side)(expected))


def test_grey_saved_in_colour_gets_the_published_grey(make_image):
    image = make_image(1, (900, 700)).convert("RGB")
    image.putpixel((5, 400), (200, 30, 90))
    assert distance(image, v2.Grayscale()(v2.PILToTensor()(image))[0].numpy()) == 0


def test_every_colour_gets_the_published_grey():
    colours = np.arange(2**24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)[..., :3].copy()
    published = v2.Grayscale()(torch.from_numpy(colours).permute(2, 0, 1))[0].numpy()
    assert np.array_equal(read_image(Image.fromarray(colours)), published)


@seeded
@given(st.integers(0, 999), st.integers(8, 16), st.sampled_from(["PNG", "TIFF"]), st.booleans())
def test_any_depth_stored_in_16_bits_looks_the_same(make_image, seed, bits, format, opened):
    shades = np.asarray(make_image(seed)).astype(int)
    file = saved(np.rint(shades * (2**bits - 1) / 255).astype(np.uint16), format)
    assert distance(Image.open(io.BytesIO(file)) if opened else file, shades) <= 1


DEEP = {
    "signed": lambda a: (a * 16 - 2048).astype("i2"),
    "unsigned 32": lambda a: (a * 0x01010101).astype("u4"),
    "signed 32": lambda a: (a * 16).astype("i4"),
    "float to 1": lambda a: (a / 255).astype("f4"),
    "float to 255": lambda a: a.astype("f4"),
    "float about 0": lambda a: (a / 127.5 - 1).astype("f4"),
    "double": lambda a: a / 255,
    "12-bit RGB": lambda a: np.dstack([a * 16] * 3).astype("u2"),
}


@pytest.mark.parametrize("kind", DEEP)
@pytest.mark.parametrize("options", [{}, {"byteorder": ">", "compression": "lzw"}])
def test_deep_tiff(shades, kind, options):
    assert distance(imagecodecs.tiff_encode(DEEP[kind](shades), **options), shades) <= 1


@pytest.mark.parametrize("colours, alpha", [(1, 1), (3, 0), (3, 1)])
def test_12_bits_in_a_colour_png(shades, colours, alpha):
    file = imagecodecs.png_encode(np.dstack([shades * 16] * colours + [shades * 0 + 65535] * alpha).astype("u2"))
    assert distance(file, shades) <= 1
    assert distance(Image.open(io.BytesIO(file)), shades) <= 1


def test_white_is_zero(shades):
    assert distance(imagecodecs.tiff_encode((65535 - shades * 257).astype("u2"), photometric="miniswhite"), shades) == 0


def test_a_bright_label_does_not_darken_12_bits(shades):
    pixels, expected = (shades * 16).astype("u2"), shades.copy()
    pixels[:20, :20], expected[:20, :20] = 65535, 255
    assert distance(saved(pixels), expected) <= 1


def test_a_narrow_range_is_stretched(shades):
    stretched = (shades - shades.min()) * 255 / np.ptp(shades)
    assert distance(saved((30000 + shades * 8).astype("u2")), stretched) <= 1


@pytest.mark.parametrize("mode", ["P", "PA", "LA", "RGBA", "CMYK", "YCbCr", "I", "F", "I;16", "I;16B"])
def test_modes(shades, mode):
    assert distance(Image.fromarray(shades.astype("u1")).convert(mode), shades) <= 2


def test_transparent_parts_are_black(shades):
    alpha = np.where(np.arange(shades.shape[1]) < 10, 0, 255) + shades * 0
    assert distance(saved(np.dstack([shades] * 3 + [alpha]).astype("u1")), shades * (alpha > 0)) <= 1


@pytest.mark.parametrize(
    "format, scale", [("PNG", 1), ("PNG", 257), ("TIFF", 1), ("TIFF", 257), ("JPEG", 1), ("WEBP", 1)]
)
@pytest.mark.parametrize("orientation, stored", [(2, np.fliplr), (3, np.flip), (6, np.rot90), (5, np.transpose)])
def test_exif_orientation_is_applied_once(shades, format, scale, orientation, stored):
    exif = Image.Exif()
    exif[274] = orientation
    options = {"quality": 100} if format in ("JPEG", "WEBP") else {}
    file = saved(stored(shades * scale).astype("u1" if scale == 1 else "u2"), format, exif=exif, **options)
    for source in (file, Image.open(io.BytesIO(file))):
        assert distance(read_image(source), shades) <= 5


def test_every_kind_of_source_whatever_the_name(shades, tmp_path):
    path = tmp_path / "really a png.dcm"
    path.write_bytes(saved(shades.astype("u1")))
    with path.open("rb") as file:
        assert [distance(source, shades) for source in (path, str(path), path.read_bytes(), file, file)] == [0] * 5
    grey = read_image(path)
    assert read_image(grey) is grey


def test_a_preview_page_is_no_volume(shades):
    image = Image.fromarray(shades.astype("u1"))
    assert distance(saved(image, "TIFF", save_all=True, append_images=[image.reduce(4)]), shades) == 0


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">IIB4x", width, height, 8)) + chunk(b"IDAT")


def frames(a, format):
    return saved(a, format, save_all=True, append_images=[Image.fromarray(a[::-1])])


REFUSED = [
    ("blank", lambda a: saved(a * 0 + 7)),
    ("blank", lambda a: saved(np.pad(np.full((4, 4), 255, "u1"), 100))),
    ("blank", lambda a: saved(a.astype("u2") % 2 + 2000)),
    ("truncated", lambda a: saved(a)[:-200]),
    ("truncated", lambda a: saved(a)[:-200] + bytes(200)),
    ("truncated", lambda a: saved(a, "JPEG")[:-300]),
    ("truncated", lambda a: saved(a, "JPEG")[:-300] + b"\xff\xd9"),
    ("truncated", lambda a: saved(a, "WEBP")[:-100] + bytes(100)),
    ("truncated", lambda a: saved(a, "TIFF")[:-300]),
    ("volume", lambda a: frames(a, "TIFF")),
    ("volume", lambda a: frames(a, "PNG")),
    ("NaN", lambda a: saved(np.where(a > 99, np.nan, a).astype("f4"), "TIFF")),
    ("limit of 64,000,000 pixels", lambda a: png_header(9000, 9000)),
    ("limit of 64,000,000 pixels", lambda a: png_header(90000, 90000)),
    ("strip", lambda a: png_header(60000, 2)),
    ("empty", lambda a: b""),
    ("not a DICOM, PNG", lambda a: b"BMI,age\n" * 20),
]


@pytest.mark.parametrize("cause, make", REFUSED)
def test_refusals_name_the_file_and_the_cause(shades, tmp_path, cause, make):
    (tmp_path / "x.png").write_bytes(make(shades.astype("u1")))
    with pytest.raises(ValueError, match=rf"x\.png: .*{cause}"):
        read_image(tmp_path / "x.png")


def test_files_that_cannot_be_opened(tmp_path):
    with pytest.raises(ValueError, match=r"gone\.png: No such file"):
        read_image(tmp_path / "gone.png")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(NotAnImageError):
        read_image(tmp_path / "pipe")
    with (tmp_path / "huge.png").open("wb") as file:
        file.write(png_header(100, 100))
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(ValueError, match="limit of 256 MiB"):
        read_image(tmp_path / "huge.png")


@pytest.mark.filterwarnings("ignore")
@settings(seeded, max_examples=200)
@given(st.sampled_from(["PNG", "JPEG", "TIFF", "BMP", "WEBP"]), st.floats(0, 1))
def test_a_cut_file_is_refused_or_whole(shades, format, share):
    file = saved(shades.astype("u1"), format)
    try:
        grey = read_image(file[: int(share * len(file))])
    except ValueError:
        return
    assert grey.tobytes() == read_image(file).tobytes()


def test_pictures_need_no_dicom_packages(shades, tmp_path):
    (tmp_path / "a").write_bytes(saved((shades * 16).astype("u2"), "TIFF"))
    (tmp_path / "b").write_bytes(bytes(128) + b"DICM")
    script = (
        "import sys; sys.modules.update(pydicom=None, imagecodecs=None)\n"
        "from cxrmate.image_reading_cxrmate import read_image\n"
        "print(read_image('a').size); read_image('b')"
    )
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "(80, 96)\n"
    assert "b: reading DICOM needs two more packages" in result.stderr


def test_real_forms_of_one_image(real_data):
    folder = real_data / "radiographs" / "same_image"
    reference = np.asarray(Image.open(folder / "reference_8bit.png")).astype(int)
    for path in folder.iterdir():
        pixels = np.asarray(read_image(path)).astype(int)
        if "voilut" in path.name:  # the same up to a rising curve
            curve = [pixels[reference == level].mean() for level in np.unique(reference)]
            assert np.abs(pixels - np.interp(reference, np.unique(reference), curve)).max() <= 2
            assert np.diff(curve).min() >= 0
        else:
            assert np.abs(pixels - reference).mean() <= 1, path.name
