"""Training the finding head, and calibrating it."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import cxrmate
from cxrmate.configuration_cxrmate import UNKNOWN
from cxrmate.data.collation import Example
from cxrmate.data.study import Study
from cxrmate.encoders.finding_head import FindingHead
from cxrmate.trainer import sft
from cxrmate.trainer.calibration import calibrate, calibration_of
from cxrmate.trainer.validation import follows_prompt, head_scores, prompt_probes

REPORTS = {True: "Il cuore è ingrandito.", False: "Cuore nella norma, senza versamento."}
ARCHITECTURE = {
    "vision_config": {"backbone": "test_vit", "image_size": 160, "pooled_grid": 1},
    "text_config": {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2},
    "finding_labels": ["cuore", "macchia", "mai"],
}


def picture(seed, bright, striped):
    pixels = np.random.default_rng(seed).integers(0, 60, (160, 160)) + 100 * bright
    pixels[::2] += 80 * striped
    return Image.fromarray(pixels.astype(np.uint8))


def test_labels_teach_the_head_and_reports_follow_it_in_any_language(arguments, history, tmp_path):
    """Only studies without a report tell the stripes. Nothing tells the third finding."""
    rows = []
    for n in range(48):
        bright, striped = bool(n % 2), bool(n // 2 % 2)
        picture(n, bright, striped).save(tmp_path / f"{n}.png")
        told = (
            {"labels": {"cuore": bright}, "findings": REPORTS[bright]}
            if n // 4 % 2
            else {"labels": {"macchia": striped}}
        )
        rows.append({"study_id": n, "images": [f"{n}.png"], "split": "train" if n < 32 else "validation", **told})
    (tmp_path / "m.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = {
        "model": None,
        "architecture": json.dumps(ARCHITECTURE),
        "dataset": tmp_path / "m.jsonl",
        "augment": False,
    }
    options |= {"eval_strategy": "steps", "eval_steps": 80, "max_steps": 80, "max_new_tokens": 20}
    sft.main(arguments(**options, learning_rate=1e-2, encoder_learning_rate=1e-3, per_device_train_batch_size=8))
    assert (history("eval_finding_auroc"), history("eval_finding_f1")) == ([1], [1])

    model, processor = cxrmate.load(tmp_path / "run", "cpu")
    studies = [[picture(99, True, False)], [picture(98, False, True)]]
    inputs = processor(images=studies, sections="findings")
    seen = model.model.see(inputs["input_ids"], inputs["pixel_values"])
    assert seen.prompted.tolist() == [[True, False, False], [False, True, False]]
    assert [report["findings"] for report in processor.decode_reports(model.generate(**inputs))] == list(
        REPORTS.values()
    )


def test_a_decoder_that_stops_saying_its_prompt_is_noticed():
    names, study = ["Edema", "Cardiomegaly", "Mine"], Study("a", (Path("a.png"), Path("b.png")))
    train = [Example(study, "", {"Edema": True, "Cardiomegaly": True}), Example(study, "", {"Edema": False})]
    probes = prompt_probes(names, train, [Example(study, "The lungs are clear.")])
    said = [" ".join(f"{name}." for name, state in probe.present.items() if state) for probe in probes]
    assert {"Edema.", "Cardiomegaly.", "Edema. Cardiomegaly."} == set(said)
    assert follows_prompt(probes, said) == 1
    assert follows_prompt(probes[:2], ["Edema.", "No cardiomegaly."]) == pytest.approx(2 / 3)
    assert prompt_probes(names, train, [Example(study, REPORTS[False])]) == []


def test_labels_alone_are_refused_for_a_model_without_a_head(arguments, rewritten):
    labelled = rewritten(lambda row: row | {"findings": None, "impression": None, "labels": ["Edema"]})
    with pytest.raises(ValueError, match="no finding head"):
        sft.main(arguments(dataset=labelled))


def test_a_trained_model_takes_another_list_of_findings(arguments, saved, weights):
    start = saved(finding_labels=["Edema", "Cardiomegaly"])
    sft.main(arguments(model=start, architecture='{"finding_labels": ["Cardiomegaly", "Mine"]}', learning_rate=0))
    before, after = weights("start"), weights()
    assert torch.equal(after["model.finding_embeddings.weight"][:2], before["model.finding_embeddings.weight"][2:])
    name = "model.encoder.finding_head.classifier.weight"
    assert torch.equal(after[name][0], before[name][1])


@pytest.fixture
def overconfident():
    """A head, and logits that are twice too steep and too high."""
    torch.manual_seed(0)
    truth = 1.5 * torch.randn(8000, 3) + torch.tensor([-1.0, -3.0, 0.0])
    states = torch.bernoulli(truth.sigmoid()).long()
    states[:, 2] = UNKNOWN
    return FindingHead(4, 3), 2 * truth + 1, states


def test_calibration_gives_true_probabilities_and_the_sensitivity_asked_for(overconfident):
    head, logits, states = overconfident
    calibrate(head, calibration_of(head), logits[:4000], states[:4000])
    logits, true = logits[4000:], states[4000:, :2] == 1
    assert (head.probabilities(logits) - ((logits - 1) / 2).sigmoid())[:, :2].abs().mean() < 0.02
    assert float(head.present(logits)[:, :2].sum() / true.sum()) == pytest.approx(1, abs=0.08)
    for sensitivity in (0.33, 0.9):
        found = (head.present(logits, sensitivity)[:, :2] & true).sum(0) / true.sum(0)
        assert found.tolist() == pytest.approx([sensitivity] * 2, abs=0.06)
    assert (head.scale[2], head.shift[2], head.thresholds[2]) == (1, 0, 0.5)


def test_a_few_studies_hardly_move_an_earlier_calibration(overconfident):
    head, logits, states = overconfident
    calibrate(head, calibration_of(head), logits, states)
    before = head.present(logits)
    calibrate(head, calibration_of(head), logits[:10], torch.zeros_like(states[:10]))
    assert (head.present(logits) != before).float().mean() < 0.02


def test_the_heads_scores_are_scikit_learns(overconfident):
    metrics = pytest.importorskip("sklearn.metrics")
    head, logits, states = overconfident
    logits = logits.round()  # with ties
    scores = head_scores(head, logits, states)
    assert scores["finding_auroc"] == pytest.approx(metrics.roc_auc_score(states[:, :2], logits[:, :2]))
    assert scores["finding_f1"] == pytest.approx(metrics.f1_score(states[:, :2], logits[:, :2] > 0, average="micro"))
