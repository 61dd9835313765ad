import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom.data import get_testdata_file

from cxrmate.image_reading_cxrmate import read_image
from cxrmate.inference.grouping import find_studies, uploaded_study

from ..images.dicom_files import dicom, item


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
    return {
        study.study_id: [Path(p).name for p in study.images] for study in find_studies(*arguments, **options).studies
    }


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


def write_dicomdir(path, *listed):
    directory = pydicom.dcmread(get_testdata_file("DICOMDIR", download=False))
    directory.DirectoryRecordSequence = [
        item(DirectoryRecordType="STUDY"),
        *(item(DirectoryRecordType="IMAGE", ReferencedFileID=name.split("/")) for name in listed),
    ]
    directory.save_as(path)


def zipped(folder, name="cd.zip"):
    with zipfile.ZipFile(folder.with_name(name), "w", zipfile.ZIP_DEFLATED) as archive:
        for path in folder.rglob("*"):
            archive.write(path, path.relative_to(folder))
    return folder.with_name(name)


def upload(path):
    file = io.BytesIO(path.read_bytes())
    file.name = path.name
    return file


@pytest.fixture
def disc(write, tmp_path):
    """Two studies, in small letters as Linux shows a disc, beside a viewer's files."""
    for name, study in (("im1", "1.1"), ("im2", "1.1"), ("im3", "1.2")):
        write(f"cd/dicom/{name}", StudyInstanceUID=study)
    for name in ("cd/logo.png", "cd/ihe_pdi/preview.jpg", "cd/viewer/icon.gif", "cd/__MACOSX/x.png"):
        write(name)
    write_dicomdir(tmp_path / "cd/dicomdir", "DICOM/IM1", "DICOM/IM2", "DICOM/IM3")
    return tmp_path / "cd"


def test_a_disc_is_the_same_as_a_folder_a_zip_or_its_dicomdir(disc, tmp_path):
    archive = zipped(disc)
    for source in (disc, archive, disc / "dicomdir", tmp_path, shutil.copy(archive, tmp_path / ".no suffix")):
        assert studies(source) == {"1.1": ["im1", "im2"], "1.2": ["im3"]}
    assert find_studies(archive).skipped == {"hidden": 1, "not an image": 2, "a logo or preview on a DICOM disc": 2}
    [path] = find_studies(archive).studies[1].images
    assert path == f"{archive}/dicom/im3"
    assert read_image(path).tobytes() == read_image(disc / "dicom/im3").tobytes()


def test_a_real_dicomdir():
    plan = find_studies(Path(get_testdata_file("DICOMDIR-reordered", download=False)))
    assert sorted(len(study.images) for study in plan.studies) == [2, 3, 4, 4, 7, 11]


@pytest.mark.filterwarnings("ignore")
def test_a_dicomdir_with_a_missing_or_foreign_file(disc):
    (disc / "dicom/im2").unlink()
    assert studies(disc / "dicomdir") == {"dicom/IM2": ["IM2"], "1.1": ["im1"], "1.2": ["im3"]}
    write_dicomdir(disc / "dicomdir", "../OTHER")
    with pytest.raises(ValueError, match=r"dicomdir: damaged.*not below its folder"):
        find_studies(disc / "dicomdir")


def test_pictures_in_a_zip_group_as_in_a_folder(write, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("p\\1.png", "./p/2.png", "../q/é.png"):
            archive.writestr(name, write(".one.png").read_bytes())
    shutil.copy(tmp_path / "a.zip", tmp_path / "letter.docx")
    assert list(studies(tmp_path)) == ["a.zip/p/1.png", "a.zip/p/2.png", "a.zip/q/é.png"]
    assert studies(tmp_path / "a.zip", group="folder") == {"p": ["1.png", "2.png"], "q": ["é.png"]}
    assert all(read_image(study.images[0]).size == (80, 96) for study in find_studies(tmp_path).studies)


def test_a_bad_zip_gives_its_cause(write, tmp_path):
    image = write("in/IM1", StudyInstanceUID="1.1").read_bytes()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("IM1", image)
    whole = (tmp_path / "a.zip").read_bytes()
    flags, pixel = whole.rindex(b"PK\x01\x02") + 8, len(image) - 100
    for cause, content in {
        "truncated or damaged zip": whole[:-30],
        "password": whole[:flags] + b"\x01" + whole[flags + 1 :],
        "CRC": whole[:pixel] + bytes([whole[pixel] ^ 1]) + whole[pixel + 1 :],
    }.items():
        (path := tmp_path / f"{cause}.zip").write_bytes(content)
        [study] = find_studies(path).studies
        with pytest.raises(ValueError, match=rf"\.zip.*: .*{cause}"):
            read_image(study.images[0])


def test_an_upload_is_one_study_only_if_the_headers_or_the_user_say_so(disc):
    files = [disc / "dicom/im1", disc / "dicom/im2", disc / "dicom/im3"]
    for paths in (files, [zipped(disc)]):
        with pytest.raises(ValueError, match=r"im1 and .*im3 are of different studies"):
            uploaded_study(list(map(upload, paths)))
        assert len(uploaded_study(list(map(upload, paths)), one_study=True)[1]) == 3
    files.pop().unlink()
    study, sources = uploaded_study([upload(zipped(disc)), upload(files[0]), upload(disc / "dicomdir")])
    assert (study.study_id, study.images) == ("1.1", ("cd.zip/dicom/im1", "cd.zip/dicom/im2"))
    assert read_image(sources[1]).tobytes() == read_image(files[1]).tobytes()
    with pytest.raises(ValueError, match=r"no images found.*DICOMDIR without its images"):
        uploaded_study([upload(disc / "dicomdir")])
