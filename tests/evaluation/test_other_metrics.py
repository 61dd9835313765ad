"""Other languages, and users' own metrics."""

import json
import sys

import pytest

from cxrmate.cli.main import main

ITALIAN = ["Versamento pleurico sinistro.", "Frattura della clavicola destra.", "Cuore nei limiti della norma."]
CHINESE = ["左侧胸腔积液。", "右侧锁骨骨折。", "心脏大小正常。"]
OWN = """
calls = []

def SameLength(completions, reference):
    print("working")
    calls.append(len(completions))
    return [float(len(ours) == len(theirs)) for ours, theirs in zip(completions, reference)]

def weight(prompts, completions, weight, **columns):
    return weight

def one_number(completions):
    return 0.5

def other_names(hyps, refs):
    return []
"""


def records(texts):
    return [{"study_id": at, "findings": text} for at, text in enumerate(texts)]


@pytest.mark.parametrize("texts", [ITALIAN, CHINESE])
def test_another_language_gets_chrf_and_no_english_only_score(command, texts, tmp_path):
    options = ["--html", tmp_path / "page.html", "--per-study", tmp_path / "rows.csv"]
    found = command(records(texts[:1] * 3), records(texts), "--json", *options)
    scores = found["findings"]
    assert scores["findings-f1"]["score"] is None and "English only" in scores["findings-f1"]["reason"]
    assert (scores["rouge-l"]["score"] is None) == (texts is CHINESE)
    assert 0.2 < scores["chrf"]["score"] < 0.6
    assert found["labels"] == {} and found["texts"]["findings"]["predictions"]["contradiction_share"] is None
    assert "No score: abnormal-f1 reads English only" in command(records(texts), records(texts))


def test_foreign_predictions_are_not_read_as_normal_but_garble_is_scored(command):
    references = records(["The lungs are clear."] * 3)
    assert "predictions.jsonl is in another" in command(records(ITALIAN), references)
    garble = records(["con con con ular", "de ing x"] * 2)[:3]
    assert command(garble, references, "--json")["findings"]["findings-f1"]["score"] == 1


def test_labels_stand_in_for_reports_in_another_language(command):
    references = [record | {"labels": {"Fracture": at == 1}} for at, record in enumerate(records(ITALIAN))]
    found = command(records(["Clear.", "A fracture.", "Clear."]), references, "--json")
    assert found["both"]["abnormal-f1"]["score"] == found["labels"]["Fracture"]["f1"] == 1
    assert command(records(ITALIAN), references, "--json")["both"]["abnormal-f1"]["score"] is None


@pytest.fixture
def own(tmp_path, monkeypatch):
    (tmp_path / "My_metrics.py").write_text(OWN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each])
    yield
    sys.modules.pop("My_metrics", None)


def test_a_users_metric_has_intervals_and_controls(own, save, studies, capsys):
    path = str(save("studies", studies))
    assert main(["evaluate", path, path, "--json", "--metrics", "My_metrics:SameLength, BLEU4"]) == 0
    found = json.loads(capsys.readouterr().out)["findings"]
    ours = found["My_metrics:SameLength"]
    assert ours["score"] == 1 and ours["interval"] == pytest.approx([1, 1]) and "bleu4" in found
    assert ours["shuffled"]["beaten"] and ours["fixed"]["beaten"]
    assert sum(sys.modules["My_metrics"].calls) <= 2 * (3 * 60 + 256)


def test_a_users_metric_gets_the_manifests_columns(own, command, studies):
    references = [study | {"weight": at if at < 10 else None} for at, study in enumerate(studies)]
    found = command(studies, references, "--json", "--metrics", "My_metrics.py:weight")
    assert found["findings"]["My_metrics.py:weight"]["score"] == pytest.approx(45 / 60)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("My_metrics:one_number", "one finite number for each completion"),
        ("My_metrics:other_names", "asks for `hyps`"),
        ("My_metrics:absent", "has no function absent"),
        ("absent:f", "there is no module absent"),
        ("absent.py:f", "there is no file absent.py"),
    ],
)
def test_a_users_mistake_is_named(own, command, studies, name, message):
    assert message in command(studies, studies, "--metrics", name, status=1)
