import random

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, f1_score, precision_recall_fscore_support, roc_auc_score

from cxrmate.evaluation.bootstrap import draws
from cxrmate.evaluation.probabilities import score_probabilities
from cxrmate.metrics.labeller import ABNORMAL, LABELS, stated_findings


def flags(records, labels=LABELS):
    stated = [stated_findings(f"{record['findings']} {record['impression']}") for record in records]
    return np.array([[label in each for label in labels] for each in stated])


def assert_equals_scikit_learn(table, predictions, references):
    expected = precision_recall_fscore_support(flags(references), flags(predictions), zero_division=0)
    assert list(table) == list(LABELS)
    for key, values in zip(("precision", "recall", "f1", "support"), expected, strict=True):
        assert [entry[key] for entry in table.values()] == pytest.approx(values)


def test_the_table_equals_scikit_learn(command, save, studies, guesses):
    predictions = studies[:25] + guesses()[25:]
    table = command(predictions, studies, "--json", "--compare", save("other", guesses(2)))["labels"]
    assert_equals_scikit_learn(table, predictions, studies)
    assert [each["compared"]["f1"] for each in table.values()] == pytest.approx(
        f1_score(flags(studies), flags(guesses(2)), average=None, zero_division=0)
    )
    edema = table["Edema"]
    wilson = binomtest(edema["found"], edema["support"]).proportion_ci(method="wilson")
    assert edema["recall_interval"] == pytest.approx(list(wilson))
    assert edema["f1_interval"][0] < edema["f1"] < edema["f1_interval"][1]
    assert table["Cardiomegaly"]["recall_interval"] is None


def test_each_group_scores_as_it_would_alone(command, studies, guesses):
    sites = [" North", ["PA", "AP"], 7.0, None]
    references = [study | {"Site Name": sites[at % 4]} for at, study in enumerate(studies)]
    references[0]["Site Name"] = "NORTH."
    groups = command(guesses(), references, "--json", "--by", "site name")["groups"]
    assert sorted(groups) == ["(blank)", "7", "AP+PA", "North"]
    alone = command(guesses()[::4], studies[::4], "--json")
    assert groups["North"]["studies"] == 15
    assert_equals_scikit_learn(groups["North"]["labels"], guesses()[::4], studies[::4])
    for section in ("findings", "impression", "both"):
        for name, found in groups["North"][section].items():
            assert found["score"] == pytest.approx(alone[section][name]["score"]) and found["interval"]
    assert "AP+PA" in command(guesses(), references, "--by", "site_name")
    assert "to group by, it has: site_name" in command(guesses(), references, "--by", "sex", status=1)


