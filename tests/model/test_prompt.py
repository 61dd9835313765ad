"""The additions to the paper's prompt: findings, the indication and a prior study."""

import pytest
import torch
from transformers import DynamicCache

from cxrmate.decoding.segments import Source, sources_of
from cxrmate.hub.building import extend

FINDINGS, CONTEXT = ["Edema", "Cardiomegaly"], ["indication", "prior"]


@pytest.fixture(params=["shared", "sequential"])
def setup(make_model, make_image, request):
    model, processor = make_model(finding_labels=FINDINGS, context=CONTEXT, image_positions=request.param)
    arguments = {
        "images": [[make_image(0)], [make_image(1), make_image(2)], [make_image(3)]],
        "indication": ["Cough [SEP]", None, "Pain"],
        "prior_images": [[make_image(4), make_image(5)], None, []],
        "prior_report": ["The lungs are clear.", "Effusion.", None],
    }
    return model, processor, arguments


def test_each_segment_has_its_source_and_the_prompt_is_not_causal(setup):
    model, processor, arguments = setup
    batch = processor(**{name: values[:1] for name, values in arguments.items()}, findings=["a"], impression=["b"])
    sources = sources_of(batch["input_ids"], model.config)[0]
    order = "IMAGE PRIOR_IMAGE FINDING_SLOT INDICATION PRIOR_REPORT FINDINGS IMPRESSION"
    assert [Source(source).name for source in sources.unique_consecutive().tolist()] == order.split()
    model.set_attn_implementation("eager")
    start, length = batch["input_ids"][0].tolist().index(model.config.bos_token_id), len(sources)
    expected = torch.ones(length, length).tril().bool()
    expected[:start, :start] = True
    assert torch.equal(model(**batch, output_attentions=True).attentions[0][0].amax(0) > 0, expected)
    assert processor.decode_reports(batch["input_ids"]) == [{"findings": "a", "impression": "b", "truncated": False}]
    assert processor.decode(batch["input_ids"][0], skip_special_tokens=True).endswith("a\n\nIMPRESSION: b")


@torch.no_grad()
def test_batched_equals_alone_and_cached_equals_uncached(setup):
    model, processor, arguments = setup
    inputs = processor(**arguments, prefix="The heart is")
    logits, ids, cache = model(**inputs).logits, inputs["input_ids"], DynamicCache()
    for row in range(3):
        alone = processor(**{name: values[row : row + 1] for name, values in arguments.items()}, prefix="The heart is")
        torch.testing.assert_close(model(**alone).logits[0, -1], logits[row, -1], atol=1e-4, rtol=0)
    name = "cache" if "cache" in model(**inputs) else "past_key_values"
    model(ids[:, :-2], inputs["pixel_values"], **{name: cache})
    torch.testing.assert_close(model(ids, **{name: cache}).logits, logits[:, -2:], atol=1e-4, rtol=0)


@pytest.mark.parametrize("beams", [1, 3])
def test_the_fast_decoder_equals_transformers_loop(setup, device, beams):
    model, processor, arguments = setup
    inputs = {**processor(**arguments).to(device), "num_beams": beams, "max_new_tokens": 20}
    assert torch.equal(model.to(device).generate(**inputs), model.generate(**inputs, output_scores=True))


def test_the_head_reads_the_present_study_alone(setup):
    model, processor, arguments = setup
    with_priors, without = processor(**arguments), processor(images=arguments["images"])
    torch.testing.assert_close(model(**with_priors).finding_logits, model(**without).finding_logits)


def test_a_callers_findings_or_sensitivity_replace_the_heads(setup):
    model, processor, arguments = setup
    images, head = arguments["images"], model.model.encoder.finding_head
    head.thresholds.copy_(torch.tensor([0.0, 1.0]))
    head.sensitivity_thresholds.copy_(torch.linspace(1, -1, 21))

    def written(present=None, **options):
        return model.generate(**processor(images=images, present=present), max_new_tokens=12, **options).tolist()

    assert written() == written([["Edema"], {"Cardiomegaly": False}, None]) != written([[]] * 3)
    assert written(sensitivity=0.9) == written([FINDINGS] * 3) != written()
    with pytest.raises(ValueError, match="no finding 'Oedema'; it has Edema"):
        written([["Oedema"]] * 3)


def test_an_unknown_finding_teaches_nothing(setup):
    model, processor, arguments = setup
    batch = processor(images=arguments["images"][:1], findings=[None], present=[{"Edema": True}])
    model(**batch).loss.backward()
    assert model.model.encoder.finding_head.classifier.weight.grad.abs().sum(1).bool().tolist() == [True, False]
    assert not model.lm_head.weight.grad.any()


def test_a_model_without_them_refuses_findings_and_warns_of_context(make_model, make_image):
    model, processor = make_model()
    with pytest.raises(ValueError, match="no finding head"):
        model.generate(**processor(images=make_image(0)), sensitivity=0.5)
    with pytest.warns(UserWarning, match="does not read the indication"):
        ids = processor(images=make_image(0), indication="Cough")["input_ids"]
    assert torch.equal(ids, processor(images=make_image(0))["input_ids"])


def test_long_context_is_cut_with_a_notice_and_the_images_are_not(setup):
    _, processor, arguments = setup
    processor.max_length = processor.max_report_tokens + 40
    with pytest.warns(UserWarning, match="a prior report was cut"):
        ids = processor(images=arguments["images"][1:2], indication="Cough", prior_report="x" * 999)["input_ids"]
    assert (ids.shape[1], int((ids == processor.image_token_id).sum())) == (40, 8)


def test_a_trained_model_that_is_given_context_writes_what_it_did(make_model, make_image):
    model, processor = make_model()
    inputs = processor(images=[[make_image(0), make_image(1)]], prefix="The")
    extended, processor = extend(model, processor, context=CONTEXT)
    assert torch.equal(extended(**inputs).logits, model(**inputs).logits)
    assert processor(images=make_image(0), indication="Cough")["input_ids"].shape[1] > 5


def test_the_whole_image_reaches_a_model_that_asks_for_it(make_model, make_image):
    image = make_image(0, (64, 160))
    marked = image.copy()
    marked.paste(255, (0, 150, 64, 160))
    for whole in (False, True):
        processor = make_model(vision_config={"backbone": "test_resnet", "image_size": 64, "whole_image": whole})[1]
        first, second = processor(images=[[image, marked]])["pixel_values"]
        assert torch.equal(first, second) != whole
