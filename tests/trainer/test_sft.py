import json
import shutil
from collections import Counter

import pytest
import torch

import cxrmate
from cxrmate.data.cleaning import clean_report
from cxrmate.data.collation import Collator
from cxrmate.trainer import launching, sft
from cxrmate.trainer.arguments import RECIPES, RLArguments, SFTArguments, parse
from cxrmate.trainer.teacher_forcing import freeze

TINY = {
    "vision_config": {"backbone": "test_resnet", "image_size": 64},
    "text_config": {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2},
}


def test_a_new_model_learns_and_the_best_checkpoint_is_kept(arguments, tmp_path):
    options = {"eval_strategy": "steps", "eval_steps": 20, "save_steps": 20, "load_best_model_at_end": True}
    options |= {"metric_for_best_model": "findings-f1", "finding_loss_weight": 1, "encoder_learning_rate": 1e-3}
    options |= {"architecture": json.dumps(TINY), "max_steps": 40, "learning_rate": 1e-2, "max_new_tokens": 30}
    sft.main(arguments(model=None, **options))
    state = json.loads((tmp_path / "run" / "trainer_state.json").read_text())
    losses = [entry["loss"] for entry in state["log_history"] if "loss" in entry]
    assert losses[-1] < losses[0] / 2
    assert state["best_metric"] == max(entry.get("eval_findings-f1", 0) for entry in state["log_history"])
    model, processor = cxrmate.load(tmp_path / "run")
    best = cxrmate.load(state["best_model_checkpoint"])[0]
    torch.testing.assert_close(model.state_dict(), best.state_dict())
    assert len(processor.encode_text(" effusion")) == 1


def test_accumulation_equals_a_large_batch(arguments, weights, make_model, tmp_path):
    """With a backbone that has no batch statistics."""
    for part in make_model(vision_config={"backbone": "test_vit", "image_size": 160}):
        part.save_pretrained(tmp_path / "start")
    options = {"model": tmp_path / "start", "optim": "sgd", "learning_rate": 0.1, "finding_loss_weight": 1}
    sft.main(arguments("large", **options))
    sft.main(arguments("small", **options, per_device_train_batch_size=2, gradient_accumulation_steps=2))
    torch.testing.assert_close(weights("small"), weights("large"))


def test_without_evaluation_a_recipe_loads_no_metric(arguments, tmp_path):
    sft.main(arguments(config="paper-sft", eval_strategy="no", dataloader_num_workers=0, max_steps=1))
    assert cxrmate.load(tmp_path / "run")[0].config.vision_config.image_size == 64


def test_a_finished_model_is_not_overwritten(arguments):
    sft.main(arguments(save_strategy="no", max_steps=1))
    for steps in (1, 2):
        with pytest.raises(ValueError, match="another --output_dir"):
            sft.main(arguments(save_strategy="no", max_steps=steps))


def test_a_finished_run_that_is_started_again_stays_as_it_is(arguments, weights):
    sft.main(arguments(finding_bias=1))
    before = {name: tensor.clone() for name, tensor in weights().items()}
    sft.main(arguments(finding_bias=1))
    torch.testing.assert_close(weights(), before, atol=0, rtol=0)


def test_missing_images_are_named_before_training(arguments, tiny_manifest, tmp_path):
    with pytest.raises(ValueError, match=r"12 images are missing.*0-0\.png"):
        sft.main(arguments(dataset=shutil.copy(tiny_manifest, tmp_path)))


def test_a_missing_extra_is_one_line(monkeypatch):
    monkeypatch.setattr("cxrmate.files.extras.find_spec", lambda name: None)
    with pytest.raises(SystemExit, match=r'^[^\n]*pip install "\.\[train\]"[^\n]*$'):
        launching.launch(sft.main)


@pytest.mark.parametrize("recipe", sorted(RECIPES.glob("*.yaml")), ids=lambda path: path.stem)
def test_recipes_parse_and_the_command_line_wins(recipe):
    kind = SFTArguments if recipe.stem.endswith(("sft", "coder")) else RLArguments
    args = parse(kind, ["--config", str(recipe), "--dataset", "x", "--learning_rate", "0.5", "--use_cpu"])
    assert (args.learning_rate, args.output_dir) == (0.5, f"runs/{recipe.stem}")
    assert args.max_images == (5 if recipe.stem.startswith("paper") else 2)


def test_a_recipe_as_people_type_it(tmp_path):
    (tmp_path / "mine.yaml").write_text("dataset: x\r\neval_strategy: no\r\nlearning_rate: 1e-4\r\n", "utf-8-sig")
    args = parse(SFTArguments, ["--config", str(tmp_path / "mine.yaml"), "--use_cpu"])
    assert (args.eval_strategy, args.learning_rate) == ("no", 1e-4)
    (tmp_path / "mine.yaml").write_text("learning_rat: 1")
    with pytest.raises(ValueError, match=r"mine\.yaml: no such argument: learning_rat"):
        parse(SFTArguments, ["--config", str(tmp_path / "mine.yaml")])


def test_a_study_gives_five_random_images_augmented_by_seed_and_epoch(make_model, make_image):
    processor, images = make_model()[1], [make_image(seed, (64, 64)) for seed in range(7)]
    row = {"study_id": "a", "images": images, "findings": "x", "impression": ""}
    collator, plain = Collator(processor), processor.image_processor(images)["pixel_values"]
    chosen, first = Counter(), collator([row])["pixel_values"]
    assert torch.equal(collator([{**row, "study_id": "b"}, row])["pixel_values"][5:], first)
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
    assert clean_report(text, lambda sentence: "effusion" in sentence) == "Left effusion. Good x-ray. Size 1.5 cm."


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
    sft.main(arguments("cached", **options, cache_images=True))
    torch.testing.assert_close(weights("cached"), weights("frozen"))
    assert not torch.equal(weights("cached")["lm_head.weight"], weights("start")["lm_head.weight"])
