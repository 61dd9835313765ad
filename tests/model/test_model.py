import copy

import pytest
import torch
from transformers import DynamicCache, StaticCache

from cxrmate import CXRMateConfig, CXRMateForConditionalGeneration, CXRMateProcessor

POSITIONS = pytest.mark.parametrize("positions", ["shared", "sequential"])
FINDINGS, IMPRESSION = ["The lungs are clear.", "No effusion.", ""], ["No acute disease.", None, "Cardiomegaly."]


@pytest.fixture
def studies(make_image):
    return [[make_image(0)], [make_image(1), make_image(2), make_image(3)], [make_image(4), make_image(5)]]


def whole_sequences(processor, studies, **kwargs):
    batch = processor(
        images=studies, findings=FINDINGS[: len(studies)], impression=IMPRESSION[: len(studies)], **kwargs
    )
    del batch["labels"]
    return batch


def test_the_papers_config_has_the_published_number_of_parameters():
    with torch.device("meta"):
        model = CXRMateForConditionalGeneration(CXRMateConfig())
    assert sum(parameter.numel() for parameter in model.parameters()) == 152_373_184
    assert len(model.state_dict()) == 746
    assert (model.generation_config.num_beams, model.generation_config.max_new_tokens) == (4, 512)


@POSITIONS
def test_images_see_each_other_and_text_sees_no_later_text(make_model, studies, positions):
    model, processor = make_model(image_positions=positions)
    model.set_attn_implementation("eager")
    batch = whole_sequences(processor, studies)
    for attention in model(**batch, output_attentions=True).attentions:
        for row, ids in enumerate(batch["input_ids"]):
            images, length = int((ids == processor.image_token_id).sum()), int(batch["attention_mask"][row].sum())
            expected = torch.ones(length, len(ids)).tril().bool()
            expected[:images, :images] = True
            assert torch.equal(attention[row, :, :length].amax(0) > 0, expected)


def test_source_types_switch_after_the_first_separator(make_model):
    model = make_model()[0].model
    ids = torch.tensor([[8, 8, 1, 20, 3, 21, 3, 2]])
    sources = model.embed(ids, None) - model.language_model.embed_tokens(ids)
    torch.testing.assert_close(sources[0], model.source_embeddings.weight[[0, 0, 1, 1, 1, 2, 2, 2]])


@POSITIONS
def test_image_order_matters_only_under_sequential_positions(make_model, studies, positions):
    model, processor = make_model(image_positions=positions)
    forward, backward = (model(**processor(images=[s])).logits[0, -1] for s in (studies[1], studies[1][::-1]))
    assert torch.allclose(forward, backward, atol=1e-4) == (positions == "shared")


@POSITIONS
@pytest.mark.parametrize("static", [False, True])
@torch.no_grad()
def test_cached_equals_uncached(make_model, studies, positions, static):
    model, processor = make_model(image_positions=positions)
    batch = whole_sequences(processor, studies, padding_side="left")
    ids, start = batch["input_ids"], batch["input_ids"].shape[1] - 4
    cache = StaticCache(model.config, 99) if static else DynamicCache(config=model.config)
    name = "cache" if "cache" in model(**batch) else "past_key_values"
    steps = [model(ids[:, :start], batch["pixel_values"], **{name: cache}).logits]
    steps += [model(ids[:, :end], **{name: cache}).logits for end in range(start + 1, ids.shape[1] + 1)]
    real = batch["attention_mask"].bool()
    torch.testing.assert_close(torch.cat(steps, 1)[real], model(**batch).logits[real], atol=1e-4, rtol=0)
    with pytest.raises(ValueError, match="whole sequence"):
        model(ids[:, -1:], **{name: cache})


