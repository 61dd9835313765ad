from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrmate.data.labels import label_states
from cxrmate.data.manifest import read_image_lists, read_manifest, warn_of_blank_splits
from cxrmate.data.priors import previous_visits, prior_studies
from cxrmate.data.study import Study

from ..growth import assert_linear

FORMS = {
    "JSON Lines": '{"study_id": "007", "images": ["x/a.png", "x/b.png"], "findings": "Clear."}\n'
    '{"study_id": 7.0, "images": "c.png", "findings": "Big heart.", "age": 3}',
    "a row an image": "Study ID;Image;Findings\n007;x\\a.png;Clear.\n7;c.png;Big\xa0heart.\n007;x\\b.png;\n",
    "pandas' lists": "study_id,images,findings\n007,\"['x/a.png', 'x/b.png']\",Clear.\n7,['c.png'],Big heart.\n",
    "NumPy's lists": "study_id,images,findings\n007,['x/a.png' 'x/b.png'],Clear.\n7,['c.png'],Big heart.\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_studies(tmp_path, form):
    (tmp_path / "m").write_text(FORMS[form], encoding="utf-8")
    assert [replace(study, extra=None) for study in read_manifest(tmp_path / "m")] == [
        Study("007", (tmp_path / "x/a.png", tmp_path / "x/b.png"), "Clear."),
        Study("7", (tmp_path / "c.png",), "Big heart."),
    ]


@pytest.mark.parametrize(
    "text, split, cause",
    [
        ('{"study_id": "1", "images": ["a"]}\n' * 2, None, "line 2: study_id '1' is repeated"),
        ('{"study_id": "1", "images": [3]}', None, "list of paths"),
        ("study_id,image,split\n1,a,train\n1,b,test\n", None, "line 3: `split` differs"),
        ("study_id,image\n,a\n", None, "line 2: the study_id is empty"),
        ("study_id,image\n1,\n", None, "line 2: no image"),
        ('{"study_id": "1", "images": ["a"], "labels": {"Edema": "yes"}}', None, "line 1: `labels` must"),
        ("study_id,image\n", None, "no studies"),
        ("study_id,image,split\n1,a,train\n", "test", "its splits: train"),
    ],
)
def test_errors(tmp_path, text, split, cause):
    (tmp_path / "m").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_manifest(tmp_path / "m", split)


def test_a_prepared_set_of_format_1_opens_and_a_later_one_says_so(tmp_path):
    with pytest.raises(ValueError, match="neither a manifest nor"):
        read_manifest(tmp_path)
    (tmp_path / "cxrmate-dataset.json").write_text('{"format_version": 1}')
    (tmp_path / "studies.jsonl").write_text(
        '{"study_id": "1", "images": ["study-images/000/0-0.png"], "findings": "A.", "impression": "", "split": null}'
    )
    assert read_manifest(tmp_path) == [Study("1", (tmp_path / "study-images/000/0-0.png",), "A.", "")]
    (tmp_path / "studies.jsonl").write_text('{"study_id": "1", "images": ["a"], "impression": "A. Signed by: B"}')
    assert read_manifest(tmp_path)[0].impression == "A."
    (tmp_path / "cxrmate-dataset.json").write_text('{"format_version": 99}')
    with pytest.raises(ValueError, match="upgrade cxrmate"):
        read_manifest(tmp_path)


@pytest.fixture
def read(tmp_path):
    def read(text, split=None):
        (tmp_path / "m").write_text(text)
        return read_manifest(tmp_path / "m", split, need_images=False)

    return read


def test_splits_match_in_any_case_and_blank_ones_are_counted(read, tmp_path, caplog):
    table = "study_id,split\n1,train\n2,Train\n3,\n"
    assert [study.study_id for study in read(table, "TRAIN")] == ["1", "2"]
    assert [study.study_id for study in read_image_lists(tmp_path / "m", "train")[0]] == ["1", "2"]
    warn_of_blank_splits(read(table), "m")
    warn_of_blank_splits(read("study_id,split\n1,\n"), "m")
    assert len(caplog.messages) == caplog.text.count("blank for 1 of 3 studies") == 3


def test_empty_cells_as_r_and_pandas_write_them(read):
    first, second = read("study_id,findings,split,patient,prior,labels\n7,NA,NA,NA,NA,NA\nNA,Clear.,train.,,7.0,\n")
    assert first == Study("7", findings="")
    assert second == Study("NA", findings="Clear.", split="train", prior="7")


def test_a_placeholder_is_no_text(read, tmp_path):
    withheld = Study("1", impression="", withheld=("findings",))
    assert read("study_id,findings,impression\n1,to_generate,\n") == [withheld]
    (tmp_path / "cxrmate-dataset.json").write_text('{"format_version": 1, "kind": "rrg24"}')
    (tmp_path / "studies.jsonl").write_text('{"study_id": "1", "findings": null, "impression": ""}')
    assert read_manifest(tmp_path, need_images=False) == [withheld]


def test_a_footer_in_a_section_is_cut_and_counted(read, caplog):
    assert read("study_id,impression\n1,Normal. Electronically signed by A. Name\n")[0].impression == "Normal."
    assert "cut from 1 of its reports" in caplog.text


@pytest.mark.parametrize(
    "table",
    [
        "study_id,labels\n1,Effusion|Mass\n2,edema\n3,\n",
        "study_id,labels\n1,\"['Effusion', 'Mass']\"\n2,['edema']\n3,\n",
        '{"study_id": 1, "labels": ["Effusion", "Mass"]}\n{"study_id": 2, "labels": ["edema"]}\n{"study_id": 3}',
        '{"study_id": 1, "labels": {"Pleural Effusion": -1, "Nodule": 0, "Mass": 1, "Edema": 0, "Fracture": null}}\n'
        '{"study_id": 2, "labels": {"pleural_effusion": false, "Lung Lesion": 0.0, "Edema": true, "Fracture": NaN}}\n'
        '{"study_id": 3, "labels": NaN}',
    ],
)
def test_a_label_that_the_source_does_not_give_is_unknown(read, table):
    first, second, third = read(table)
    names = ["Pleural Effusion", "Lung Lesion", "Edema", "Fracture"]
    assert label_states(first.labels, names) == [True, True, False, None]
    assert label_states(second.labels, names) == [False, False, True, None]
    assert third.labels is None


def test_context_and_other_columns(read):
    table = "study_id,image,patient,indication,prior,view,site\n2,a,7,Cough.,1,PA,A\n2,b,,,,LL,A\n1,c,7,,,PA,\n"
    later, earlier = read(table)
    assert (later.patient, later.indication, later.extra) == ("7", "Cough.", {"view": ["PA", "LL"], "site": "A"})
    assert (earlier.indication, earlier.prior) == (None, None)
    assert prior_studies([later, earlier]) == {"2": earlier}


@pytest.mark.parametrize(
    "rows, cause",
    [("1,P,9", "not in the manifest"), ("1,P,\n2,Q,1", "another patient's"), ("1,P,1", "must be earlier"),
     ("0,P,1\n1,P,2\n2,P,1", "must be earlier")],
)  # fmt: skip
def test_impossible_priors(read, rows, cause):
    with pytest.raises(ValueError, match=cause):
        prior_studies(read(f"study_id,patient,prior\n{rows}"))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["P", "Q", None]), st.none() | st.integers(0, 4)), max_size=10))
def test_a_prior_is_the_same_patients_latest_earlier_study(visits):
    previous = previous_visits((Study(str(n), patient=patient), time) for n, (patient, time) in enumerate(visits))
    for n, (patient, time) in enumerate(visits):
        earlier = [(p, t) for p, t in visits if patient and p == patient and None not in (t, time) and t < time]
        assert (visits[int(previous[str(n)])] if str(n) in previous else None) == max(earlier, default=None)


def test_time_is_in_proportion_to_a_studys_rows(read):
    assert_linear(lambda count: read("study_id,image,view\n" + "".join(f"1,{n},{n}\n" for n in range(count))))
