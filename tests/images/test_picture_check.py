import csv
import io

import numpy as np
import pydicom
import pytest
import torch
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from pydicom.data import get_testdata_file

from cxrmate.hub.example import example_radiograph
from cxrmate.image_reading_cxrmate import read_image
from cxrmate.imaging import pictures
from cxrmate.imaging.dicom_decoding import decode_pixels
from cxrmate.imaging.levels import deep_to_grey
from cxrmate.imaging.picture_check import WEIGHTS, check_picture, load_network
from cxrmate.imaging.processing import CXRMateImageProcessor
from cxrmate.imaging.studies import read_checked

from .dicom_files import dicom


@pytest.fixture(scope="module")
def chest():
    return read_image(example_radiograph()).reduce(4)


def on_a_screen(image):
    screen = Image.new("L", (1200, 600), 20)
    screen.paste(image, (350, 50))
    return screen


STILL_A_CHEST = {
    "as it is": lambda image: image,
    "mirrored": ImageOps.mirror,
    "tiny": lambda image: image.resize((64, 64)),
    "large": lambda image: image.resize((3000, 2500), Image.Resampling.NEAREST),
    "tilted": lambda image: image.rotate(15, Image.Resampling.BILINEAR),
    "hazy": lambda image: ImageEnhance.Contrast(image).enhance(0.2),
    "dark": lambda image: image.point(lambda shade: 255 * (shade / 255) ** 3),
    "edge-enhanced": lambda image: image.filter(ImageFilter.UnsharpMask(8, 300)),
    "in a white margin": lambda image: ImageOps.expand(image, 300, 255),
    "on a wide screen": on_a_screen,
}


@pytest.mark.parametrize("look", STILL_A_CHEST)
def test_a_chest_passes_however_it_looks(chest, look):
    assert check_picture(STILL_A_CHEST[look](chest)).kind == "frontal"


def test_a_negative_and_a_turned_chest_get_their_cause(chest):
    assert check_picture(ImageOps.invert(chest)).kind == "negative"
    turned = [chest.rotate(angle, expand=True) for angle in (90, 180, 270)]
    assert {check_picture(image).kind for image in [*turned, ImageOps.flip(chest)]} == {"turned"}


@pytest.mark.parametrize("name", ["RG3_J2KI.dcm", "693_J2KR.dcm", "MR2_J2KI.dcm", "JPEG-LL.dcm", "US1_J2KI.dcm"])
def test_other_medical_images_are_refused(name):
    """A lower leg's radiograph, CT, MRI, a bone scan and ultrasound, without the headers that say so."""
    grey = deep_to_grey(decode_pixels(pydicom.dcmread(get_testdata_file(name, download=False))))
    assert check_picture(grey).fault
    assert check_picture(ImageOps.invert(grey)).fault


def test_made_up_pictures_are_refused(make_image):
    chart = Image.new("L", (640, 480), 255)
    ImageDraw.Draw(chart).line([(60, 20), (60, 420), (600, 420), (60, 420), (200, 150), (380, 300), (600, 60)], 0, 3)
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (200, 200), dtype=np.uint8))
    for picture in (chart, noise, Image.radial_gradient("L"), Image.new("L", (1, 1)), *map(make_image, range(30))):
        assert check_picture(picture).fault


def test_the_picture_outranks_the_header(chest, make_image):
    processor = CXRMateImageProcessor(64)
    assert read_checked([dicom(np.asarray(chest), BodyPartExamined="ABDOMEN")], processor).notes["views"] == ["frontal"]
    with pytest.raises(ValueError, match="chest X-ray"):
        read_checked([dicom(np.asarray(make_image(0)), BodyPartExamined="CHEST")], processor)


@pytest.mark.parametrize("kind", ["png", "jpg", "tif"])
def test_a_file_is_decoded_once_and_the_model_sees_the_same_pixels(chest, tmp_path, monkeypatch, kind):
    path, processor, exif = tmp_path / f"a.{kind}", CXRMateImageProcessor(64), Image.Exif()
    exif[274] = 3
    preview = {"save_all": True, "append_images": [chest.reduce(8)]} if kind == "tif" else {}
    chest.rotate(180).save(path, exif=exif, **preview)
    expected, decoded = processor.fit(path), []
    monkeypatch.setattr(
        "cxrmate.image_reading_cxrmate.read_picture", lambda file: decoded.append(1) or pictures.read_picture(file)
    )
    assert read_checked([path], processor).images[0].tobytes() == expected.tobytes()
    assert len(decoded) == 1


def test_the_check_is_small_and_leaves_the_callers_state_alone(chest):
    assert WEIGHTS.stat().st_size < 1_000_000
    expected, state = check_picture(chest), torch.get_rng_state()
    load_network.cache_clear()
    with torch.autocast("cpu"):
        assert check_picture(chest) == expected
    assert torch.equal(torch.get_rng_state(), state)


def test_real_files(real_data):
    def kind(path):
        return check_picture(read_image(io.BytesIO(path.read_bytes()))).kind

    folder = real_data / "radiographs"
    hips, lateral = sorted(folder.glob("RG2*")), folder / "1_IM-0001-3001.dcm.png"
    assert [kind(hip) in ("frontal", "lateral") for hip in hips] == [False, False]
    assert kind(lateral) == "lateral"
    assert {kind(path) for path in folder.rglob("*.*") if path not in (*hips, lateral)} == {"frontal"}


def test_real_views(real_data):
    with (real_data / "openi/indiana_projections.csv").open() as file:
        rows = list(csv.DictReader(file))[::40]
    kinds = [check_picture(read_image(real_data / "openi/images" / row["filename"])).kind for row in rows]
    assert np.mean([kind == row["projection"].lower() for kind, row in zip(kinds, rows, strict=True)]) > 0.98
