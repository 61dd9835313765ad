import shutil
from pathlib import Path

import numpy as np
import pytest
from pydicom.data import get_testdata_file

from cxrmate.inference.grouping import find_studies

from ..images.dicom_files import dicom


@pytest.fixture
def write(tmp_path, make_image):
    seeds = iter(range(99))

    def write(name, **elements):
        path, image = tmp_path / name, make_image(next(seeds))
        path.parent.mkdir(parents=True, exist_ok=True)
        if elements:
            path.write_bytes(dicom(np.asarray(image), **elements))
        else:
            image.save(path)
        return path

    return write


def studies(*arguments, **options):
    return {job.study_id: [Path(p).name for p in job.images] for job in find_studies(*arguments, **options).jobs}


def test_a_disc(write, tmp_path):
    for name, study in (("a/IM1", "1.1"), ("a/IM2", "1.2"), ("b/IM3", "1.1"), ("b/IM4", ""), ("b/IM5", "")):
        write(name, StudyInstanceUID=study)
    write("a/RAW", StudyInstanceUID="1.1", PresentationIntentType="FOR PROCESSING")
    shutil.copy(tmp_path / "a/IM1", tmp_path / "b/copy")
    for name in ("x.png", "x.jpg", ".thumbnails/t.png", "__MACOSX/x.png"):
        write(name)
    for name in ("DICOMDIR", "test-SR.dcm"):
        shutil.copy(get_testdata_file(name, download=False), tmp_path)
    for name in ("Thumbs.db", "notes.txt", "._x.png", "failed download.png"):
        (tmp_path / name).write_text("<html>")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert studies(tmp_path) == {
        "1.1": ["IM1", "IM3"],
        "1.2": ["IM2"],
        "b/IM4": ["IM4"],
        "b/IM5": ["IM5"],
        **{name: [name] for name in ("failed download.png", "x.jpg", "x.png")},
    }
    assert find_studies(tmp_path).skipped == {
        "hidden": 3,
        "not an image": 4,
        "raw or secondary beside a radiograph": 1,
        "a copy of another": 1,
    }


def test_the_user_says_what_belongs_together(write, tmp_path):
    for name in ("p/1.png", "p/2.png", "q/1.png"):
        write(name)
    assert studies(tmp_path, group="folder") == {"p": ["1.png", "2.png"], "q": ["1.png"]}
    assert studies(tmp_path / "p", group="folder") == {"p": ["1.png", "2.png"]}
    assert list(studies(tmp_path, group="all").values()) == [["1.png", "2.png", "1.png"]]


def test_equal_names_get_distinct_ids_and_a_file_counts_once(write, tmp_path):
    first, second = write("p/1.png"), write("q/1.png")
    assert list(studies([first, second, tmp_path / "p"])) == [str(first), str(second)]


def test_manifests(write, tmp_path):
    (tmp_path / "list").write_text("study_id,image,split\n007,a.png,test\n7,b.png,train\n")
    assert studies(tmp_path / "list", split="test") == {"007": ["a.png"]}
    shutil.copy(tmp_path / "list", tmp_path / "again.csv")
    for inputs, options, cause in (
        ([tmp_path / "list", tmp_path / "again.csv"], {}, "occurs in two inputs"),
        (tmp_path / "list", {"group": "all"}, "says itself"),
        (tmp_path, {}, "no images found; skipped 2"),
        (tmp_path, {"split": "test"}, "only a manifest"),
        (tmp_path / "gone", {}, "no such file"),
    ):
        with pytest.raises(ValueError, match=cause):
            find_studies(inputs, **options)
