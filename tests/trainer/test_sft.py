import json
import os
import shutil
from collections import Counter
from types import SimpleNamespace

import pytest
import torch
import yaml

import cxrmate
from cxrmate.data.collation import Collator, Example
from cxrmate.data.study import Study
from cxrmate.trainer import launching, sft
from cxrmate.trainer.arguments import RLArguments, SFTArguments
from cxrmate.trainer.cleaning import clean_report
from cxrmate.trainer.parsing import RECIPES, parse
from cxrmate.trainer.teacher_forcing import freeze

TINY = {
    "vision_config": {"backbone": "test_resnet", "image_size": 64},
    "text_config": {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2},
}


def test_a_new_model_learns_and_the_best_checkpoint_is_kept(arguments, history, weights, tmp_path):
    options = {"eval_strategy": None, "eval_steps": 20, "save_steps": 20, "metric_for_best_model": "findings-f1"}
    options |= {"architecture": json.dumps(TINY), "max_steps": 40, "learning_rate": 1e-2, "max_new_tokens": 30}
    sft.main(arguments(model=None, **options, encoder_learning_rate=1e-3))
    assert history("loss")[-1] < history("loss")[0] / 2
    scores = history("eval_findings-f1")
    torch.testing.assert_close(weights(), weights(f"run/checkpoint-{20 + 20 * scores.index(max(scores))}"))
    assert len(cxrmate.load(tmp_path / "run")[1].encode_text(" effusion")) == 1


def test_accumulation_equals_a_large_batch(arguments, weights, saved):
    """With a backbone that has no batch statistics."""
    start = saved(vision_config={"backbone": "test_vit", "image_size": 160}, finding_labels=["Cardiomegaly", "Edema"])
    options = {"model": start, "optim": "sgd", "learning_rate": 0.1, "label_smoothing_factor": 0.1}
    sft.main(arguments("large", **options))
    sft.main(arguments("small", **options, per_device_train_batch_size=2, gradient_accumulation_steps=2))
    torch.testing.assert_close(weights("small"), weights("large"))


def test_label_smoothing_still_teaches_the_next_token(arguments, tiny_manifest, tmp_path):
    sft.main(arguments(label_smoothing_factor=0.1, max_steps=40, learning_rate=1e-2))
    model, processor = cxrmate.load(tmp_path / "run", "cpu")
    batch = processor(
        images=tiny_manifest.with_name("1-0.png"), findings="The lungs are clear.", impression="No acute disease."
    )
    assert model(**batch).loss < 2


def test_without_evaluation_a_recipe_loads_no_metric(arguments, tmp_path):
    sft.main(arguments(config="paper-sft", eval_strategy="no", dataloader_num_workers=0, max_steps=1))
    assert cxrmate.load(tmp_path / "run")[0].config.vision_config.image_size == 64


def test_missing_images_are_named_before_training(arguments, tiny_manifest, tmp_path):
    with pytest.raises(ValueError, match=r"12 images are missing.*0-0\.png"):
        sft.main(arguments(dataset=shutil.copy(tiny_manifest, tmp_path)))


def test_a_missing_extra_is_one_line(monkeypatch):
    monkeypatch.setattr("cxrmate.files.extras.find_spec", lambda name: None)
    with pytest.raises(SystemExit, match=r'^[^\n]*pip install "\.\[train\]"[^\n]*$'):
        launching.launch(sft.main)


@pytest.mark.parametrize("recipe", sorted(RECIPES.glob("*.yaml")), ids=lambda path: path.stem)
def test_recipes_parse_and_the_command_line_wins(recipe):
    kind = RLArguments if recipe.stem.endswith("rl") else SFTArguments
    args = parse(kind, ["--config", str(recipe), "--dataset", "x", "--learning_rate", "0.5", "--use_cpu"])
    assert (args.learning_rate, args.output_dir) == (0.5, f"runs/{recipe.stem}")
    assert args.max_images == yaml.safe_load(recipe.read_text()).get("max_images", 5)


def test_a_recipe_as_people_type_it(tmp_path):
    (tmp_path / "mine.yaml").write_text("dataset: x\r\neval_strategy: no\r\nlearning_rate: 1e-4\r\n", "utf-8-sig")
    args = parse(SFTArguments, ["--config", str(tmp_path / "mine.yaml"), "--use_cpu"])
    assert (args.eval_strategy, args.learning_rate) == ("no", 1e-4)
    (tmp_path / "mine.yaml").write_text("learning_rat: 1")
    with pytest.raises(ValueError, match=r"mine\.yaml: no such argument: learning_rat"):
        parse(SFTArguments, ["--config", str(tmp_path / "mine.yaml")])


def test_a_repeated_key_is_an_error(tmp_path):
    (tmp_path / "mine.yaml").write_text("seed: 1\narchitecture:\n  context: []\n  context: [prior]\n")
    with pytest.raises(ValueError, match=r"mine\.yaml: line 4: context is set twice"):
        parse(SFTArguments, ["--config", str(tmp_path / "mine.yaml")])


@pytest.mark.parametrize("is_fast", [False, True])
def test_recipes_take_bfloat16_only_where_it_is_fast(monkeypatch, is_fast):
    monkeypatch.setattr("cxrmate.trainer.parsing.has_fast_bfloat16", lambda _: is_fast)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    assert parse(SFTArguments, ["--config", "small-sft", "--dataset", "x", "--use_cpu"]).bf16 is is_fast


