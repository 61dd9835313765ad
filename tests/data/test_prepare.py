import gzip
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from cxrmate.cli.main import main
from cxrmate.data.manifest import read_manifest
from cxrmate.image_reading_cxrmate import read_image

from ..images.dicom_files import dicom

datasets = pytest.importorskip("datasets")


@pytest.fixture
def source(tmp_path, make_image):
    """Writes files below tmp_path/source: text, bytes, or for a number an image."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / "source" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, int):
                make_image(content).save(path)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "source"

    return write


@pytest.fixture
def prepare(tmp_path):
    """The prepared studies as tuples, and the reasons for those left out."""

    def run(kind, source, *options):
        assert main(["prepare", kind, str(source), str(tmp_path / "out"), *map(str, options)]) == 0
        left_out = map(json.loads, (tmp_path / "out/left-out.jsonl").read_text().splitlines())
        studies = [
            (s.study_id, len(s.images), s.findings, s.impression, s.split) for s in read_manifest(tmp_path / "out")
        ]
        return studies, {row["study_id"]: row["reason"] for row in left_out}

    return run


def test_mimic_cxr(source, prepare, capsys, tmp_path):
    rows = ["a,51,1001,train", "b,51,1001,train", "c,52,1102,validate", "d,53,1102,test", "e,54,1102,test"]
    table = gzip.compress("\n".join(["dicom_id,study_id,subject_id,split", *rows]).encode())
    images = "p10/p1001/s51/a", "p10/p1001/s51/b", "p11/p1102/s52/c", "p11/p1102/s53/d", "p11/p1102/s54/e"
    root = source(
        {
            "jpg/mimic-cxr-2.0.0-split.csv.gz": table,
            **{f"jpg/files/{name}.jpg": seed for seed, name in enumerate(images)},
            "text/files/p10/p1001/s51.txt": " FINAL REPORT\n FINDINGS:  Clear\n lungs.\n \n IMPRESSION:  Normal.\n",
            "text/files/p11/p1102/s52.txt": " IMPRESSION: Effusion.",
            "text/files/p11/p1102/s53.txt": " HISTORY: Cough.",
        }
    )
    assert main(["prepare", "mimic-cxr", str(root / "jpg"), str(tmp_path / "out")]) == 1
    assert "--reports" in capsys.readouterr().err
    assert prepare("mimic-cxr", root / "jpg", "--reports", root / "text") == (
        [("51", 2, "Clear lungs.", "Normal.", "train"), ("52", 1, "", "Effusion.", "validation")],
        {"53": "it has neither findings nor an impression", "54": "its report is missing"},
    )
    assert "left out 1: its report is missing" in capsys.readouterr().out


def test_chexpert_plus(source, prepare):
    table = (
        "path_to_image,deid_patient_id,section_findings,section_impression,split\n"
        'train/patient1/study1/view1.jpg,patient1,,"\n 1. Edema.\n 2. Tube.\n",train\n'
        "valid/patient2/study1/view1.jpg,patient2,Clear.,Normal.,valid\n"
        'train/patient1/study1/view2.jpg,patient1,,"\n 1. Edema.\n 2. Tube.\n",train\n'
        "train/patient1/study2/view1.jpg,patient1,,Gone.,train\n"
    )
    names = "train/patient1/study1/view1", "train/patient1/study1/view2", "valid/patient2/study1/view1"
    root = source({"df_chexpert_plus_240401.csv": table, **{f"PNG/{name}.png": 1 for name in names}})
    assert prepare("chexpert-plus", root) == (
        [
            ("patient1_study1", 2, "", "1. Edema. 2. Tube.", "train"),
            ("patient2_study1", 1, "Clear.", "Normal.", "validation"),
        ],
        {"patient1_study2": "an image is missing"},
    )


KAGGLE = {
    "indiana_reports.csv": "uid,image,findings,impression\n1,PA,Clear.,Normal.\n2,PA,Clear.,\n",
    "indiana_projections.csv": "uid,filename,projection\n1,a.png,Frontal\n1,b.png,Lateral\n",
    "images/images_normalized/a.png": 1,
    "images/images_normalized/b.png": 2,
}
NLM = {
    "ecgen-radiology/1.xml": '<eCitation><IUXRId id="1"/><AbstractText Label="FINDINGS">Clear.</AbstractText>'
    '<AbstractText Label="IMPRESSION">Normal.</AbstractText><parentImage id="a"/><parentImage id="b"/></eCitation>',
    "ecgen-radiology/2.xml": '<eCitation><IUXRId id="2"/><AbstractText Label="FINDINGS"/></eCitation>',
    "png/a.png": 1,
    "png/b.png": 2,
}


@pytest.mark.parametrize("files", [KAGGLE, NLM])
def test_openi(source, prepare, files):
    assert prepare("openi", source(files)) == ([("1", 2, "Clear.", "Normal.", None)], {"2": "it has no image"})


@pytest.mark.parametrize("form", ["parquet", "saved"])
def test_rrg24(tmp_path, prepare, make_image, monkeypatch, form):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    text = datasets.Value("string")
    features = datasets.Features(images=datasets.List(datasets.Image()), findings=text, impression=text)

    def split(*reports):
        rows = [{"images": [make_image(1), make_image(2)], "findings": a, "impression": b} for a, b in reports]
        return datasets.Dataset.from_list(rows, features)

    splits = datasets.DatasetDict(train=split(("Clear.", ""), ("", "")), test=split(("to_generate", "")))
    if form == "saved":
        splits.save_to_disk(tmp_path / "source")
    else:
        for name, rows in splits.items():
            rows.to_parquet(tmp_path / f"source/data/{name}-00000-of-00001.parquet")
    assert prepare("rrg24", tmp_path / "source") == (
        [("train-0", 2, "Clear.", "", "train"), ("test-0", 2, None, "", "test")],
        {"train-1": "it has neither findings nor an impression"},
    )
    assert read_image(read_manifest(tmp_path / "out", "test")[0].images[1]).tobytes() == make_image(2).tobytes()


def test_a_manifest_with_free_text_and_bad_studies(source, prepare, make_image, tmp_path):
    pixels = np.asarray(make_image(1))
    rows = ["007,a.png,FINDINGS: Clear. IMPRESSION: Normal.,../../up", "7,a.png,IMPRESSION: Fine.,"]
    rows += [f"{name},{image},IMPRESSION: X.,train" for name, image in (("hip", "h"), ("two", "p"), ("two", "q"))]
    files = {"h": dicom(pixels, BodyPartExamined="HIP"), "p": dicom(pixels), "q": dicom(pixels, PatientID="P2")}
    root = source({"m.csv": "\n".join(["study_id,image,report,split", *rows]), "a.png": 1, **files})
    assert prepare("manifest", root / "m.csv") == (
        [("007", 1, "Clear.", "Normal.", "../../up"), ("7", 1, "", "Fine.", "")],
        {"hip": "an image was refused", "two": "its images are of different patients"},
    )
    assert list(datasets.load_from_disk(tmp_path / "out")) == ["______up", "unassigned"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "source"]


def test_it_can_be_moved_and_is_never_overwritten(source, prepare, tmp_path, make_image, capsys):
    root = source(KAGGLE)
    prepare("openi", root)
    assert main(["prepare", "openi", str(root), str(tmp_path / "out")]) == 1
    assert "never overwritten" in capsys.readouterr().err
    moved = shutil.copytree(tmp_path / "out", tmp_path / "elsewhere")
    shutil.rmtree(root)
    shutil.rmtree(tmp_path / "out")
    (study,) = read_manifest(moved)
    assert read_image(study.images[1]).tobytes() == make_image(2).tobytes()
    assert tuple(moved / name for name in datasets.load_from_disk(moved)["train"][0]["images"]) == study.images


def test_a_failure_leaves_nothing(source, tmp_path, capsys):
    root = source({"m.csv": "study_id,image,findings\n1,gone.png,Clear.\n"})
    assert main(["prepare", "manifest", str(root / "m.csv"), str(tmp_path / "out")]) == 1
    assert "gone.png" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


def test_shrinking(source, prepare, make_image, tmp_path):
    large = make_image(1, (400, 600))
    table = "study_id,image,findings\n" + "".join(f"1,{name},Clear.\n" for name in ("a.jpg", "b", "small.png"))
    inverted = dicom(4095 - np.asarray(large).astype("u2") * 16, bits=12, PhotometricInterpretation="MONOCHROME1")
    root = source({"m.csv": table, "b": inverted, "small.png": 1})
    exif = Image.Exif()
    exif[274] = 6
    large.transpose(Image.Transpose.ROTATE_90).save(root / "a.jpg", quality=95, exif=exif)
    prepare("manifest", root / "m.csv", "--shrink", 100)
    images = list(map(read_image, read_manifest(tmp_path / "out")[0].images))
    assert [image.size for image in images] == [(100, 150), (100, 150), (80, 96)]
    for image in images[:2]:
        assert np.abs(np.asarray(image).astype(int) - np.asarray(large.resize((100, 150)))).mean() < 1.5


def test_real_openi(real_data, prepare, tmp_path):
    studies, left_out = prepare("openi", real_data / "openi")
    expected = read_manifest(real_data / "openi/studies.jsonl")
    assert not left_out
    assert [study[:3] for study in studies] == [
        (s.study_id, len(s.images), " ".join(s.findings.split())) for s in expected
    ]
