import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrmate.metrics import base, load_metric, load_metrics
from cxrmate.metrics.base import Reader


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(["a", "A ", "b", "c", "d", ""]))), st.integers(0, 6))
def test_the_cache_is_bounded_and_changes_no_result(calls, size):
    parsed = []
    read = Reader(lambda texts: parsed.extend(texts) or [text * 2 for text in texts], size)
    for texts in calls:
        assert read(texts) == [text.lower().strip() * 2 for text in texts]
        assert len(read.cache) <= size
    if size >= 5:
        assert len(parsed) == len(set(parsed))


def test_the_cache_keeps_what_was_used_last():
    read = Reader(list, size=2)
    for text in "abac":
        read([text])
    assert list(read.cache) == ["a", "c"]


@pytest.mark.parametrize("name", ["bleu4", "rouge-l", "findings-f1", "abnormal-f1", "chexbert-f1", "radgraph-f1"])
def test_an_empty_prediction_earns_nothing_and_shifts_no_row(name, reports, weights, monkeypatch):
    monkeypatch.setattr(base, "PAIRS_AT_ONCE", 4)
    metric, long = load_metric(name, weights=weights), sorted(reports, key=len)[-3:]
    predictions, references = ["", long[0], " \n", long[1], "", long[2]], [long[1], long[0], *long[1:2] * 3, long[2]]
    assert metric.rewards(predictions, references) == pytest.approx([0, 1, 0, 1, 0, 1])
    assert metric.rewards([], []) == []


def test_a_normal_report_is_rewarded_only_for_a_normal_study():
    predictions = ["All is well.", "All is well.", "", "...", "Effusion. Edema."]
    references = ["No effusion.", "Effusion.", "No effusion.", "No effusion.", "Effusion."]
    assert load_metric("abnormal-f1").rewards(predictions, references) == pytest.approx([1, 0, 0, 0, 2 / 3])


@pytest.mark.parametrize(
    ("predictions", "references", "message"),
    [
        (["a"], ["a", "b"], "1 predictions for 2"),
        ("ab", "ab", "lists"),
        ([None], ["a"], "missing"),
        ([], [], "no reports"),
    ],
)
def test_bad_arguments(predictions, references, message):
    with pytest.raises((TypeError, ValueError), match=message):
        load_metric("findings-f1").score(predictions, references)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"'bleu'.*bleu4, rouge-l"):
        load_metric("bleu")


def test_metrics_on_one_model_share_it(weights):
    first, other, second = load_metrics(["chexbert-f1", "bleu4", "chexbert-macro-f1"], weights=weights)
    assert first.read is second.read is not other.read


def test_the_labeller_needs_only_the_standard_library():
    code = "import sys, cxrmate.metrics.labeller; sys.exit(bool({'numpy', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
