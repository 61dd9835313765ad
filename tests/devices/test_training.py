import json
import math

import pytest
import torch
from safetensors.torch import load_file
from transformers import TrainingArguments

from cxrmate import CXRMateForConditionalGeneration
from cxrmate.hub.saving import save
from cxrmate.trainer import base, rl, sft
from cxrmate.trainer.arguments import SFTArguments


def values(log, key):
    return [entry[key] for entry in log if key in entry]


@pytest.mark.parametrize("bf16", [False, True])
def test_teacher_forcing_learns_and_validates(train, make_model, device, bf16, tmp_path):
    save(*make_model(lively=False, finding_labels=["Cardiomegaly", "Pleural Effusion"]), tmp_path / "start")
    options = {"max_steps": 12, "learning_rate": 1e-2, "eval_strategy": "steps", "eval_steps": 12, "max_new_tokens": 12}
    log = train(sft, device, model=tmp_path / "start", bf16=bf16, **options)
    assert values(log, "loss")[-1] < 0.8 * values(log, "loss")[0]
    assert math.isfinite(values(log, "eval_finding_auroc")[-1])


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("options", [{}, {"num_generations": 3, "teacher_forcing_weight": 0.5}], ids=str)
def test_east_moves_the_decoder_and_nothing_else(train, tiny_model_folder, device, bf16, options, tmp_path):
    log = train(rl, device, reward="chrf", learning_rate=1e-3, bf16=bf16, **options)
    assert all(math.isfinite(value) for key in ("loss", "reward", "entropy") for value in values(log, key))
    before, after = (load_file(folder / "model.safetensors") for folder in (tiny_model_folder, tmp_path / "run"))
    assert all(torch.equal(after[name], before[name]) == name.startswith("model.encoder.") for name in before)


def test_batches_are_the_same_read_in_turn_ahead_or_by_processes(train, device, monkeypatch):
    def losses(name, ahead, workers):
        monkeypatch.setattr(base, "batches_ahead", lambda _: ahead)
        options = {"max_steps": 5, "gradient_accumulation_steps": 3, "eval_strategy": "epoch", "max_new_tokens": 2}
        log = train(sft, device, name, learning_rate=0, dataloader_num_workers=workers, **options)
        return values(log, "loss") + values(log, "eval_loss")

    expected = pytest.approx(losses("in turn", 0, 0), rel=1e-4)
    assert losses("ahead", 1, 0) == expected
    assert losses("processes", 1, 2) == expected


def test_cached_images_give_the_encoders_loss(train, device, tmp_path):
    options = {"augment": False, "eval_strategy": "epoch", "max_new_tokens": 4, "max_steps": 1}
    losses = []
    for cache in (False, True):
        train(sft, device, str(cache), cache_images=cache, **options)
        losses.append(json.loads((tmp_path / str(cache) / "validation.json").read_text())["start"]["loss"])
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)


def test_one_process_takes_one_of_several_gpus(monkeypatch, tmp_path):
    set_up = TrainingArguments.__post_init__
    monkeypatch.setattr(TrainingArguments, "__post_init__", lambda args: (set_up(args), setattr(args, "_n_gpu", 4)))
    args = SFTArguments(str(tmp_path), per_device_train_batch_size=2)
    assert (args.n_gpu, args.train_batch_size) == (1, 2)


def test_a_loaded_model_takes_no_kernels_from_the_hub(tiny_model_folder, device):
    model = CXRMateForConditionalGeneration.from_pretrained(tiny_model_folder).to(device).train().eval()
    assert not model.use_kernels
    assert model._engine() is not None
