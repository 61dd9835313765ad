"""A run keeps its best model, and never mixes with another."""

import logging
import random
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import cxrmate
from cxrmate.data.study import Study
from cxrmate.files.locking import hold_folder
from cxrmate.trainer import sft
from cxrmate.trainer.studies import hold_out
from cxrmate.trainer.validation import overall_score


def without_split(row):
    return {name: value for name, value in row.items() if name != "split"}


def test_by_default_a_run_holds_studies_out_and_shows_what_it_gained(arguments, rewritten, history, caplog, tmp_path):
    caplog.set_level(logging.INFO, "cxrmate")
    options = {"dataset": rewritten(without_split), "dataset_name": "Ours", "eval_strategy": None, "eval_steps": 15}
    sft.main(arguments(**options, max_steps=30, learning_rate=1e-2))
    assert "3 studies are held out" in caplog.text
    later = history("eval_score")
    [row] = [line.split() for line in caplog.text.splitlines() if line.startswith("score")]
    assert float(row[1]) < float(row[2]) == round(max(later), 3)
    assert cxrmate.load(tmp_path / "run")[0].config.training_data == ["Ours (9 studies; teacher forcing)"]


def test_a_run_that_makes_the_model_worse_keeps_the_start(arguments, weights, caplog, tmp_path):
    sft.main(arguments("good", max_steps=40, learning_rate=1e-2))
    harm = {"model": tmp_path / "good", "learning_rate": 3.0, "max_steps": 2}
    sft.main(arguments(**harm, eval_strategy=None))
    assert "no checkpoint beat the starting model" in caplog.text
    torch.testing.assert_close(weights(), weights("good"), atol=0, rtol=0)
    sft.main(arguments("last", **harm, eval_strategy="no"))
    assert not torch.equal(weights("last")["lm_head.weight"], weights("good")["lm_head.weight"])


def test_the_usual_report_for_every_image_does_not_win_by_its_wording():
    looking = {"chrf": 0.3, "chrf_above_shuffled": 0.02, "abnormal-f1": 0.43, "loss": 2}
    blind = {"chrf": 0.45, "chrf_above_shuffled": 0, "abnormal-f1": 0.05, "loss": 1}
    assert overall_score(looking) > overall_score(blind)


@pytest.mark.parametrize("seed", range(20))
def test_no_patient_is_on_both_sides_of_a_held_out_split(seed):
    rng = random.Random(seed)
    studies = [Study(str(n), patient=rng.choice([None, str(rng.randrange(9))])) for n in range(rng.randint(12, 60))]
    studies += [Study("later", prior="earlier"), Study("earlier")]
    train, held = hold_out(studies, seed)
    assert train and held and len(train) + len(held) == len(studies)
    assert {s.patient for s in train} & {s.patient for s in held} <= {None}
    assert (studies[-1] in held) == (studies[-2] in held)


def test_a_finished_model_is_not_overwritten(arguments):
    sft.main(arguments(save_strategy="no", max_steps=1))
    for steps in (1, 2):
        with pytest.raises(ValueError, match="another --output_dir"):
            sft.main(arguments(save_strategy="no", max_steps=steps))


@pytest.mark.parametrize("validation", ["no", "epoch"])
def test_a_finished_run_that_is_started_again_stays_as_it_is(arguments, weights, saved, validation):
    command = arguments(model=saved(finding_labels=["Cardiomegaly"]), eval_strategy=validation, learning_rate=1e-2)
    sft.main(command)
    before = {name: tensor.clone() for name, tensor in weights().items()}
    sft.main(command)
    torch.testing.assert_close(weights(), before, atol=0, rtol=0)


@pytest.mark.parametrize("resume", [None, "true", "run/checkpoint-1"])
def test_a_run_does_not_go_on_after_its_data_changed(arguments, rewritten, tmp_path, monkeypatch, resume):
    monkeypatch.chdir(tmp_path)
    sft.main(arguments(dataset=rewritten(dict), max_steps=1))
    changed = rewritten(lambda row: row | {"impression": "Other."} if row["study_id"] == "3" else row)
    with pytest.raises(ValueError, match="not the data that"):
        sft.main(arguments(dataset=changed, max_steps=1, resume_from_checkpoint=resume))


def test_a_checkpoint_goes_on_in_a_new_folder_but_not_over_another_run(arguments, weights, tmp_path):
    sft.main(arguments("one", save_steps=1))
    sft.main(arguments("two", seed=1))
    checkpoint = tmp_path / "one" / "checkpoint-1"
    with pytest.raises(ValueError, match="holds another run than"):
        sft.main(arguments("two", resume_from_checkpoint=checkpoint))
    sft.main(arguments("three", resume_from_checkpoint=checkpoint))
    torch.testing.assert_close(weights("three"), load_file(tmp_path / "one" / "model.safetensors"))


def test_a_folder_in_use_or_with_the_users_files_is_refused(arguments, tmp_path):
    with hold_folder(tmp_path / "run"), pytest.raises(ValueError, match="another process"):
        sft.main(arguments())
    Path(tmp_path, "run", "README.md").write_text("mine")
    with pytest.raises(ValueError, match="not a training run's"):
        sft.main(arguments())
    assert [path.read_text() for path in (tmp_path / "run").iterdir()] == ["mine"]
