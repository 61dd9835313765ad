import json

import numpy as np
import pytest
import torch
from PIL import Image

import cxrmate
from cxrmate.cli.main import main
from cxrmate.inference import attribution
from cxrmate.inference.formatting import format_record
from cxrmate.inference.mentions import mentions

FINDINGS = ["Mass", "Cardiomegaly", "Scoliosis"]
GRID = {"image_size": 64, "depths": [1, 1, 1, 1], "widths": [8, 8, 8, 8], "head_dim": 8, "patch_strides": [2, 2, 2, 1]}


def spotted(x, y, size):
    """A dim picture with a bright spot, at shares of its width and height."""
    across, down = np.meshgrid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5)
    distance = np.hypot(across - x * size[0], down - y * size[1]) / min(size)
    return Image.fromarray((40 + 200 * np.exp(-((distance / 0.08) ** 2))).astype(np.uint8))


@pytest.fixture
def spot_finder(make_model):
    """A model whose head takes bright places for a mass, and dim ones for its other findings."""

    def make(**vision):
        model, processor = make_model(vision_config=GRID | vision, finding_labels=FINDINGS)
        encoder = model.model.encoder

        def brightness(pixels):
            cells = torch.nn.functional.avg_pool2d(pixels[:, 0], 8).flatten(1)
            return torch.stack([cells, *(torch.full_like(cells, value) for value in (9, -9, 0, 0, 0, 0, 0))], -1)

        encoder._infer = brightness
        encoder.layer_norm.reset_parameters()
        encoder.finding_head.classifier.weight.data.zero_()[:, 0] = torch.tensor([10, -10, -10])
        return model.eval(), processor

    return make


@pytest.mark.parametrize("whole_image", [False, True])
@pytest.mark.parametrize("size", [(200, 200), (320, 200), (181, 333)])
def test_a_peak_is_in_the_original_images_coordinates(spot_finder, whole_image, size):
    model = spot_finder(whole_image=whole_image, pooled_grid=1)
    for x, y in np.random.default_rng(0).uniform(0.3, 0.7, (4, 2)):
        [entry] = cxrmate.locate(spotted(x, y, size), "There is a nodule.", model)
        assert (entry["method"], entry["findings"], entry["image"]) == ("finding head", ["Lung Lesion"], 0)
        assert (entry["x"], entry["y"]) == pytest.approx((x, y), abs=0.5 / 8)  # half a cell
    [covered] = entry["maps"]
    assert covered["width"] == pytest.approx(1 if whole_image else min(size) / size[0], abs=0.01)
    assert covered["y"] == pytest.approx((1 - covered["height"]) / 2, abs=0.01)
    assert (np.shape(covered["values"]), np.max(covered["values"])) == ((8, 8), 1)