def test_a_small_group_has_no_resampled_interval(command, save, studies):
    references = [study | {"patient": at // 2} for at, study in enumerate(studies)]
    options = ["--by", "patient", "--compare", save("other", studies)]
    found = command(studies, references, "--json", *options)["groups"]["3"]["findings"]["bleu4"]
    assert (found["score"], found["interval"]) == (pytest.approx(1), None)
    assert "minus the compared system" in command(studies, references, *options)


def test_labels_stand_in_for_reports_and_unknown_ones_do_not_count(command):
    cases = [
        ("Effusion. Edema.", {"Effusion": 1, "Edema": None}),
        ("Effusion. Edema.", {"Effusion": 0, "Edema": 1}),
        ("Clear. A fracture.", {"Effusion": 1, "Edema": 0}),
    ]
    predictions = [{"study_id": at, "findings": text} for at, (text, _) in enumerate(cases)]
    references = [{"study_id": at, "labels": labels} for at, (_, labels) in enumerate(cases)]
    found = command(
        predictions, references, "--json", "--metrics", "bleu4,abnormal-f1,findings-macro-f1,no-contradiction"
    )
    counts = {
        name: [each[key] for key in ("studies", "found", "invented", "missed")]
        for name, each in found["labels"].items()
    }
    assert counts == {"Edema": [2, 1, 0, 0], "Pleural Effusion": [3, 1, 1, 1]}
    assert found["both"]["abnormal-f1"]["score"] == pytest.approx(4 / 6)
    assert found["both"]["findings-macro-f1"]["score"] == pytest.approx(0.75)
    assert found["both"]["abnormal-f1"]["fixed"]["text"] == "Pleural Effusion. Edema."
    assert found["both"]["no-contradiction"]["score"] == 1
    assert "No score: bleu4 cannot be measured against labels." in found["notes"]


def test_a_report_counts_before_labels_unless_they_are_asked_for(command, studies):
    references = [study | {"labels": ["Cardiomegaly"]} for study in studies]
    references[0] = {"study_id": "s0", "labels": ["Cardiomegaly"]}
    found = command(studies, references, "--json")
    assert found["labels"]["Cardiomegaly"]["support"] == 1 and found["texts"]["findings"]["studies"] == 59
    assert found["both"]["abnormal-f1"]["score"] == pytest.approx(118 / 119)
    assert command(studies, references, "--json", "--use-labels")["labels"]["Cardiomegaly"]["support"] == 60
    assert "no study has `labels`" in command(studies, studies, "--use-labels", status=1)


def test_probabilities_equal_scikit_learn(command, studies):
    choose, truth = random.Random(0), flags(studies, ["Pleural Effusion"])[:, 0]
    given = [round(0.7 * choose.random() + 0.3 * present, 1) for present in truth]  # with ties, and on bins' edges
    predictions = [
        study | {"probabilities": {"effusion": value, "Cardiomegaly": 0.1, "Hernia": value, "Gout": 0.5}}
        for study, value in zip(studies, given, strict=True)
    ]
    references = [study | {"labels": {"Hernia": bool(present)}} for study, present in zip(studies, truth, strict=True)]
    table = command(predictions, references, "--json")["labels"]
    for entry in (table["Pleural Effusion"], table["Hernia"]):
        assert entry["auroc"] == pytest.approx(roc_auc_score(truth, given))
        assert entry["brier"] == pytest.approx(brier_score_loss(truth, given))
        curve = [[each[key] for each in entry["calibration"]] for key in ("observed", "predicted")]
        assert np.allclose(curve, calibration_curve(truth, given, n_bins=10))
        gaps = [abs(each["observed"] - each["predicted"]) * each["studies"] for each in entry["calibration"]]
        assert entry["ece"] == pytest.approx(sum(gaps) / 60)
    assert table["Cardiomegaly"]["auroc"] is None and table["Hernia"]["f1"] is None
    assert "Gout" not in table and "auroc" not in table["Edema"]
    assert "AUROC" in command(predictions, references)


def test_the_interval_of_auroc_is_that_of_resampled_studies():
    random = np.random.default_rng(0)
    truth, given = random.integers(-1, 2, 50), random.integers(0, 9, 50) / 8
    (found,) = score_probabilities(given[:, None], truth[:, None], resamples=100, seed=3)
    known = truth >= 0
    areas = [roc_auc_score(truth[known], given[known], sample_weight=row[known]) for row in next(draws(50, 100, 3))]
    assert found["auroc_interval"] == pytest.approx(np.quantile(areas, [0.025, 0.975]))


def test_probabilities_need_no_reports(command):
    predictions = [{"study_id": at, "probabilities": f'{{"Edema": 0.{at}}}'} for at in range(4)]
    references = [{"study_id": at, "labels": "Edema" if at > 1 else "No Finding"} for at in range(4)]
    assert command(predictions, references, "--json")["labels"]["Edema"]["auroc"] == 1


@pytest.mark.parametrize("bad", [{"Edema": 1.5}, {"Edema": "high"}, [0.1], "{", 3])
def test_bad_probabilities_name_the_study(command, studies, bad):
    predictions = [*studies[:-1], studies[-1] | {"probabilities": bad}]
    assert "predictions.jsonl: study 's59': `probabilities`" in command(predictions, studies, status=1)


def test_nih_labels_as_references(real_data, save):
    from cxrmate.data.manifest import read_manifest
    from cxrmate.evaluation import evaluate

    manifest = real_data / "nih" / "labels.csv"
    studies = read_manifest(manifest, "validation")
    predictions = [{"study_id": study.study_id, "findings": "A pleural effusion."} for study in studies]
    found = evaluate(save("predictions", predictions), manifest, by="view", resamples=100)
    effusions = sum(study.labels["Effusion"] for study in studies)
    assert found["labels"]["Pleural Effusion"]["precision"] == pytest.approx(effusions / len(studies))
    assert set(found["groups"]) == {"AP", "PA"} and set(ABNORMAL) - set(found["labels"]) == {
        "Fracture",
        "Support Devices",
    }
