"""The API's fields for a reader's page, for context and for a caller's own findings."""

import base64
import io
import zipfile

import numpy as np
import pytest
from PIL import Image

import cxrmate

from ..images.dicom_files import dicom


def test_a_bad_file_costs_only_itself(client, post, files, make_chest, tmp_path):
    visit = dicom(np.asarray(make_chest(3)), StudyInstanceUID="1.9", PatientID="SECRET-one")
    (tmp_path / "visit.dcm").write_bytes(visit)
    (tmp_path / "copy.png").write_bytes((files / "0.png").read_bytes())
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04")
    bad = {
        tmp_path / "cut.zip": ("damaged zip", None),
        files / "notes.txt": ("not a DICOM", None),
        files / "negative.png": ("a negative", "any_image"),
        files / "two.dcm": ("another patient than one.dcm", None),
        tmp_path / "visit.dcm": ("another study than one.dcm", "one_study"),
        tmp_path / "copy.png": ("a copy of 0.png", None),
    }
    good = [files / "one.dcm", files / "0.png"]
    record = post(client, *good, *bad, skip_refused="true").json()
    for refusal, (path, (cause, override)) in zip(record.pop("refused"), bad.items(), strict=True):
        assert (refusal["image"], refusal["override"]) == (path.name, override)
        assert refusal["error"].startswith(path.name) and cause in refusal["error"]
    assert record == post(client, *good).json()

    forced = post(client, *good, *bad, skip_refused="true", any_image="true", one_study="true").json()
    assert forced["images"] == ["one.dcm", "0.png", "negative.png", "visit.dcm"]
    assert "another patient" in post(client, *good, files / "two.dcm", pictures="true").json()["error"]
    answer = post(client, files / "notes.txt", files / "negative.png", skip_refused="true")
    assert (answer.status_code, len(answer.json()["refused"])) == (422, 2)


def test_images_are_left_out_of_a_zip_by_name(client, post, files, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("0.png", "1.png"):
            archive.write(files / name, name)
    record = post(client, tmp_path / "a.zip", leave_out=["a.zip/0.png"]).json()
    assert (record["images"], record["findings"]) == (["a.zip/1.png"], post(client, files / "1.png").json()["findings"])
    assert "every image was left out" in post(client, files / "0.png", leave_out=["0.png"]).json()["error"]
    assert "over the limit of 32" in post(client, *[files / "0.png"] * 33, skip_refused="true").json()["error"]


def test_a_picture_is_the_whole_image_at_up_to_2048_pixels(client, post, make_chest, tmp_path):
    make_chest(0, (2000, 2500)).save(tmp_path / "tall.jpg")
    [picture] = post(client, tmp_path / "tall.jpg", pictures="true").json()["pictures"]
    shown = Image.open(io.BytesIO(base64.b64decode(picture.pop("url").removeprefix("data:image/jpeg;base64,"))))
    assert shown.size == (1638, 2048)
    assert picture == {"width": 2000, "height": 2500, "seen": {"x": 0, "y": 0.1, "width": 1, "height": 0.8}}


def test_locations_and_mentions(full_client, post, files, written):
    paths = [files / "0.png", files / "1.png"]
    record = post(full_client, *paths, locate="true", mentions="true").json()
    assert record["locations"] == cxrmate.locate(paths, written, record["model"])[1:]
    said = [record["mentions"][finding] for finding in record["probabilities"]]
    assert dict(zip(record["probabilities"], said, strict=True)) == {
        "Nodule": "stated",
        "Effusion": "denied",
        "Edema": "not mentioned",
    }
    with_prior = post(full_client, *paths, priors=[files / "2.png"], locate="true").json()
    assert with_prior["locations"] == record["locations"]


def test_context_gives_the_report_of_generate(full_client, client, post, files):
    texts = {"indication": "Cough.", "prior_report": "The lungs are clear."}
    record = post(full_client, files / "0.png", priors=[files / "1.png"], **texts).json()
    [expected] = cxrmate.generate(files / "0.png", record["model"], prior_images=[files / "1.png"], **texts)
    plain = post(full_client, files / "0.png", indication=" ").json()
    sections = [(each["findings"], each["impression"]) for each in (record, expected, plain)]
    assert sections[0] == sections[1] != sections[2]
    assert (record["prior_images"], "prior" in plain) == (["1.png"], False)
    assert "different patients" in post(full_client, files / "one.dcm", priors=[files / "two.dcm"]).json()["error"]
    assert "does not read the indication" in post(client, files / "0.png", indication="Cough.").json()["warnings"][0]


@pytest.mark.parametrize(
    ("fields", "present"),
    [
        ({}, {"Nodule"}),
        ({"present": ["Edema"]}, {"Edema"}),
        ({"present": [""]}, set()),
        ({"with_findings": ["Edema"]}, {"Nodule", "Edema"}),
        ({"without_findings": ["Nodule"]}, set()),
    ],
)
def test_a_callers_findings(full_client, post, files, fields, present):
    assert set(post(full_client, files / "0.png", **fields).json()["present"]) == present


def test_findings_that_cannot_be_followed_are_refused(full_client, client, post, files):
    assert post(full_client, files / "0.png", sensitivity="0.9").json()["settings"] == {"sensitivity": 0.9}
    for server, fields, cause in [
        (client, {"with_findings": ["Edema"]}, "no finding head"),
        (full_client, {"present": ["Gout"]}, "no finding 'Gout'"),
        (full_client, {"with_findings": ["Edema"], "without_findings": ["Edema"]}, "in both"),
        (full_client, {"present": ["Edema"], "with_findings": ["Nodule"]}, "lists all"),
        (full_client, {"sensitivity": "90"}, "sensitivity: "),
    ]:
        answer = post(server, files / "0.png", **fields)
        assert (answer.status_code, cause in answer.json()["error"]) == (422, True)
