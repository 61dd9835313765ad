import gzip
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from cxrmate.cli.main import main
from cxrmate.data.labels import label_states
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


@pytest.fixture
def prepared(tmp_path):
    """One field of each prepared study."""
    return lambda field: {study.study_id: getattr(study, field) for study in read_manifest(tmp_path / "out")}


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


def test_mimic_cxrs_context_and_labels(source, prepare, prepared):
    times = {51: "21800506,90014.5", 52: "21800506,213014.5", 53: "21790101,", 54: "21800507,1"}
    root = source(
        {
            "mimic-cxr-2.0.0-split.csv": "dicom_id,study_id,subject_id,split\n"
            + "".join(f"i{study},{study},1001,train\n" for study in times),
            "mimic-cxr-2.0.0-metadata.csv": "dicom_id,StudyDate,StudyTime\n"
            + "".join(f"i{study},{time}\n" for study, time in times.items()),
            "mimic-cxr-2.0.0-chexpert.csv": "subject_id,study_id,Edema,Lung Lesion,Fracture\n1001,51,-1.0,,0.0\n",
            **{f"files/p10/p1001/s{study}/i{study}.jpg": study for study in times},
            **{f"files/p10/p1001/s{study}.txt": f" HISTORY: Day {study}.\n CHEST: Clear." for study in times},
        }
    )
    assert prepare("mimic-cxr", root)[0][0] == ("51", 1, "Clear.", "", "train")
    assert prepared("prior") == {"53": None, "51": "53", "52": "51", "54": "52"}
    assert (prepared("indication")["52"], prepared("patient")["52"]) == ("Day 52.", "1001")
    assert prepared("labels")["51"] == {"Edema": True, "Lung Lesion": False, "Fracture": False}


@pytest.mark.parametrize(
    "column, priors", [("patient_report_date_order", ["p_study10", None]), ("other", [None, "p_study2"])]
)
def test_chexpert_plus_context(source, prepare, prepared, column, priors):
    table = (
        f"path_to_image,deid_patient_id,section_findings,section_impression,split,section_history,{column}\n"
        "train/p/study2/v.jpg,p,,Edema.,train,Short  of breath.,2\ntrain/p/study10/v.jpg,p,,Gone.,train,,1\n"
    )
    images = {"train/p/study2/v.png": 1, "train/p/study10/v.png": 2}
    prepare("chexpert-plus", source({"df_chexpert_plus_240401.csv": table, **images}))
    assert list(prepared("prior").values()) == priors
    assert list(prepared("indication").values()) == ["Short of breath.", None]


def test_nih(source, prepare, prepared, tmp_path):
    rows = ["1_001.png,Effusion|Mass,10,1,PA", "1_000.png,No Finding,9,1,AP", "2_000.png,Hernia,0,2,PA"]
    root = source(
        {
            "Data_Entry_2017_v2020.csv": "Image Index,Finding Labels,Follow-up #,Patient ID,View Position,\n"
            + "\n".join(rows),
            "BBox_List_2017.csv": "Image Index,Finding Label,Bbox [x,y,w,h],,,\n1_001.png,Mass,256,512,128,64\n",
            "test_list.txt": "2_000.png\n",
            "images_001/images/1_000.png": 1,
            "images_001/images/1_001.png": 2,
            "images_002/images/2_000.png": 3,
        }
    )
    assert prepare("nih", root) == (
        [("1_001", 1, None, None, "train"), ("1_000", 1, None, None, "train"), ("2_000", 1, None, None, "test")],
        {},
    )
    assert prepared("prior") == {"1_001": "1_000", "1_000": None, "2_000": None}
    names = ["Pleural Effusion", "Lung Lesion", "Edema", "Fracture"]
    assert label_states(prepared("labels")["1_001"], names) == [True, True, False, None]
    box = {"label": "Mass", "x": 0.25, "y": 0.5, "width": 0.125, "height": 0.0625}
    assert prepared("extra")["1_001"] == {"view": "PA", "boxes": [box]}
    assert datasets.load_from_disk(tmp_path / "out")["test"][0]["labels"]["Hernia"] is True


def test_a_manifest_keeps_all_that_it_says(source, prepare, tmp_path):
    rows = [
        {"study_id": "1", "patient": 7, "labels": {"Edema": True, "Mass": None}, "split": "train", "site": "A"},
        {"study_id": "2", "patient": 7, "findings": "Clear.", "indication": "Cough.", "prior": "1", "split": "test"},
        {"study_id": "3", "findings": "to_generate", "impression": "", "prior": "4", "split": "test", "age": [3]},
        {"study_id": "4", "split": "train"},
    ]
    root = source({"m.jsonl": "\n".join(json.dumps(row | {"images": ["a.png"]}) for row in rows), "a.png": 1})
    prepare("manifest", root / "m.jsonl")
    before, after = ([replace(s, images=()) for s in read_manifest(at)] for at in (root / "m.jsonl", tmp_path / "out"))
    assert after == before
    assert datasets.load_from_disk(tmp_path / "out")["test"]["findings"][:] == ["Clear.", None]


