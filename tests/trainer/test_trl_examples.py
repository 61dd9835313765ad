import runpy
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants

import cxrmate

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


@pytest.fixture
def run(tiny_model_folder, tiny_manifest, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)

    def run(name, **options):
        options |= {"use_cpu": True, "logging_steps": 1, "learning_rate": 1e-2, "disable_tqdm": True}
        return runpy.run_path(str(EXAMPLES / name))["main"](tiny_model_folder, tiny_manifest, str(tmp_path), **options)

    return run


def test_trls_sft_trainer_has_our_loss_and_lowers_it(run, tiny_model_folder):
    trainer = run("trl_sft.py", max_steps=8, per_device_train_batch_size=8)
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    (model, processor), rows = cxrmate.load(tiny_model_folder, "cpu"), trainer.train_dataset
    findings, impression = zip(*(turns[0]["content"].split("[SEP]") for turns in rows["completion"]), strict=True)
    ours = model.train()(**processor(images=rows["images"][:], findings=findings, impression=impression)).loss
    assert losses[0] == pytest.approx(ours.item(), rel=1e-4)
    assert losses[-1] < 0.7 * losses[0]


def test_trls_grpo_trainer_takes_our_reward(run, tiny_model_folder, tmp_path):
    trainer = run("trl_grpo.py", max_steps=3, per_device_train_batch_size=16, max_completion_length=40)
    assert max(entry.get("reward", 0) for entry in trainer.state.log_history) > 0
    before, after = (cxrmate.load(folder, "cpu")[0].lm_head.weight for folder in (tiny_model_folder, tmp_path))
    assert after.isfinite().all()
    assert not torch.equal(before, after)
