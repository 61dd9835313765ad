"""The picture check and zip archives, through the command and `cxrmate.generate`."""

import json
import shutil

import pytest
from PIL import ImageOps

import cxrmate
from cxrmate.imaging import picture_check
from cxrmate.inference.formatting import format_record


@pytest.fixture
def mixed(tmp_path, make_chest, make_image):
    chest, folder = make_chest(0), tmp_path / "mixed"
    folder.mkdir()
    pictures = {"chest": chest, "negative": ImageOps.invert(chest), "other": make_image(0), "turned": chest.rotate(180)}
    for name, picture in pictures.items():
        picture.save(folder / f"{name}.png")
    return folder


def test_wrong_pictures_are_refused_with_the_cause(run, mixed):
    status, (good, *bad) = run(mixed)
    assert (status, good["views"], good["warnings"]) == (3, ["frontal"], [])
    assert "chest.png (frontal)" in format_record(good)
    for record, cause in zip(bad, ("looks like a negative", "does not look like a chest", "looks turned"), strict=True):
        assert record["error"].startswith(f"{record['images'][0]}: it {cause}")
        assert "findings" not in record


def test_one_wrong_picture_refuses_its_study(run, mixed):
    status, [record] = run(mixed / "chest.png", mixed / "other.png", "--one-study")
    assert (status, "other.png: " in record["error"]) == (3, True)


def test_any_image_finishes_the_same_file_and_leaves_a_warning(run, mixed, tiny_model_folder):
    _, first = run(mixed)
    status, records = run(mixed, "--any-image")
    assert (status, records[0]) == (0, first[0])
    assert [record["views"] for record in records[1:]] == [["other"]] * 3
    assert "negative.png: it looks like a negative" in records[1]["warnings"][0]
    assert "Warning:    " in format_record(records[1])
    assert list(cxrmate.generate(mixed, tiny_model_folder, max_new_tokens=4, any_image=True)) == records


def test_a_study_without_a_frontal_view_says_so(run, folder, monkeypatch):
    monkeypatch.setattr(picture_check, "VIEWS", ("lateral", "frontal"))  # no declared package has a lateral film
    status, [record] = run(folder / "0.png")
    assert (status, record["views"], record["warnings"]) == (0, ["lateral"], ["the study has no frontal view"])


def test_a_file_begun_before_records_had_views_is_finished(run, folder, tmp_path):
    _, expected = run(folder)
    old = [{key: value for key, value in record.items() if key not in ("views", "warnings")} for record in expected[:4]]
    (tmp_path / "out.jsonl").write_text("".join(json.dumps(record) + "\n" for record in old))
    assert run(folder) == (0, old + expected[4:])
    assert "(frontal)" not in format_record(old[0])


def test_a_zip_gets_the_folders_reports_and_resumes_until_it_changes(run, folder, make_chest, capsys):
    _, expected = run(folder, output="folder.jsonl")
    archive = shutil.make_archive(folder, "zip", folder)
    status, records = run(archive)
    assert [(r["study_id"], r["findings"]) for r in records] == [(r["study_id"], r["findings"]) for r in expected]
    assert run(archive) == (status, records) == (0, records)
    make_chest(99).save(folder / "3.png")
    assert run(shutil.make_archive(folder, "zip", folder))[0] == 1
    assert "other images" in capsys.readouterr().err
