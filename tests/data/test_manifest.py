from dataclasses import replace

import pytest

from cxrmate.data.manifest import read_manifest
from cxrmate.data.study import Study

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
    (tmp_path / "cxrmate-dataset.json").write_text('{"format_version": 99}')
    with pytest.raises(ValueError, match="upgrade cxrmate"):
        read_manifest(tmp_path)
