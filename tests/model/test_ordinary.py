"""What a transformers user expects of any model: peft, quantisers, Trainer, offloading and the usual arguments."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn
from transformers import BitsAndBytesConfig, TextIteratorStreamer, Trainer, TrainingArguments

import cxrmate
from cxrmate import CXRMateConfig, CXRMateForConditionalGeneration, CXRMateImageProcessor
from cxrmate.generation_cxrmate import seeded_draws


@pytest.fixture
def setup(make_model, make_image):
    model, processor = make_model()
    studies = [[make_image(0)], [make_image(1), make_image(2)]]
    return model, processor, studies, processor(images=studies, findings=["The heart", "No"], impression=["a", None])


def reports_with_agreement(loaded, manifest):
    records = list(cxrmate.generate([manifest], loaded, split="validation", agreement=True, samples=3))
    assert all(record["findings"] and "agreement" in record for record in records)
    return [record["findings"] for record in records]


def test_a_lora_adapter_trains_loads_and_writes_reports(tiny_model_folder, tiny_manifest, setup, tmp_path):
    peft = pytest.importorskip("peft")
    (model, processor), batch = cxrmate.load(tiny_model_folder, "cpu"), setup[3]
    before = reports_with_agreement((model, processor), tiny_manifest)
    adapted = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear"))
    optimizer = torch.optim.Adam([p for p in adapted.parameters() if p.requires_grad], 0.05)
    for _ in range(3):
        adapted(**batch).loss.backward()
        optimizer.step()
    adapted.save_pretrained(tmp_path)
    loaded = peft.PeftModel.from_pretrained(cxrmate.load(tiny_model_folder, "cpu")[0], tmp_path)
    after = reports_with_agreement((loaded, processor), tiny_manifest)
    assert before != after == reports_with_agreement((loaded.merge_and_unload(), processor), tiny_manifest)


def test_a_4_bit_model_writes_reports(make_model, tiny_manifest, tmp_path):
    bitsandbytes = pytest.importorskip("bitsandbytes")
    vision = {"image_size": 64, "depths": [1, 1, 1, 1], "widths": [8, 16, 64, 64], "head_dim": 8}  # in blocks of 64
    model, processor = make_model(vision_config=vision, text_config={"hidden_size": 64})
    model.generation_config.max_new_tokens = 8
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    quantisation = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    model, processor = cxrmate.load(tmp_path, "cpu", quantization_config=quantisation)
    assert type(model.model.language_model.layers[0].mlp.up_proj) is bitsandbytes.nn.Linear4bit
    assert len(reports_with_agreement((model, processor), tiny_manifest)) == 4


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_dynamic_quantisation_converts_every_linear_layer(setup):
    model, processor, studies, batch = setup
    quantised = torch.ao.quantization.quantize_dynamic(model, {nn.Linear})
    assert not any(isinstance(module, nn.Linear) for module in quantised.modules())
    assert float(quantised(**batch).loss) == pytest.approx(float(model(**batch).loss), rel=0.1)
    inputs = {**processor(images=studies), "max_new_tokens": 6}
    assert torch.equal(quantised.generate(**inputs), quantised.generate(**inputs, output_scores=True))


def test_transformers_trainer_shifts_the_labels_that_it_smooths(setup, tmp_path):
    model, _, _, batch = setup
    trainer = Trainer(model, TrainingArguments(tmp_path, label_smoothing_factor=0.2, use_cpu=True))
    expected = F.cross_entropy(model(**batch).logits[:, :-1].mT, batch["labels"][:, 1:], label_smoothing=0.2)
    torch.testing.assert_close(trainer.compute_loss(model, dict(batch)), expected)
    torch.testing.assert_close(model(**batch, label_smoothing=0.2).loss, expected)


def test_convolutions_are_exact_and_the_callers_setting_stays(setup):
    model, _, _, batch = setup
    convolutions, seen = torch.backends.cudnn.conv, []
    assert convolutions.fp32_precision == "tf32"
    model.model.encoder.backbone.register_forward_hook(lambda *_: seen.append(convolutions.fp32_precision))
    model(**batch)
    assert (seen, convolutions.fp32_precision, torch.backends.cudnn.allow_tf32) == (["ieee"], "tf32", True)


@pytest.mark.parametrize("options", [{}, {"top_k": 5, "temperature": 0.7, "top_p": 0.9}], ids=str)
def test_draws_give_the_same_samples_in_transformers_loop(setup, options):
    model, processor, studies, _ = setup
    inputs = {**processor(images=studies), "do_sample": True, "num_return_sequences": 3, "max_new_tokens": 15}
    inputs |= {"draws": seeded_draws([1, 2], 3, 15), **options}
    assert torch.equal(model.generate(**inputs, output_scores=True), model.generate(**inputs))
    assert torch.equal(*(model.generate(**inputs, repetition_penalty=1.5) for _ in range(2)))


def test_logits_to_keep_can_be_positions(setup):
    model, _, _, batch = setup
    kept = model(**batch, logits_to_keep=torch.tensor([0, 5, 7])).logits
    torch.testing.assert_close(kept, model(**batch).logits[:, [0, 5, 7]])


@pytest.mark.parametrize("findings", [[], ["Edema"]])
@pytest.mark.parametrize("offloaded", [["model.encoder"], ["model", "lm_head"]], ids=str)
def test_a_model_offloaded_to_disk_writes_the_same(make_model, make_image, tmp_path, offloaded, findings):
    pytest.importorskip("accelerate")
    model, processor = make_model(finding_labels=findings)
    model.save_pretrained(tmp_path)
    parts = ["lm_head", *(f"model.{name}" for name, _ in model.model.named_children())]
    places = {part: "disk" if part.startswith(tuple(offloaded)) else "cpu" for part in parts}
    places |= {"model.source_embeddings": "cpu"}  # transformers wants something in memory
    loaded = CXRMateForConditionalGeneration.from_pretrained(tmp_path, device_map=places, offload_folder=tmp_path / "o")
    inputs = {**processor(images=[[make_image(0)]]), "max_new_tokens": 5}
    assert torch.equal(loaded.generate(**inputs), model.generate(**inputs))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_layers": 2}, "CXRMateConfig has no setting num_layers"),
        ({"text_config": {"num_layers": 2}}, "text_config has no setting num_layers"),
        ({"vision_config": {"depth": [1]}}, "vision_config has no setting depth"),
        ({"vision_config": {"model_type": "vit"}}, "not 'vit'"),
        ({"text_config": {"model_type": "nonesuch"}}, "no model_type 'nonesuch'"),
        ({"context": ["history"]}, "context must be"),
    ],
)
def test_a_setting_that_nothing_reads_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        CXRMateConfig(**settings)


@pytest.mark.parametrize("settings", [{"tie_word_embeddings": True}, {"text_config": {"tie_word_embeddings": True}}])
def test_embeddings_can_be_tied(make_model, tmp_path, settings):
    make_model(**settings)[0].save_pretrained(tmp_path)
    model = CXRMateForConditionalGeneration.from_pretrained(tmp_path)
    assert model.lm_head.weight is model.get_input_embeddings().weight


def test_another_model_type_builds_that_decoder():
    text = {"model_type": "gpt2", "n_embd": 8, "n_layer": 1, "n_head": 1, "vocab_size": 20}
    with torch.device("meta"):
        model = CXRMateForConditionalGeneration(CXRMateConfig(text_config=text))
    assert type(model.model.language_model).__name__ == "GPT2Model"


def test_the_processor_honours_or_refuses_transformers_arguments(setup):
    _, processor, studies, _ = setup
    raw = processor(images=studies, do_normalize=False)["pixel_values"]
    assert raw.min() >= 0 and raw.max() <= 1
    assert torch.equal(CXRMateImageProcessor(64, do_normalize=False)(studies[0])["pixel_values"], raw[:1])
    assert processor(images=studies, padding="max_length", max_length=30)["input_ids"].shape == (2, 30)
    assert processor(images=studies, pad_to_multiple_of=8)["input_ids"].shape == (2, 16)
    for options in ({"padding": "max_length"}, {"max_length": 3}, {"do_resize": False}, {"truncation": True}):
        with pytest.raises((ValueError, TypeError)):
            processor(images=studies, **options)


def test_arrays_and_tensors_are_images_and_nan_is_a_missing_section(setup):
    _, processor, studies, _ = setup
    grey = np.array(studies[0][0])
    colour = np.stack([grey, grey // 2, 255 - grey], -1)
    for pixels, image in (
        *((grey, form) for form in (grey, grey / 255, grey[..., None], torch.from_numpy(grey)[None])),
        *((colour, form) for form in (colour, torch.from_numpy(colour).permute(2, 0, 1))),
    ):
        expected = processor(images=[[Image.fromarray(pixels)]], findings=["a"], impression=[None])
        batch = processor(images=[[image]], findings=np.array(["a"], object), impression=[float("nan")])
        torch.testing.assert_close(dict(batch), dict(expected), atol=0, rtol=0)


def test_decoding_and_streaming_part_the_sections(setup):
    model, processor, studies, batch = setup
    assert processor.batch_decode(batch["input_ids"], skip_special_tokens=True)[0] == "The heart\n\nIMPRESSION: a"
    model.lm_head.weight.data[model.config.sep_token_id] *= 9
    streamer = TextIteratorStreamer(processor.tokenizer, skip_prompt=True, skip_special_tokens=True)
    ids = model.generate(**processor(images=studies[:1]), num_beams=1, max_new_tokens=30, streamer=streamer)
    [report] = processor.decode_reports(ids)
    assert "".join(streamer) == f"{report['findings']}\n\nIMPRESSION: {report['impression']}"


def test_image_features_and_the_attention_implementation(tiny_model_folder, setup):
    (model, _), batch = cxrmate.load(tiny_model_folder, "cpu", attn_implementation="eager"), setup[3]
    assert len(model(**batch, output_attentions=True).attentions) == 2
    features = model.get_image_features(batch["pixel_values"]).pooler_output
    torch.testing.assert_close(features[0], model.model.embed_images(batch["input_ids"], batch["pixel_values"])[0, :4])


@pytest.mark.parametrize("vision", [None, {"backbone": "test_vit", "image_size": 160}], ids=["uniformer", "timm"])
def test_gradient_checkpointing_covers_the_encoder_and_changes_nothing(make_model, setup, vision):
    results, saved = [], []
    for checkpointing in (False, True):
        model, processor = make_model(vision_config=vision)
        batch = processor(images=setup[2], findings=["a", "b"], impression=["c", "d"])
        if checkpointing:
            model.gradient_checkpointing_enable()
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t, sizes=sizes: sizes.append(t.numel()) or t, lambda t: t):
            model.train().get_image_features(batch["pixel_values"])
        saved.append(sum(sizes))
        model(**batch).loss.backward()
        results.append({name: p.grad for name, p in model.named_parameters() if p.grad is not None})
        results[-1] |= {name: buffer for name, buffer in model.named_buffers() if "running" in name}
    assert saved[1] < 0.7 * saved[0]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)
