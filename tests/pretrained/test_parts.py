"""A new model from a transformers vision model and a causal language model."""

import pytest
import torch
from transformers import (
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForImageClassification,
    AutoTokenizer,
    ConvNextImageProcessor,
    ResNetConfig,
)

import cxrmate
from cxrmate.hub.building import build
from cxrmate.hub.language_model import LanguageModel
from cxrmate.hub.saving import save
from cxrmate.hub.warm_start import warm_start

ENCODER = {"image_size": 64, "depths": [1, 1, 1, 1], "widths": [8, 16, 16, 32], "head_dim": 8}
TEXT = "The heart is enlarged. No effusion."
DECODERS = {  # and whether the fast decoder serves it
    "llama": ({"tie_word_embeddings": True}, True),
    "qwen2": ({}, True),
    "mistral": ({"sliding_window": 64}, True),
    "gpt2": ({}, False),
    "phi": ({}, False),
    "gemma2": ({"head_dim": 8, "final_logit_softcapping": 2.0, "sliding_window": 64}, False),
    "granite": ({"logits_scaling": 4.0, "embedding_multiplier": 3.0}, False),
}


def with_decoder(folder, **settings):
    decoder = LanguageModel(str(folder))
    model, processor = build(decoder.tokenizer, **decoder.settings({"vision_config": ENCODER, **settings}))
    decoder.install(model, processor)
    return model, processor


@pytest.mark.parametrize("kind", DECODERS)
@torch.no_grad()
def test_a_decoder_keeps_its_tokens_and_logits_and_writes_alike_in_any_batch(
    kind, language_model, make_image, tmp_path
):
    settings, is_fast = DECODERS[kind]
    source = language_model(kind, **settings)
    save(*with_decoder(source, context=["indication"]), tmp_path)
    model, processor = cxrmate.load(tmp_path, "cpu")
    ids = torch.tensor([processor.encode_text(TEXT)])
    assert ids.tolist() == [AutoTokenizer.from_pretrained(source)(TEXT)["input_ids"]]
    expected = AutoModelForCausalLM.from_pretrained(source)(ids).logits
    torch.testing.assert_close(model(ids).logits[..., : expected.shape[-1]], expected, atol=1e-4, rtol=0)

    studies = {"images": [[make_image(0)], [make_image(1), make_image(2)]], "indication": ["Pain", None]}
    inputs, options = processor(**studies), {"max_new_tokens": 6, "num_beams": 2}
    written = model.generate(**inputs, **options)
    assert (model._engine() is not None) == is_fast
    assert torch.equal(written, model.generate(**inputs, **options, use_cache=False))
    alone = model.generate(**processor(images=studies["images"][1:]), **options)
    assert processor.decode_reports(alone) == processor.decode_reports(written[1:])


@torch.no_grad()
def test_padded_rows_and_the_sources_special_tokens_are_never_written(language_model, make_image):
    source = language_model("phi")
    model, processor = with_decoder(source)
    own = AutoTokenizer.from_pretrained(source)
    banned = [0, 1, *range(len(own), model.config.bos_token_id)]
    model.lm_head.bias[banned] = 100
    inputs = processor(images=make_image(0))
    written = model.generate(**inputs, max_new_tokens=10)[0, inputs["input_ids"].shape[1] :]
    assert len(banned) == 9 and len(written) > 2 and not set(banned) & set(written.tolist())
    assert not {*banned, *processor.marker_ids.values()} & set(processor.encode_text("<|end|> [SEP] <|user|>"))


def test_a_report_of_the_greatest_length_fits_learnt_positions(language_model, make_image):
    model, processor = with_decoder(language_model("gpt2"), context=["indication"])
    with pytest.warns(UserWarning, match="was cut"):
        batch = processor(images=make_image(0), indication="x" * 200, findings="x" * 200)
    assert model(**batch).loss.isfinite()


@pytest.mark.parametrize(
    ("kind", "settings", "cause"),
    [
        ("bloom", {}, "takes no positions"),
        ("gpt_neo", {"attention_types": [[["global"], 2]]}, "keeps its own causal mask"),
        ("roberta", {"is_decoder": True, "pad_token_id": 1}, "cannot be the decoder"),
    ],
)
def test_a_decoder_that_cannot_serve_is_refused_with_the_cause(kind, settings, cause, language_model):
    with pytest.raises(ValueError, match=cause):
        with_decoder(language_model(kind, **settings))


def test_a_part_of_the_wrong_kind_is_refused(parts, make_model, vision_model):
    tokenizer = make_model()[1].tokenizer
    with pytest.raises(ValueError, match="does not load as a causal language model"):
        LanguageModel(str(parts["encoder_weights"]))
    with pytest.raises(ValueError, match="llama model, which takes no images"):
        warm_start(tokenizer, str(parts["decoder_weights"]))
    with pytest.raises(ValueError, match="shuffles"):
        warm_start(tokenizer, str(vision_model("vit_mae")), text_config={"num_hidden_layers": 1})


@pytest.mark.parametrize(
    ("kind", "options", "tokens"),
    [("dinov2", {}, 17), ("vit", {"auto": AutoModelForImageClassification}, 17), ("siglip", {}, 16), ("clip", {}, 17)],
)
@torch.no_grad()
def test_an_encoder_keeps_its_output_size_and_normalisation(
    kind, options, tokens, vision_model, make_model, make_image, tmp_path
):
    statistics = {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.5, 0.6, 0.7]}
    preprocessing = {"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}, **statistics}
    source, (like, processor) = vision_model(kind, preprocessing, **options), make_model()
    text = {"text_config": like.config.text_config}
    save(*warm_start(processor.tokenizer, str(source), **text), tmp_path)
    model, processor = cxrmate.load(tmp_path, "cpu")
    images = processor.image_processor
    assert (images.image_size, images.do_center_crop, processor.tokens_per_image) == (32, False, tokens)
    assert {"image_mean": images.image_mean, "image_std": images.image_std} == statistics

    theirs, pixels = AutoModel.from_pretrained(source), processor(images=make_image(0))["pixel_values"]
    expected = getattr(theirs, "vision_model", theirs)(pixel_values=pixels).last_hidden_state
    torch.testing.assert_close(model.model.encoder.backbone(pixels), expected)
    again = warm_start(processor.tokenizer, str(tmp_path), **text)[0]
    torch.testing.assert_close(again.model.encoder.backbone(pixels), expected)

    larger = {"image_size": 48, "pooled_grid": 2}
    assert warm_start(processor.tokenizer, str(source), vision_config=larger, **text)[1].tokens_per_image == 4


def test_a_cropping_encoder_gives_its_crop_as_the_size(vision_model, make_model):
    cropping = {"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 56}, "crop_size": 48}
    like, processor = make_model()
    model, _ = warm_start(
        processor.tokenizer, str(vision_model("dinov2", cropping)), text_config=like.config.text_config
    )
    assert (model.config.vision_config.image_size, model.config.vision_config.whole_image) == (48, False)


def test_a_convolutional_encoder_gives_a_token_for_each_place(make_model, tmp_path):
    AutoModel.from_config(ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])).save_pretrained(tmp_path)
    ConvNextImageProcessor(size={"shortest_edge": 32}).save_pretrained(tmp_path)
    like, processor = make_model()
    assert warm_start(processor.tokenizer, str(tmp_path), text_config=like.config.text_config)[1].tokens_per_image == 16
