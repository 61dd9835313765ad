"""Each metric against its reference implementation."""

from itertools import groupby

import numpy as np
import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from sklearn.metrics import f1_score

from cxrmate.metrics import load_metric, load_metrics
from cxrmate.metrics.labeller import ABNORMAL, LABELS, stated_findings

from .stand_ins import mended_tokenizers, radgraph_package


def close(expected):
    return pytest.approx(expected, abs=1e-5)


def rrg24(texts):
    def runs(chunk):
        return ["".join(run) for _, run in groupby(chunk, lambda character: character.isalnum() or character == "_")]

    return [" ".join(run for chunk in text.lower().split() for run in runs(chunk)) for text in texts]


def check_bleu(predictions, references):
    metric, ours, theirs = load_metric("bleu4"), rrg24(predictions), rrg24(references)
    corpus = sacrebleu.corpus_bleu(ours, [theirs], tokenize="none", smooth_method="none", force=True)
    each = [sacrebleu.sentence_bleu(a, [b], tokenize="none").score / 100 for a, b in zip(ours, theirs, strict=True)]
    assert metric.score(predictions, references) == close(corpus.score / 100)
    assert metric.rewards(predictions, references) == close(each)


def check_rouge(predictions, references):
    metric, scorer = load_metric("rouge-l"), RougeScorer(["rougeL"], use_stemmer=True)
    each = [scores["rougeL"].fmeasure for scores in map(scorer.score, rrg24(references), rrg24(predictions))]
    # `score` and `rewards` would refuse the references that are in another script.
    assert metric.corpus_score(metric.statistics(predictions, references).mean(0)) == close(np.mean(each))
    assert metric.similarities(predictions, references) == close(each)


@pytest.mark.parametrize("check", [check_bleu, check_rouge])
def test_word_overlap(check, pairs):
    check(*pairs)


texts = st.text() | st.lists(st.sampled_from(["lung", "Lungs", "no", "é", ".", "2.5", "\n"])).map(" ".join)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=4))
def test_word_overlap_on_any_text(some_pairs):
    predictions, references = zip(*some_pairs, strict=True)
    check_bleu(predictions, references)
    check_rouge(predictions, references)


@pytest.mark.filterwarnings("ignore:The given NumPy array")
def test_bertscore(pairs):
    import bert_score
    from bert_score.scorer import BERTScorer

    baseline = f"{bert_score.__path__[0]}/rescale_baseline/en/distilbert-base-uncased.tsv"
    arguments = {"num_layers": 5, "lang": "en", "rescale_with_baseline": True, "baseline_path": baseline}
    with mended_tokenizers():
        scorer = BERTScorer("distilbert/distilbert-base-uncased", device="cpu", batch_size=4, **arguments)
        expected = scorer.score(*map(rrg24, pairs), batch_size=4)[2]
    metric = load_metric("bertscore", device="cpu")
    assert metric.rewards(*pairs) == close(expected.tolist())
    assert metric.score(*pairs) == close(expected.mean().item())


def test_chexbert(pairs, weights, monkeypatch):
    from f1chexbert import f1chexbert

    monkeypatch.chdir(weights)  # where the package finds the stand-in for bert-base-uncased
    monkeypatch.setattr(f1chexbert, "CACHE_DIR", str(weights))
    package = f1chexbert.F1CheXbert(device="cpu")
    with mended_tokenizers():
        ours, theirs = (np.array([package.get_label(text) for text in rrg24(side)]) for side in pairs)
    assert 0.2 < ours.mean() < 0.8 and (ours != theirs).mean() > 0.1

    names = ["chexbert-f1", "chexbert-macro-f1", "chexbert-5-f1", "chexbert-5-macro-f1"]
    metrics = load_metrics(names, weights=weights, device="cpu")
    expected = [
        f1_score(theirs[:, columns], ours[:, columns], average=average, zero_division=0)
        for columns in (slice(None), package.target_names_5_index)
        for average in ("micro", "macro")
    ]
    assert [metric.score(*pairs) for metric in metrics] == close(expected)
    each = [
        f1_score(b, a, zero_division=1) * bool(text.strip()) for a, b, text in zip(ours, theirs, pairs[0], strict=True)
    ]
    assert metrics[0].rewards(*pairs) == close(each)


@pytest.mark.filterwarnings("ignore:Document")
def test_radgraph(pairs, weights):
    predictions, references = map(rrg24, pairs)
    with mended_tokenizers():
        means, each, graphs, _ = radgraph_package(weights)(hyps=predictions, refs=references)
    entities = [entity for graph in graphs for entity in graph["entities"].values()]
    assert len({entity["label"] for entity in entities}) == 3
    assert 5 < sum(bool(entity["relations"]) for entity in entities) < len(entities)
    assert len(set(means)) == 3

    metrics = load_metrics(["radgraph-simple-f1", "radgraph-f1", "radgraph-complete-f1"], weights=weights, device="cpu")
    parsed = metrics[0].read([a for a, b in zip(predictions, references, strict=True) if a and b])
    assert [graph["entities"] for graph in parsed] == [graph["entities"] for graph in graphs]
    for metric, mean, rewards in zip(metrics, means, each, strict=True):
        assert metric.score(*pairs) == close(mean)
        assert metric.rewards(*pairs) == close(rewards)


@pytest.mark.parametrize(
    ("name", "labels", "average"),
    [("findings-f1", LABELS, "micro"), ("findings-macro-f1", LABELS, "macro"), ("abnormal-f1", ABNORMAL, "micro")],
)
def test_rule_based_f1(pairs, name, labels, average):
    ours, theirs = ([[label in stated_findings(text) for label in labels] for text in side] for side in pairs)
    assert load_metric(name).score(*pairs) == close(f1_score(theirs, ours, average=average, zero_division=0))


def test_chrf_equals_sacrebleu(pairs):
    from sacrebleu.metrics import CHRF

    (predictions, references), metric, theirs = pairs, load_metric("chrf"), CHRF()
    assert metric.score(*pairs) == pytest.approx(theirs.corpus_score(predictions, [references]).score / 100)
    each = [theirs.sentence_score(ours, [other]).score / 100 for ours, other in zip(*pairs, strict=True)]
    assert metric.rewards(*pairs) == pytest.approx(each)
