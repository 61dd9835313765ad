import numpy as np
import pytest

import cxrmate
from cxrmate.inference.agreement import agreement
from cxrmate.inference.consensus import consensus
from cxrmate.inference.formatting import format_record
from cxrmate.inference.sampling import draw_samples, stratified_draws
from cxrmate.inference.settings import Settings
from cxrmate.metrics import load_metric


def report(findings, impression="", truncated=False):
    return {"findings": findings, "impression": impression, "truncated": truncated}


def test_agreement_counts_what_samples_state_even_if_the_report_does_not():
    samples = [
        report("The heart is enlarged. No effusion.", "Cardiomegaly."),
        report("There is no pneumothorax", "Cardiomegaly."),
        report("Mild cardiomegaly. Small left pleural effusion."),
        report("The lungs are clear."),
    ]
    written = report("The heart is enlarged. No effusion.", "Rib fracture.")
    result = agreement(written, samples)
    shares = {finding: share for finding, share in result["agreement"].items() if share}
    assert list(shares.items()) == [("Cardiomegaly", 0.75), ("Pleural Effusion", 0.25), ("No Finding", 0.25)]
    assert result["stated"] == ["Cardiomegaly", "Fracture"]
    text = format_record({"study_id": "1", "images": [], "model": "m"} | written | result)
    for line in ("75%  Cardiomegaly (stated)", "25%  Pleural Effusion (denied)", "25%  of the samples state no abn"):
        assert line in text
    assert "  0%  Fracture (stated)" in text
    assert "Edema" not in text


@pytest.mark.parametrize(
    "text",
    [
        "Derrame pleural en la base izquierda, sin neumotórax.",
        "Versamento pleurico alla base di sinistra.",
        "Kein Pneumothorax. Das Herz ist vergrößert.",
        "左侧胸腔积液。",
    ],
)
def test_another_language_gets_no_agreement(text):
    result = agreement(report(text), [report(text)] * 2)
    assert result == {"agreement": None, "stated": None}
    assert "English reports only" in format_record(
        {"study_id": "1", "images": [], "model": "m"} | report(text) | result
    )


@pytest.mark.parametrize("name", ["rouge-l", "bleu4", "findings-f1"])
def test_consensus_is_the_sample_with_the_best_mean_score(name):
    texts = ["A rib fracture is seen.", "The heart is enlarged.", "The heart is enlarged with a left effusion."]
    samples = [report(text) for text in [*texts, "There is a nodule with a left effusion."]]
    metric, texts = load_metric(name), [sample["findings"] for sample in samples]
    means = [np.mean([metric.rewards([text], [other]) for other in texts if other != text]) for text in texts]
    assert consensus(samples, metric) is samples[np.argmax(means)] is samples[2]


def test_consensus_counts_repeats_and_both_sections_and_avoids_cut_samples():
    metric, odd, common = load_metric("rouge-l"), report("Clear.", "Fracture."), report("Clear.", "Normal.")
    assert consensus([odd, common, common], metric) is common
    assert consensus([common | {"truncated": True}] * 2 + [odd], metric) is odd


def test_draws_cover_the_range_evenly_whatever_the_length_limit():
    draws = stratified_draws(0, 16, 40)
    assert ((draws * 16).floor().sort(0).values.T.numpy() == np.arange(16)).all()
    assert (stratified_draws(0, 16, 20) == draws[:, :20]).all()


def test_samples_depend_on_the_study_alone(tiny_model_folder, make_image):
    model, processor = cxrmate.load(tiny_model_folder)
    studies, settings = [[make_image(0)], [make_image(1), make_image(2)]], Settings(agreement=True, samples=20)
    together = draw_samples(model, processor, processor(images=studies), settings)
    assert together == [draw_samples(model, processor, processor(images=[study]), settings)[0] for study in studies]
    assert [len(samples) for samples in together] == [20, 20]
    assert together[0] != together[1]
    assert together[0][:4] != together[0][16:]


def test_agreement_changes_no_report_and_is_never_mixed_into_a_plain_file(run, folder):
    _, plain = run(folder)
    assert run(folder, "--agreement") == (1, plain)
    status, records = run(folder, "--agreement", "--samples", 4, output="shares.jsonl")
    assert status == 0
    assert [record["findings"] for record in records] == [record["findings"] for record in plain]
    assert all(len(record["agreement"]) == 14 and record["settings"]["samples"] == 4 for record in records)


@pytest.mark.parametrize("sections", ["both", "findings", "impression"])
def test_a_consensus_report_is_one_of_the_samples(tiny_model_folder, folder, sections):
    model, processor = cxrmate.load(tiny_model_folder)
    settings = {"consensus": "rouge-l", "samples": 5, "sections": sections}
    [record] = cxrmate.generate(folder / "0.png", (model, processor), **settings)
    inputs = processor(images=[[folder / "0.png"]], sections=sections)
    [samples] = draw_samples(model, processor, inputs, Settings(**settings))
    chosen = consensus(samples, load_metric("rouge-l"))
    for section in ("findings", "impression"):
        assert record[section] == (chosen[section] if sections in ("both", section) else None)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"consensus": "cider"}, "consensus must be one of"),
        ({"consensus": "bleu4", "num_beams": 2}, "no num_beams"),
        ({"agreement": True, "samples": 1}, "2 or more"),
        ({"agreement": True, "temperature": float("nan")}, "temperature must be"),
        ({"temperature": 0.5}, "are for agreement and consensus"),
    ],
)
def test_bad_settings_are_refused(folder, settings, cause):
    with pytest.raises(ValueError, match=cause):
        cxrmate.generate(folder, "absent", **settings)
