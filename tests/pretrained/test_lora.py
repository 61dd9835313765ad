"""LoRA in both trainers, and adapters' folders."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file

import cxrmate
from cxrmate.cli.main import main
from cxrmate.hub.adapters import with_adapter
from cxrmate.hub.loading import model_identity
from cxrmate.trainer import rl
from cxrmate.trainer.lora import merged

peft = pytest.importorskip("peft")
OUTSIDER = """
import json, sys
sys.modules["cxrmate"] = sys.modules["peft"] = None
from transformers import AutoModel, AutoProcessor, pipeline
folder, image = sys.argv[1:]
model, processor = (auto.from_pretrained(folder, trust_remote_code=True) for auto in (AutoModel, AutoProcessor))
context = {"indication": "Pain", "prior_images": [image], "prior_report": "Clear."}
reports = processor.decode_reports(model.generate(**processor(images=image, **context), max_new_tokens=8))
pipe = pipeline("cxr-report", folder, trust_remote_code=True, max_new_tokens=8)
reports.append(pipe(image, **context))
reports += pipe([{"images": image, **context}, {"images": image, "present": []}], batch_size=2)
print(json.dumps(reports))
"""


@pytest.fixture(scope="module")
def run(train, parts, tmp_path_factory):
    options = {"max_steps": 4, "save_steps": 2, "eval_strategy": "steps", "eval_steps": 2}
    return train(tmp_path_factory.mktemp("lora") / "run", **parts, use_peft=True, lora_r=2, **options)


def weights(folder):
    return cxrmate.load(folder, "cpu")[0].state_dict()


def changed(before, after):
    return {name for name in before if not torch.equal(before[name], after[name])}


def test_the_adapters_and_the_new_parts_are_trained_and_nothing_else(run):
    before, after = weights(run / "base"), weights(run)
    trained = changed(before, after)
    for part in ("projection", "source_embeddings", "finding_embeddings", "classifier", "thresholds", "down_proj"):
        assert any(part in name for name in trained), part
    assert not [name for name in trained if "backbone" in name or "layernorm" in name]
    model = cxrmate.load(run, "cpu")[0]
    rows = (before["lm_head.weight"] != after["lm_head.weight"]).any(1).nonzero().flatten().tolist()
    assert model.config.sep_token_id in rows and min(rows) == model.config.bos_token_id
    assert model.lm_head.weight is model.get_input_embeddings().weight
    assert len(model.config.training_data) == 1


@torch.no_grad()
def test_a_merged_adapter_computes_what_the_adapted_model_does_in_the_fast_decoder(run, make_image):
    model, processor = cxrmate.load(run, "cpu")
    adapted = with_adapter(cxrmate.load(run / "base", "cpu")[0], run)
    inputs = processor(images=make_image(0), indication="Pain", prefix="The heart")
    expected = adapted(**inputs).logits
    torch.testing.assert_close(model(**inputs).logits, expected, atol=1e-4, rtol=0)
    assert model._engine() and not adapted._engine()
    with merged(adapted):
        assert adapted._engine()
        assert torch.equal(adapted.generate(**inputs, max_new_tokens=8), model.generate(**inputs, max_new_tokens=8))
    assert torch.equal(adapted(**inputs).logits, expected)


def test_a_resumed_run_ends_as_an_unbroken_one_also_in_another_folder(run, train, parts, tmp_path):
    options = {"max_steps": 4, "save_steps": 2, "eval_strategy": "steps", "eval_steps": 2, "use_peft": True}
    train(tmp_path / "again", **parts, **options, resume_from_checkpoint=run / "checkpoint-2")
    torch.testing.assert_close(weights(tmp_path / "again/checkpoint-4"), weights(run / "checkpoint-4"))
    with pytest.raises(ValueError, match="was trained with --use_peft"):
        train(tmp_path / "whole", **parts, eval_strategy="epoch", resume_from_checkpoint=run / "checkpoint-2")


def test_a_run_outlives_its_start_and_moves_but_takes_no_other_runs_base(run, train, tiny_model_folder, tmp_path):
    start = shutil.copytree(tiny_model_folder, tmp_path / "start")
    expected = weights(train(tmp_path / "run", model=start, use_peft=True, use_dora=True))
    shutil.rmtree(start)
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    torch.testing.assert_close(weights(moved), expected)
    torch.testing.assert_close(weights(moved / "checkpoint-2"), expected)
    shutil.copytree(run / "base", tmp_path / "base")
    with pytest.raises(ValueError, match="needs the folder base of its training run"):
        cxrmate.load(shutil.copytree(moved / "checkpoint-2", tmp_path / "stray"))


def test_a_harmful_run_keeps_the_start(run, train, tmp_path):
    options = {"eval_strategy": "epoch", "metric_for_best_model": "loss", "learning_rate": 3.0}
    assert not changed(weights(run), weights(train(tmp_path, model=run, use_peft=True, **options)))


def test_east_trains_only_the_decoders_side_also_after_resuming(run, train, tmp_path):
    options = {"model": run, "use_peft": True, "lora_target_modules": "all-linear", "reward": "chrf", "save_steps": 1}
    train(tmp_path / "run", rl, **options)
    train(tmp_path / "again", rl, **options, resume_from_checkpoint=tmp_path / "run/checkpoint-1")
    trained = changed(weights(run), after := weights(tmp_path / "run"))
    assert any("q_proj" in name for name in trained)
    assert not [name for name in trained if "encoder" in name or "finding" in name]
    torch.testing.assert_close(weights(tmp_path / "again"), after)


def test_a_decoder_outside_the_fast_path_takes_both_stages(train, language_model, tmp_path):
    encoder = {"vision_config": {"image_size": 64, "depths": [1] * 4, "widths": [8, 16, 16, 32], "head_dim": 8}}
    first = train(tmp_path / "sft", decoder_weights=language_model("gpt2"), architecture=encoder, use_peft=True)
    assert any("backbone" in name for name in changed(weights(first / "base"), weights(first)))  # it was random
    second = train(tmp_path / "rl", rl, model=first, use_peft=True, reward="chrf")
    assert any("c_attn" in name for name in changed(weights(first), weights(second)))


@pytest.mark.parametrize("option", ["lora_modules_to_save", "lora_target_modules"])
def test_tied_embeddings_can_be_trained_and_stay_tied(option, train, parts, tmp_path):
    model, _ = cxrmate.load(train(tmp_path, **parts, use_peft=True, **{option: ["embed_tokens", "q_proj"]}), "cpu")
    assert model.lm_head.weight is model.get_input_embeddings().weight
    assert (model.lm_head.weight != weights(tmp_path / "base")["lm_head.weight"]).any(1).sum() > 100


@torch.no_grad()
def test_a_plain_peft_adapter_is_merged_even_where_it_parts_tied_weights(run, make_image, tmp_path):
    base = shutil.copytree(run / "base", tmp_path / "start")
    model, processor = cxrmate.load(base, "cpu")
    config = peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["q_proj", "lm_head"], init_lora_weights=False)
    adapted = peft.get_peft_model(model, config).eval()
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    inputs = processor(images=make_image(0), prefix="The heart")
    cxrmate.load(tmp_path / "adapter", "cpu")[0].save_pretrained(tmp_path / "merged")
    reloaded = cxrmate.CXRMateForConditionalGeneration.from_pretrained(tmp_path / "merged")
    torch.testing.assert_close(reloaded(**inputs).logits, adapted(**inputs).logits, atol=1e-4, rtol=0)

    identity = model_identity(tmp_path / "adapter")
    (base / "generation_config.json").write_text("{}")
    assert model_identity(tmp_path / "adapter") != identity
    tensors = load_file(file := tmp_path / "adapter/adapter_model.safetensors")
    save_file(dict(list(tensors.items())[1:]), file)
    with pytest.raises(ValueError, match="its tensors do not fit"):
        cxrmate.load(tmp_path / "adapter")


def test_a_published_adapter_with_context_works_without_the_package(run, make_chest, tmp_path, monkeypatch):
    make_chest(0).save(image := tmp_path / "image.png")
    assert main(["publish", str(run), "--output", str(tmp_path / "published")]) == 0
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    done = subprocess.run([sys.executable, "-c", OUTSIDER, tmp_path / "published", image], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    context = {"indication": "Pain", "prior_images": [image], "prior_report": "Clear."}
    expected = [next(cxrmate.generate(image, run, max_new_tokens=8, **given)) for given in (context, {"present": []})]
    reports = json.loads(done.stdout)
    assert "probabilities" in reports[1]
    for report, record in zip(reports, [expected[0]] * 3 + expected[1:], strict=True):
        assert report.pop("probabilities", record["probabilities"]) == pytest.approx(record["probabilities"], abs=2e-4)
        assert report.items() <= record.items()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"use_peft": True}, "needs --model or --decoder_weights"),
        ({"lora_r": 4}, "--lora_r needs --use_peft"),
        ({"model": "openi-small", "use_peft": True, "lora_target_modules": "qproj"}, "no module qproj"),
        ({"decoder_weights": "a/b", "tokenizer": "a/b"}, "brings its own tokenizer"),
    ],
)
def test_arguments_that_would_not_do_what_they_say_are_refused(options, message, train, tmp_path):
    with pytest.raises(ValueError, match=message):
        train(tmp_path, **options)


def test_an_adapter_loads_in_bfloat16_and_writes_in_the_fast_decoder(run, make_chest, tmp_path):
    make_chest(0).save(tmp_path / "image.png")
    model, processor = cxrmate.load(run, "cpu", "bfloat16")
    assert {parameter.dtype for parameter in model.parameters()} == {torch.bfloat16} and model._engine()
    assert next(cxrmate.generate(tmp_path / "image.png", (model, processor), max_new_tokens=4))["findings"]
