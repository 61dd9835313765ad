"""What the API makes of a request's files: one study, of chest X-rays."""

import zipfile

import numpy as np
import pytest
from PIL import ImageOps

from ..images.dicom_files import dicom


@pytest.fixture
def visits(tmp_path, make_chest):
    """One patient's images: two of a study, and one of another."""
    paths = [tmp_path / f"IM{number}" for number in range(3)]
    for seed, (path, study) in enumerate(zip(paths, ("1.1", "1.1", "1.2"), strict=True)):
        path.write_bytes(dicom(np.asarray(make_chest(seed)), StudyInstanceUID=study))
    return paths


def zipped(paths):
    with zipfile.ZipFile(paths[0].with_name("cd.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.TXT", "Run the viewer.")
        for path in paths:
            archive.write(path, f"DICOM/{path.name}")
    return paths[0].with_name("cd.zip")


def test_two_studies_are_joined_only_on_request(client, post, visits):
    for paths in (visits, [zipped(visits)]):
        answer = post(client, *paths, study_id="named")
        assert (answer.status_code, "IM2 are of different studies" in answer.json()["error"]) == (422, True)
        assert post(client, *paths, one_study="true").json()["views"] == ["frontal"] * 3


def test_two_patients_are_never_joined(client, post, files):
    assert "different patients" in post(client, files / "one.dcm", files / "two.dcm", one_study="true").json()["error"]


def test_a_zip_of_a_study(client, post, visits):
    loose = post(client, *visits[:2]).json()
    assert loose["study_id"] == "1.1"
    assert post(client, zipped(visits[:2])).json() == loose | {"images": ["cd.zip/DICOM/IM0", "cd.zip/DICOM/IM1"]}


def test_a_zip_past_a_limit_is_refused(client, post, visits, monkeypatch):
    monkeypatch.setattr("cxrmate.imaging.checks.MAX_BYTES", 1000)
    assert "larger than the limit" in post(client, zipped(visits[:1])).json()["error"]
    monkeypatch.setattr("cxrmate.inference.listing.MAX_UPLOADED_MEMBERS", 2)
    assert "4 files is over the limit" in post(client, zipped(visits)).json()["error"]


def test_a_wrong_picture_is_refused_unless_any_image(client, post, make_chest, tmp_path):
    ImageOps.invert(make_chest(0)).save(path := tmp_path / "a.png")
    answer = post(client, path)
    assert (answer.status_code, answer.json()["error"].startswith("a.png: it looks like a negative")) == (422, True)
    record = post(client, path, any_image="true").json()
    assert (record["views"], "negative" in record["warnings"][0]) == (["other"], True)