@POSITIONS
@pytest.mark.parametrize("side", ["left", "right"])
def test_batched_equals_alone(make_model, studies, positions, side):
    model, processor = make_model(image_positions=positions)
    batch = whole_sequences(processor, studies, padding_side=side)
    for row, logits in enumerate(model(**batch).logits):
        alone = model(**processor(images=[studies[row]], findings=[FINDINGS[row]], impression=[IMPRESSION[row]]))
        torch.testing.assert_close(logits[batch["attention_mask"][row].bool()], alone.logits[0], atol=1e-4, rtol=0)


def test_eager_equals_sdpa(make_model, studies):
    model, processor = make_model()
    batch, logits = whole_sequences(processor, studies), {}
    for implementation in ("sdpa", "eager"):
        model.set_attn_implementation(implementation)
        assert model.model.language_model.config._attn_implementation == implementation
        logits[implementation] = model(**batch).logits
    torch.testing.assert_close(logits["sdpa"], logits["eager"], atol=1e-4, rtol=0)


def test_no_padding_image_is_encoded(make_model, studies):
    model, processor = make_model()
    seen = []
    model.model.encoder.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
    model.generate(**processor(images=studies), max_new_tokens=2, repetition_penalty=1.1)
    assert seen == [6]


def test_the_loss_is_the_mean_over_report_tokens(make_model, studies):
    model, processor = make_model()
    batch = processor(images=studies, findings=FINDINGS, impression=IMPRESSION)
    outputs = model(**batch)
    expected = torch.nn.functional.cross_entropy(outputs.logits[:, :-1].mT, batch["labels"][:, 1:])
    torch.testing.assert_close(outputs.loss, expected)
    assert model.train()(**batch).logits is None


def test_a_tiny_model_overfits_and_writes_each_studys_own_report(make_model, make_image, reports):
    model, processor = make_model(lively=False)
    studies = [[make_image(10 * index + view) for view in range(1 + index % 3)] for index in range(len(reports))]
    findings, impression = zip(*reports, strict=True)
    batch = processor(images=studies, findings=findings, impression=impression)
    optimizer = torch.optim.AdamW(model.train().parameters(), 5e-3)
    for _ in range(150):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    written = processor.decode_reports(model.eval().generate(**processor(images=studies)))
    assert written == [{"findings": f, "impression": i, "truncated": False} for f, i in reports]


@pytest.mark.parametrize(
    "vision",
    [
        None,
        {"backbone": "test_resnet", "image_size": 64},
        {"backbone": "test_vit", "image_size": 160},
        {
            "backbone": "swin_tiny_patch4_window7_224",
            "image_size": 64,
            "backbone_kwargs": {
                "img_size": 64,
                "embed_dim": 6,
                "depths": [2, 1],
                "num_heads": [1, 2],
                "window_size": 4,
            },
        },
    ],
    ids=["uniformer", "resnet", "vit", "swin"],
)
def test_saving_and_loading_changes_nothing(make_model, studies, vision, tmp_path):
    model, processor = make_model(vision_config=vision, image_positions="sequential")
    ids = model.generate(**processor(images=studies), max_new_tokens=12)
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    loaded, reader = (
        CXRMateForConditionalGeneration.from_pretrained(tmp_path),
        CXRMateProcessor.from_pretrained(tmp_path),
    )
    assert torch.equal(
        loaded(**whole_sequences(reader, studies)).logits, model(**whole_sequences(processor, studies)).logits
    )
    assert torch.equal(loaded.generate(**reader(images=studies), max_new_tokens=12), ids)
    assert loaded.generation_config.num_beams == 4
    assert loaded.state_dict().keys() == copy.deepcopy(model).state_dict().keys()


def test_a_model_of_a_later_format_is_refused():
    with pytest.raises(ValueError, match="newer release"):
        CXRMateConfig(format_version=3)


def test_another_models_processor_is_refused(make_model, studies):
    model, processor = make_model()
    processor.tokens_per_image += 1
    with pytest.raises(ValueError, match="placeholders"):
        model(**processor(images=studies))
