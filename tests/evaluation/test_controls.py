from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrmate.evaluation import evaluate, scoring
from cxrmate.evaluation.bootstrap import estimate
from cxrmate.evaluation.controls import Section
from cxrmate.evaluation.joining import read_system
from cxrmate.metrics import load_metric
from cxrmate.metrics.faults import loops


def test_a_faithful_system_beats_its_controls(command, studies):
    printed = command(studies, studies)
    assert printed.count("the system beats both controls") == 3 and "!" not in printed


def test_one_report_for_all_is_called_out(command, studies):
    predictions = [studies[0] | {"study_id": study["study_id"]} for study in studies]
    found = command(predictions, studies, "--json")
    for result in found["findings"].values():
        assert result["shuffled"]["score"] == pytest.approx(result["score"]) and result["shuffled"]["p"] == 1
    printed = command(predictions, studies)
    assert "does not beat the same reports shuffled among the studies on bleu4, rouge-l" in printed
    assert "does not beat one fixed report" in printed and "few distinct texts: 1," in printed


def test_guessing_seldom_passes_for_skill(save, studies, guesses):
    references = save("references", studies)
    results = [evaluate(save("p", guesses(seed)), references, ["abnormal-f1"], resamples=200) for seed in range(1, 21)]
    assert sum(result["both"]["abnormal-f1"]["shuffled"]["beaten"] for result in results) <= 1


def test_the_controls_equal_their_definitions(command, studies, guesses, monkeypatch):
    monkeypatch.setattr(scoring, "STUDIES_AT_ONCE", 5)
    ours, theirs = ([each["findings"] for each in side[:12]] for side in (guesses(), studies))
    others = list(permutations(range(12), 2))
    for name, result in command(guesses()[:12], studies[:12], "--json")["findings"].items():
        score = load_metric(name).score
        shuffled = score([ours[a] for a, _ in others], [theirs[b] for _, b in others])
        assert result["shuffled"]["score"] == pytest.approx(shuffled)
        fixed = result["fixed"].get("text") or theirs[int(result["fixed"]["study_id"][1:])]
        assert result["fixed"]["score"] == pytest.approx(score([fixed] * 12, theirs))
        assert score([fixed] * 12, theirs) >= max(score([text] * 12, theirs) for text in theirs)


def test_listing_every_common_finding_does_not_beat_the_fixed_report(command, studies):
    everything = "Effusion, pneumothorax, nodule, consolidation, edema, fracture and atelectasis."
    predictions = [study | {"findings": everything} for study in studies]
    result = command(predictions, studies, "--json")["findings"]["abnormal-f1"]
    assert result["fixed"]["score"] >= result["score"] == pytest.approx(0.25)


def test_a_small_cache_is_enough_to_parse_each_prediction_about_once(save):
    metric, parsed = load_metric("rouge-l"), Counter()
    parse = metric.read.parse
    metric.read.parse, metric.read.size = lambda texts: parsed.update(texts) or parse(texts), 1024
    ours, theirs = (
        read_system(save(side, [{"study_id": at, "findings": f"{side} {at}"} for at in range(1500)]))
        for side in ("ours", "theirs")
    )
    section = Section(list(theirs.studies.values()), list(range(1500)), ["findings"], [ours], [metric])
    for start in range(0, 1500, scoring.STUDIES_AT_ONCE):
        section.take(range(start, start + scoring.STUDIES_AT_ONCE))
    assert len(parsed) == 3000 and parsed.total() < 3050


def test_the_interval_of_a_mean_is_the_textbook_one():
    values = np.random.default_rng(0).uniform(size=(2500, 1))
    (found,) = estimate(load_metric("rouge-l"), [values], resamples=2000, seed=0)
    half = 1.96 * values.std() / 50
    assert found.summary()["interval"] == pytest.approx([values.mean() - half, values.mean() + half], abs=half / 10)


def test_the_test_is_paired():
    values = np.random.default_rng(0).uniform(size=(100, 1))
    better, worse = estimate(load_metric("rouge-l"), [values + 0.001, values], resamples=999, seed=0)
    assert better.against(worse)["p"] == worse.against(better)["p"] == 0.002
    assert better.against(worse)["beaten"] and not worse.against(better)["beaten"]


