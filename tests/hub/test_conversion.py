import json
import re

import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

import cxrmate
from cxrmate.cli.main import main
from cxrmate.data.vocabulary import complete_vocabulary, train_vocabulary
from cxrmate.hub import conversion, loading, positions
from cxrmate.hub.building import build
from cxrmate.hub.example import example_radiograph
from cxrmate.hub.scheme_in_code import scheme_in_code
from cxrmate.hub.warm_start import uniformer_settings, warm_start

ENCODER = {"embed_dim": [8, 16, 16, 32], "depth": [1, 1, 1, 1], "head_dim": 8, "image_size": 64, "hidden_size": 768}


def write_published(model, processor, folder):
    """`model` in the authors' layout, with code that must never run, and a vocabulary that lacks "<" and "ó"."""
    folder.mkdir()
    save_file(
        {conversion.published_name(name): t for name, t in model.state_dict().items()}, folder / "model.safetensors"
    )
    decoder = {**model.config.text_config.to_dict(), "max_length": 20, "section_ids": [1, 2], "rope_theta": 10000.0}
    del decoder["rope_parameters"]
    config = {
        "model_type": "vision-encoder-decoder",
        "auto_map": {"AutoConfig": "code.Config", "AutoModel": "code.Model"},
    }
    (folder / "config.json").write_text(json.dumps({**config, "encoder": ENCODER, "decoder": decoder}))
    (folder / "code.py").write_text("raise SystemExit('the source code ran')")
    tokenizer = json.loads(processor.tokenizer.backend_tokenizer.to_str())
    vocabulary, lacking = tokenizer["model"]["vocab"], {"<", "Ã", "³"}
    for token in [token for token in vocabulary if lacking & set(token)]:
        index = vocabulary.pop(token)
        vocabulary[f"unused{index}"] = index
    tokenizer["model"]["merges"] = [pair for pair in tokenizer["model"]["merges"] if not lacking & set("".join(pair))]
    tokenizer["model"]["unk_token"] = None
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


@pytest.fixture
def published(make_model, tmp_path):
    return write_published(*make_model(), tmp_path / "published")


@pytest.mark.parametrize("scheme", ["shared", "sequential"])
def test_a_converted_model_computes_the_same(make_model, make_image, published, tmp_path, scheme):
    assert main(["convert", str(published), str(tmp_path / "ours"), "--image-positions", scheme]) == 0
    (model, processor), (original, _) = cxrmate.load(tmp_path / "ours", "cpu"), make_model(image_positions=scheme)
    inputs = processor(images=[[make_image(0), make_image(1)]])
    assert torch.equal(model(**inputs).logits, original(**inputs).logits)
    assert model.generation_config.max_new_tokens == 512
    assert (
        main(["convert", str(published), str(tmp_path / "ours"), "--image-positions", scheme]) == 1
    )  # never overwrites


def test_every_wrong_tensor_is_named(published, tmp_path):
    tensors = load_file(published / "model.safetensors")
    tensors["decoder.surplus"] = tensors.pop("encoder.uniformer.norm.running_var")
    tensors["token_type_embeddings.weight"] = torch.zeros(2, 32)
    save_file(tensors, published / "model.safetensors")
    message = (
        "1 missing: encoder.uniformer.norm.running_var; 1 extra: decoder.surplus; "
        "1 misshapen: token_type_embeddings.weight is [2, 32], not [3, 32]"
    )
    with pytest.raises(ValueError, match=re.escape(message)):
        conversion.convert(published, tmp_path / "ours", "shared")
    assert list(tmp_path.iterdir()) == [published]


CODE = """
raise SystemExit("the source code ran")
class Model:
    def forward(self, encoder_outputs, mask, **kwargs):
        report_position_ids = mask.cumsum(-1) + encoder_outputs[1].max(dim=1).values[:, None]
        {}
"""
JOINED = "decoder_position_ids = torch.cat([{}, report_position_ids], dim=1)"


@pytest.mark.parametrize(
    ("lines", "scheme"),
    [
        ([JOINED.format("encoder_outputs[1]")], "shared"),
        ([JOINED.format("encoder_outputs['attention_mask'].long()")], "shared"),
        ([JOINED.format("torch.ones(report_position_ids.shape[0], 9, device=report_position_ids.device)")], "shared"),
        (["x = encoder_outputs[1].to(report_position_ids.dtype)", JOINED.format("x"), "x = x.cumsum(1)"], "shared"),
        (["return dict(decoder_position_ids=torch.cat((encoder_outputs[1], report_position_ids), 1))"], "shared"),
        ([JOINED.format("encoder_outputs[1].cumsum(1)")], "sequential"),
        ([JOINED.format("torch.cumsum(encoder_outputs[1], dim=1)")], "sequential"),
        (["x = torch.arange(1, 9)[None]", "x = x * encoder_outputs[1]", JOINED.format("x")], "sequential"),
        (["kwargs['position_ids'] = torch.cat([encoder_outputs[1], mask], 1).cumsum(1)"], "sequential"),
        ([JOINED.format("unknown")], None),
        ([JOINED.format("mask"), JOINED.format("mask.cumsum(1)")], None),
        (["not Python ("], None),
    ],
)
def test_the_scheme_is_read_from_the_code(tmp_path, lines, scheme):
    (tmp_path / "modelling_cxrrg.py").write_text(CODE.format("\n        ".join(lines)))
    assert (scheme_in_code(tmp_path) or [None])[0] == scheme


def test_without_any_evidence_the_scheme_is_shared_and_the_check_is_printed(published, tmp_path, capsys):
    assert main(["convert", str(published), str(tmp_path / "ours")]) == 0
    assert re.search(r"positions: shared, the default.*\n.*nats a token.*too high", capsys.readouterr().err)
    assert cxrmate.load(tmp_path / "ours", "cpu")[0].config.image_positions == "shared"