def test_a_models_suggestions_yield_to_the_user_and_name_no_file(saved):
    start = saved(fine_tuning={"learning_rate": 0.25, "num_train_epochs": 7, "output_dir": "/", "dataset": "y"})
    args = parse(SFTArguments, ["--model", str(start), "--dataset", "x", "--num_train_epochs", "2", "--use_cpu"])
    assert (args.learning_rate, args.num_train_epochs, args.output_dir) == (0.25, 2, "trainer_output")


def test_few_reports_take_the_models_other_suggestions(saved, tiny_manifest, rewritten):
    start = saved(fine_tuning={"num_train_epochs": 2, "few_reports": {"num_train_epochs": 9}})
    labelled = rewritten(lambda row: row | {"findings": None, "impression": None, "labels": ["Edema"]})
    for dataset, options, epochs in ((tiny_manifest, [], 9), (tiny_manifest, ["--frozen", "x"], 2), (labelled, [], 2)):
        args = parse(SFTArguments, ["--model", str(start), "--dataset", str(dataset), "--use_cpu", *options])
        assert args.num_train_epochs == epochs


def test_a_metric_on_the_command_line_turns_validation_on(tmp_path):
    (tmp_path / "mine.yaml").write_text("dataset: x\neval_strategy: no\n")
    args = parse(
        SFTArguments, ["--config", str(tmp_path / "mine.yaml"), "--metric_for_best_model", "chrf", "--use_cpu"]
    )
    assert (args.eval_strategy, args.metric_for_best_model, args.keep_best) == ("epoch", "chrf", True)


def test_what_only_a_new_model_takes_is_refused_beside_a_trained_one(arguments):
    with pytest.raises(ValueError, match="text_config cannot change"):
        sft.main(arguments(architecture=json.dumps({"text_config": {"hidden_size": 8}})))
    with pytest.raises(ValueError, match="--tokenizer is for a new model"):
        sft.main(arguments(tokenizer="x"))


@pytest.mark.parametrize(
    ("environment", "command", "threads"),
    [({}, [], None), ({"OMP_NUM_THREADS": "1"}, [], "1"), ({}, ["--num_cpu_threads_per_process", "1"], "1")],
)
def test_one_thread_stays_only_if_the_user_asked_for_it(monkeypatch, environment, command, threads):
    monkeypatch.setattr(os, "environ", {"ACCELERATE_MIXED_PRECISION": "no", "OMP_NUM_THREADS": "1"})
    launcher = SimpleNamespace(environ=lambda: environment, cmdline=lambda: ["accelerate", "launch", *command])
    monkeypatch.setattr("psutil.Process.parent", lambda _: launcher)
    launching.use_all_cores()
    assert os.environ.get("OMP_NUM_THREADS") == threads


def test_a_study_gives_five_random_images_augmented_by_seed_and_epoch(make_model, make_image):
    processor, images = make_model()[1], [make_image(seed, (64, 64)) for seed in range(7)]
    row, other = (Example(Study(name, tuple(images), "x"), "x") for name in "ab")
    collator, plain = Collator(processor), processor.image_processor(images)["pixel_values"]
    chosen, first = Counter(), collator([row])["pixel_values"]
    assert torch.equal(collator([other, row])["pixel_values"][5:], first)
    for epoch in range(1, 30):
        collator.epoch.fill_(epoch)
        pixels = collator([row])["pixel_values"]
        distances = torch.cdist(pixels.flatten(1), plain.flatten(1))
        assert not torch.equal(pixels, first)
        assert len(set(distances.argmin(1).tolist())) == 5
        chosen.update(distances.argmin(1).tolist())
    assert len(chosen) == 7


def test_cleaning_drops_redactions_and_comparisons_but_keeps_findings():
    text = (
        "1. Good x-XXXX. 2. Stable XXXX left effusion. Ribs XXXX intact. Hila are unchanged from before. Size 1.5 cm."
    )
    assert clean_report(text) == "Left effusion. Good x-ray. Size 1.5 cm."


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("No new nodules. New effusion.", "Effusion."),
        ("Stable cardiomegaly without new edema. Lungs free of new opacity.", ""),
        ("Stable cardiomegaly without edema.", "Cardiomegaly without edema."),
    ],
)
def test_cleaning_never_widens_a_denial(text, cleaned):
    assert clean_report(text) == cleaned


def test_frozen_parameters_and_an_unused_head_stay_as_they_are(make_model):
    model = make_model(vision_config={"backbone": "test_convnext", "image_size": 64})[0]
    freeze(model, r"stem|lm_head")
    frozen = {name for name, parameter in model.named_parameters() if not parameter.requires_grad}
    assert frozen == {name for name, _ in model.named_parameters() if "stem" in name or "head." in name}
    with pytest.raises(ValueError, match="matches no parameter"):
        freeze(model, "stme")


def test_cached_images_train_as_a_frozen_encoder_does(arguments, weights, make_model, tmp_path):
    for part in make_model(vision_config={"backbone": "test_vit", "image_size": 160}):
        part.save_pretrained(tmp_path / "start")
    options = {"model": tmp_path / "start", "augment": False, "optim": "sgd", "learning_rate": 0.1, "max_steps": 5}
    sft.main(arguments("frozen", **options, frozen="encoder"))
    for name in ("cached", "stored"):
        sft.main(arguments(name, **options, cache_images=True, cache_folder=tmp_path / "cache"))
    assert len(list((tmp_path / "cache").iterdir())) == 1
    torch.testing.assert_close(weights("stored"), weights("cached"), atol=0, rtol=0)
    torch.testing.assert_close(weights("cached"), weights("frozen"))
    assert not torch.equal(weights("cached")["lm_head.weight"], weights("start")["lm_head.weight"])