def test_comparing_two_systems(command, save, studies, guesses):
    other = save("other", guesses())
    alone = command(guesses(), studies, "--json")["findings"]["bleu4"]
    compared = command(studies, studies, "--compare", other, "--json")["findings"]["bleu4"]["compared"]
    assert [compared["score"], *compared["interval"]] == pytest.approx([alone["score"], *alone["interval"]])
    assert compared["difference"] == pytest.approx(1 - alone["score"]) and compared["beaten"]
    assert "+0.0000  [0.0000, 0.0000]  1.000" in command(guesses(), studies, "--compare", other)
    assert "other.jsonl" in command(studies, studies, "--compare", save("other", studies[1:]), status=1)


def test_the_closing_lines_say_which_system_is_worse(command, save, studies, guesses):
    closing = command(guesses(), studies, "--compare", save("good", studies)).split("\n\n")[-1]
    assert "predictions.jsonl is significantly worse than" in closing and "better" not in closing
    assert "good.jsonl on bleu4, rouge-l, findings-f1, abnormal-f1." in closing
    assert "worse" not in command(studies, studies, "--compare", save("poor", guesses()))
    assert "no significant difference" in command(studies, studies, "--compare", save("same", studies))


def test_contradictions_and_invented_comparisons_are_counted(command, studies):
    predictions = [study | {"findings": "Mild edema.", "impression": "Edema."} for study in studies]
    predictions[:6] = [record | {"impression": "The lungs are clear."} for record in predictions[:6]]
    predictions[30:] = [record | {"findings": "Edema, unchanged from the prior study."} for record in predictions[30:]]
    # Twenty of those that compare had a prior, by the record or by the manifest.
    predictions[40:50] = [record | {"prior": "s0"} for record in predictions[40:50]]
    studies[50:] = [study | {"prior": "s0"} for study in studies[50:]]
    found = command(predictions, studies, "--json", "--metrics", "no-contradiction,no-invented-comparison")
    assert found["texts"]["findings"]["predictions"]["contradiction_share"] == 0
    assert found["texts"]["both"]["predictions"]["contradiction_share"] == 0.1
    assert found["texts"]["both"]["predictions"]["invented_comparison_share"] == 10 / 40
    assert found["both"]["no-contradiction"]["score"] == pytest.approx(0.9)
    assert found["both"]["no-invented-comparison"]["score"] == pytest.approx(50 / 60)
    assert "both: 25% of the texts compare with an earlier study that was not given." in found["verdicts"]


def test_the_signature_changes_with_each_setting(command, studies):
    options = [[], ["--seed", 1], ["--resamples", 300], ["--metrics", "bleu4"], ["--allow-mismatch"]]
    assert len({command(studies, studies, "--json", *each)["signature"] for each in options}) == len(options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Lungs clear. Heart fine. LUNGS CLEAR", True),
        ("the " * 12, True),
        ("of the left lung and " * 4, True),
        ("The left lung is within normal limits. The right lung is within normal limits.", False),
        ("1. Nodule of 2.5 cm. 2. Mass of 7.5 cm.", False),
        ("", False),
    ],
)
def test_loops(text, expected):
    assert loops(text) is expected


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("abcé", min_size=1), min_size=2, unique=True))
def test_a_text_loops_once_it_is_said_twice(words):
    sentence = " ".join(words) + ". "
    assert loops(sentence * 2) and not loops(sentence)


def test_an_impression_that_repeats_the_findings_is_no_loop(command, studies):
    predictions = [study | {"impression": study["findings"]} for study in studies]
    predictions[:15] = [study | {"findings": f"{study['findings']} " * 2} for study in predictions[:15]]
    found = command(predictions, studies, "--json")
    assert [each["predictions"]["looping_share"] for each in found["texts"].values()] == [0.25, 0, 0.25]
    assert "findings: 25% of the texts loop." in found["verdicts"]