@pytest.mark.parametrize("scheme", ["shared", "sequential"])
def test_the_scheme_of_a_trained_model_is_found(make_image, tmp_path, monkeypatch, capsys, scheme):
    """The model learns a report for each study."""
    torch.manual_seed(0)
    findings, impression = zip(*positions.PLAIN_REPORTS, strict=True)
    monkeypatch.setitem(ENCODER, "patch_size", [2] * 4)
    text = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    settings = {"vision_config": uniformer_settings(ENCODER, ""), "text_config": text, "image_positions": scheme}
    model, processor = build(train_vocabulary([*findings, *impression] * 2, 600), **settings)
    rows = []
    for index, report in enumerate(positions.PLAIN_REPORTS * 8):
        make_image(index).save(image := tmp_path / f"{index}.png")
        rows.append({"study_id": index, "images": [str(image)], "findings": report[0], "impression": report[1]})
    (tmp_path / "studies.jsonl").write_text("\n".join(map(json.dumps, rows)))
    batch = processor(images=[row["images"] for row in rows], findings=findings * 8, impression=impression * 8)
    optimizer = torch.optim.AdamW(model.parameters(), 5e-3)
    for _ in range(100):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    source = write_published(model, processor, tmp_path / "published")
    assert main(["convert", str(source), str(tmp_path / "ours"), "--studies", str(tmp_path / "studies.jsonl")]) == 0
    assert cxrmate.load(tmp_path / "ours", "cpu")[0].config.image_positions == scheme
    assert f"positions: {scheme}, since the loss on 32 studies" in capsys.readouterr().err


def test_the_authors_layout_loads_anywhere_and_is_converted_once(published, tmp_path, monkeypatch):
    (published / "modelling_cxrrg.py").write_text(CODE.format(JOINED.format("encoder_outputs[1].cumsum(1)")))
    monkeypatch.setattr(loading, "cached_assets_path", lambda *_: tmp_path / "cache")
    assert cxrmate.load(published, "cpu")[0].config.image_positions == "sequential"
    monkeypatch.setattr(conversion, "convert", None)
    [record] = cxrmate.generate([example_radiograph()], model=str(published), device="cpu", max_new_tokens=9)
    assert record["findings"]
    assert record["model"] == str(published)


def test_the_published_vocabulary_never_drops_text(published, tmp_path):
    conversion.convert(published, tmp_path / "ours", "shared")
    model, processor = cxrmate.load(tmp_path / "ours", "cpu")
    with pytest.raises(ValueError, match="cannot spell '<', 'ó'"):
        processor.report_ids("Nódulo <5 mm", None)
    ids, head = processor.encode_text("The lungs are clear."), model.lm_head.weight.clone()
    assert complete_vocabulary(model, processor) == 3
    assert processor.decode_reports([processor.report_ids("Nódulo <5 mm", None)])[0]["findings"] == "Nódulo <5 mm"
    assert processor.encode_text("The lungs are clear.") == ids
    assert torch.equal(model.lm_head.weight[:-3], head)
    assert model.config.text_config.vocab_size == len(processor.tokenizer)


def test_a_warm_start_from_the_hub_layout_takes_its_head_size(make_model, tmp_path):
    original, processor = make_model()
    tensors = original.model.encoder.backbone.state_dict()
    save_file({f"uniformer.{name}": tensor for name, tensor in tensors.items()}, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(ENCODER))
    model, _ = warm_start(processor.tokenizer, str(tmp_path), text_config=original.config.text_config.to_dict())
    pixels = torch.randn(1, 3, 64, 64)
    assert torch.equal(model.model.encoder.backbone(pixels), original.model.encoder.backbone(pixels))


@pytest.mark.parametrize(("key", "prefix"), [(None, ""), ("state_dict", "module."), ("state_dict_ema", "")])
def test_a_warm_start_from_the_original_file_needs_the_head_size(make_model, tmp_path, key, prefix):
    original, processor = make_model()
    tensors = original.model.encoder.backbone.state_dict()
    saved = {
        prefix + name: t for name, t in {**tensors, "head.bias": torch.ones(1), "aux_head.bias": torch.ones(1)}.items()
    }
    torch.save({key: saved, "epoch": 3} if key else saved, tmp_path / "uniformer.pth")
    settings = {name: getattr(original.config, name).to_dict() for name in ("vision_config", "text_config")}
    model, _ = warm_start(processor.tokenizer, str(tmp_path / "uniformer.pth"), **settings)
    torch.testing.assert_close(model.model.encoder.backbone.state_dict(), tensors)
    with pytest.raises(ValueError, match="head_dim"):
        warm_start(processor.tokenizer, str(tmp_path / "uniformer.pth"))


def test_a_shallower_timm_backbone_starts_from_the_first_blocks(make_model, tmp_path):
    vision = {"backbone": "test_convnext", "image_size": 64}
    whole, processor = make_model(vision_config=vision)
    network = timm.create_model("test_convnext")
    torch.save(network.state_dict(), tmp_path / "timm.pth")
    settings = {"vision_config": vision | {"backbone_kwargs": {"depths": [1, 1, 2, 0]}}}
    text = whole.config.text_config.to_dict()
    model, _ = warm_start(processor.tokenizer, str(tmp_path / "timm.pth"), text_config=text, **settings)
    ours, theirs = model.model.encoder.backbone.network.state_dict(), network.state_dict()
    assert len(ours) < len(theirs) - 2
    torch.testing.assert_close(ours, {name: theirs[name] for name in ours})