def test_each_sentence_has_its_own_map_and_image(spot_finder):
    bright = spotted(0.3, 0.6, (90, 90))
    faint = spotted(0.7, 0.3, (90, 120)).point(lambda level: 40 + level // 4)
    text = {"findings": "The trachea is midline.  No mass.", "impression": "Nodule."}
    general, denial, nodule = cxrmate.locate([faint, bright], text, spot_finder(pooled_grid=1))
    assert [entry["section"] for entry in (general, denial, nodule)] == ["findings", "findings", "impression"]
    assert (general["sentence"], general["method"], denial["findings"]) == ("The trachea is midline.", "gradient", [])
    assert (nodule["image"], denial["maps"]) == (1, nodule["maps"])
    assert np.max(nodule["maps"][0]["values"]) < 1


def encoded(model, processor, images):
    inputs = processor(images=[images])
    with torch.no_grad(), attribution.keeping_features(model) as features:
        seen = model.see(inputs["input_ids"], inputs["pixel_values"])
    return attribution.sights(model, inputs["input_ids"], seen, features)[0]


def test_attention_maps_equal_attention_times_its_gradient(make_model, make_image):
    model, processor = make_model(vision_config=GRID)
    model.eval().set_attn_implementation("eager")
    sight = encoded(model, processor, [make_image(0), make_image(1)])
    sentences = [processor.encode_text(text) for text in ("The heart is enlarged.", "No effusion.")]
    prompt = len(sight.prompt)
    for sentence, maps in zip(sentences, attribution.attention_maps(model, sight, sentences), strict=True):
        ids = torch.tensor([[*sight.prompt, *sentence]])
        output = model(ids, image_embeds=sight.embeds[None], output_attentions=True)
        score = output.logits[0, prompt - 1 : -1].log_softmax(-1)[range(len(sentence)), sentence].sum()
        pairs = zip(output.attentions, torch.autograd.grad(score, output.attentions), strict=True)
        expected = sum((weights * slope)[0, :, prompt - 1 :].sum(1).relu().sum(0) for weights, slope in pairs)
        torch.testing.assert_close(maps, expected[: prompt - 1].view(2, 8, 8), atol=1e-4, rtol=1e-3)


def test_gradient_maps_foretell_what_a_place_adds_to_the_sentence(make_model, make_image):
    model, processor = make_model(vision_config=GRID | {"pooled_grid": 1})
    sight, sentence = encoded(model.eval(), processor, [make_image(0), make_image(1)]), [40, 50, 60]
    ids, step = torch.tensor([[*sight.prompt, *sentence]]), torch.zeros_like(sight.embeds)
    step[1] = 0.01 * model.model.encoder.projection(sight.features[1, 2, 5]).detach()
    labels = ids.where(torch.arange(ids.shape[1]) >= len(sight.prompt), -100)
    less, more = (model(ids, image_embeds=(sight.embeds + s)[None], labels=labels).loss.item() for s in (-step, step))
    slope = attribution.gradient_maps(model, sight, [sentence])[0, 1, 2, 5].item()
    assert slope == pytest.approx(len(sentence) * (less - more) / 0.02, rel=0.05)


@pytest.mark.parametrize(
    ("finding", "opening", "said"),
    [("Scoliosis", "The lungs are clear.", "The spine is bent."), ("Mass", "Cuore nella norma.", "Nodulo polmonare.")],
)
def test_a_finding_that_the_labeller_cannot_read_is_traced_to_its_sentence(
    make_model, make_image, finding, opening, said
):
    model, processor = make_model(lively=False, finding_labels=FINDINGS, text_config={"num_hidden_layers": 1})
    image, others = make_image(0), [name for name in FINDINGS if name != finding]
    prompts = [[], [finding], others, FINDINGS]
    texts = [f"{opening} {said}" if finding in present else opening for present in prompts]
    batch = processor(images=[[image]] * 4, findings=texts, impression=[None] * 4, present=prompts)
    embeds = model.eval().see(batch["input_ids"], batch["pixel_values"], batch["finding_states"]).embeds.detach()
    optimiser = torch.optim.Adam([*model.model.language_model.parameters(), model.lm_head.weight], 1e-2)
    for _ in range(120):
        optimiser.zero_grad()
        model(batch["input_ids"], image_embeds=embeds, labels=batch["labels"]).loss.backward()
        optimiser.step()
    model.model.encoder.finding_head.thresholds.zero_()
    first, second = cxrmate.locate(image, texts[-1], (model, processor))
    assert (first["findings"], second["findings"], second["method"]) == ([], [finding], "finding head")


def test_the_papers_kind_of_model_takes_any_sentence(tiny_model_folder, make_image):
    model = cxrmate.load(tiny_model_folder)
    with torch.inference_mode():
        entries = cxrmate.locate([np.asarray(make_image(0))], "Nódulo <5 mm [SEP]. " * 9 + "word " * 900, model)
    assert [entry["method"] for entry in entries] == ["attention"] * 10
    assert entries[0]["maps"] == entries[8]["maps"] != entries[9]["maps"]
    assert all(0 < entry["x"] < 1 and 0 < entry["y"] < 1 for entry in entries)
    assert all(weights.grad is None for weights in model[0].parameters())
    assert cxrmate.locate(make_image(0), " ", model) == []
    with pytest.raises(ValueError, match="text must be"):
        cxrmate.locate(make_image(0), ["A mass."], model)
    with pytest.raises(ValueError, match="no image"):
        cxrmate.locate([], "A mass.", model)


def test_records_locate_the_sentences_that_state_a_finding(tiny_model_folder, tiny_manifest, monkeypatch, capsys):
    report = {"findings": "No effusion. There is a mass.", "impression": "Cardiomegaly.", "truncated": False}
    monkeypatch.setattr(cxrmate.CXRMateProcessor, "decode_reports", lambda _, rows: [dict(report) for _ in rows])
    command = ["generate", str(tiny_manifest), "--split", "validation", "--model", str(tiny_model_folder)]
    assert main([*command, "--locate", "--json"]) == 0
    model = cxrmate.load(tiny_model_folder)
    for record in map(json.loads, capsys.readouterr().out.splitlines()):
        assert record["settings"] == {"locate": True}
        assert [entry["sentence"] for entry in record["locations"]] == ["There is a mass.", "Cardiomegaly."]
        for batched, alone in zip(
            record["locations"], cxrmate.locate(record["images"], record, model)[1:], strict=True
        ):
            values = [[grid["values"] for grid in entry["maps"]] for entry in (batched, alone)]
            np.testing.assert_allclose(*values, atol=0.011)
    assert "across" not in format_record(record)
    record["locations"][0] |= {"method": "finding head", "image": 1, "x": 0.25, "y": 0.5}
    assert "image 2, 25% across, 50% down: There is a mass." in format_record(record)


def test_a_finding_is_stated_denied_or_not_mentioned():
    findings = ["Effusion", "Cardiomegaly", "Pneumonia", "Edema", "Scoliosis", "Hernia", "Hyperinflation"]
    said = mentions("No effusion. Large heart. Possible pneumonia. Bent spine. No hernia.", findings, ["Scoliosis"])
    assert list(said.values()) == ["denied", "stated", "stated", "not mentioned", "stated", None, "not mentioned"]
    assert mentions("Cuore ingrandito, senza versamento pleurico.", findings[:2], ["Cardiomegaly"]) == {
        "Effusion": None,
        "Cardiomegaly": "stated",
    }