def test_priors_that_are_held_out_or_left_out(source, prepare, prepared, capsys):
    visits = ["train,a.png", "test,a.png", "train,a.png", "train,gone.png", "train,a.png"]
    rows = "".join(f"{day},{visit},P,2024-02-0{day},Clear.\n" for day, visit in enumerate(visits, 1))
    prepare("manifest", source({"m.csv": "study_id,split,image,patient,date,findings\n" + rows, "a.png": 1}) / "m.csv")
    assert prepared("prior") == {"1": None, "2": "1", "3": None, "5": None}
    said = capsys.readouterr().out
    assert "no prior for 1: it is for training, and the study before it is held out" in said
    assert "no prior for 1: the study before it was left out" in said


def test_unclear_dates_are_not_guessed(source, prepare, prepared, caplog):
    table = "study_id,image,patient,date,findings\n1,a.png,P,01/02/2024,A.\n2,a.png,P,02/01/2024,B.\n"
    prepare("manifest", source({"m.csv": table, "a.png": 1}) / "m.csv")
    assert prepared("prior") == {"1": None, "2": None}
    assert "no priors were filled in" in caplog.text


def test_no_identifier_of_a_report_is_stored(source, prepare, tmp_path):
    report = "Patient: Jane Madeup\nFINDINGS: Clear.\nIMPRESSION: Normal.\n\nElectronically signed by Alan Madeup, MD"
    table = f'study_id,image,report,impression\n1,a.png,"{report}",\n2,a.png,,Edema. MRN: Madeup\n'
    studies, _ = prepare("manifest", source({"m.csv": table, "a.png": 1}) / "m.csv")
    assert [study[2:4] for study in studies] == [("Clear.", "Normal."), (None, "Edema.")]
    assert not any(b"Madeup" in path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())


def test_changing_a_prepared_image_leaves_the_original(source, prepare, prepared):
    original = source(KAGGLE) / "images/images_normalized/a.png"
    before = original.read_bytes()
    prepare("openi", original.parents[2])
    prepared("images")["1"][0].write_bytes(b"anonymised")
    assert original.read_bytes() == before


def test_the_hidden_test_set_gives_a_line_for_every_study(tmp_path, make_chest, tiny_model_folder, capsys):
    for seed in (0, 2):
        make_chest(seed).save(tmp_path / f"{seed}.png")
    contents = [(tmp_path / "0.png").read_bytes(), b"broken", (tmp_path / "2.png").read_bytes()]
    rows = [{"images": [{"bytes": content, "path": None}], "findings": "to_generate"} for content in contents]
    table = datasets.Dataset.from_list([row | {"impression": "to_generate"} for row in rows])
    datasets.DatasetDict(test=table).save_to_disk(tmp_path / "hidden")
    data, reports, export = (str(tmp_path / name) for name in ("data", "reports.jsonl", "export"))
    assert main(["prepare", "rrg24", str(tmp_path / "hidden"), data]) == 0
    assert main(["generate", data, "--model", str(tiny_model_folder), "--output", reports]) == 3
    assert main(["evaluate", reports, data, "--export", export]) == 0
    first, _, last = (json.loads(line) for line in (tmp_path / "reports.jsonl").read_text().splitlines())
    lines = (tmp_path / "export/findings.txt").read_bytes().decode().split("\n")
    assert lines == [" ".join(first["findings"].split()), "", " ".join(last["findings"].split()), ""]
    assert [study.study_id for study in read_manifest(data)] == ["test-0", "test-2"]

    # The first release left such a study out altogether.
    (tmp_path / "data/left-out.jsonl").write_text('{"study_id": "test-1", "split": "test", "reason": "refused"}')
    assert main(["evaluate", reports, data, "--export", export]) == 1
    assert "test-1 was left out" in capsys.readouterr().err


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
    "indiana_reports.csv": "uid,indication,findings,impression\n1,Cough,Clear.,Normal.\n2,None.,Clear.,\n",
    "indiana_projections.csv": "uid,filename,projection\n1,a.png,Frontal\n1,b.png,Lateral\n",
    "images/images_normalized/a.png": 1,
    "images/images_normalized/b.png": 2,
}
NLM = {
    "ecgen-radiology/1.xml": '<eCitation><IUXRId id="1"/><AbstractText Label="FINDINGS">Clear.</AbstractText>'
    '<AbstractText Label="INDICATION">Cough</AbstractText>'
    '<AbstractText Label="IMPRESSION">Normal.</AbstractText><parentImage id="a"/><parentImage id="b"/></eCitation>',
    "ecgen-radiology/2.xml": '<eCitation><IUXRId id="2"/><AbstractText Label="FINDINGS">X.</AbstractText></eCitation>',
    "png/a.png": 1,
    "png/b.png": 2,
}


@pytest.mark.parametrize("files", [KAGGLE, NLM])
def test_openi(source, prepare, prepared, files):
    assert prepare("openi", source(files)) == ([("1", 2, "Clear.", "Normal.", None)], {"2": "it has no image"})
    assert prepared("indication") == {"1": "Cough"}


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
    rows += [f"{name},{image},IMPRESSION: X.,train" for name, image in (("ct", "h"), ("two", "p"), ("two", "q"))]
    files = {"h": dicom(pixels, Modality="CT"), "p": dicom(pixels), "q": dicom(pixels, PatientID="P2")}
    root = source({"m.csv": "\n".join(["study_id,image,report,split", *rows]), "a.png": 1, **files})
    assert prepare("manifest", root / "m.csv") == (
        [("007", 1, "Clear.", "Normal.", "../../up"), ("7", 1, "", "Fine.", None)],
        {"ct": "an image was refused", "two": "its images are of different patients"},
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
