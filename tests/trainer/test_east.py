import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from cxrmate.data.collation import Example
from cxrmate.data.study import Study
from cxrmate.generation_cxrmate import seeded_draws
from cxrmate.trainer import rl
from cxrmate.trainer.arguments import RLArguments
from cxrmate.trainer.east import EASTTrainer
from cxrmate.trainer.losses import baselines, east_losses, sampled_log_probabilities
from cxrmate.trainer.rewards import finding_gain, load_reward
from cxrmate.trainer.rollouts import read_prompts, score

REWARD = "def vowels(completions, **_):\n    return [sum(map(text.count, 'aeiou')) / 5 for text in completions]\n"


@pytest.fixture
def arguments(arguments, tmp_path):
    (tmp_path / "rewards.py").write_text(REWARD)
    defaults = {
        "reward": f"{tmp_path / 'rewards.py'}:vowels",
        "optim": "sgd",
        "learning_rate": 0.05,
        "max_new_tokens": 12,
    }
    return lambda name="run", **overrides: arguments(name, **{**defaults, **overrides})


def test_the_expected_gradient_is_the_exact_one(make_model, make_image, tmp_path):
    """Three words, [SEP] and [EOS], for four tokens: every report is enumerated.

    The exact side is the gradient of the expected reward, from the model's plain logits and a policy written out here.
    """
    words, top_k, length, weight = [20, 21, 22], 3, 4, 0.3
    model, processor = make_model()
    model.generation_config.suppress_tokens = [t for t in range(12, len(processor.tokenizer)) if t not in words]
    args = RLArguments(tmp_path, eval_strategy="no", top_k=top_k, use_cpu=True)
    trainer, inputs = EASTTrainer(model, processor, args, reward=finding_gain), processor(images=make_image(0))
    prompt, parameters = inputs["input_ids"], [p for p in model.parameters() if p.requires_grad]

    def reports(written=(), chance=1.0, entropy=0.0):
        if len(written) == length or written[-1:] == (2,):
            yield written, chance, entropy / len(written)
            return
        logits = model(torch.tensor([[*prompt[0], *written]]), inputs["pixel_values"]).logits[0, -1]
        allowed = words + ([] if written[-1:] in ((), (3,)) else [2 if 3 in written else 3])
        top = logits[allowed].topk(top_k)
        entropy = entropy + torch.distributions.Categorical(logits=logits).entropy()
        for index, share in zip(top.indices, top.values.softmax(0), strict=True):
            yield from reports((*written, allowed[index]), chance * share, entropy)

    sequences, chances, entropy = zip(*reports(), strict=True)
    chances, entropy, rewards = torch.stack(chances), torch.stack(entropy), torch.rand(len(sequences))
    exact = torch.autograd.grad(-(chances * rewards).sum() - weight * (chances.detach() * entropy).sum(), parameters)

    samples = torch.tensor([[*s, *[4] * (length - len(s))] for s in sequences])
    scored = score(model, model.model, trainer.grammar, read_prompts(model.model, inputs), samples[None], top_k)
    losses = east_losses(scored.log_probability[0], scored.entropy[0], rewards - rewards[0], weight)
    torch.testing.assert_close(torch.autograd.grad((chances.detach() * losses).sum(), parameters), exact)
    assert any(2 in sequence for sequence in sequences)

    options = {"do_sample": True, "top_k": top_k, "num_return_sequences": 400, "max_new_tokens": length}
    drawn = torch.cat([model.generate(**inputs, **options, draws=seeded_draws([s], 400, length)) for s in range(10)])
    shares = (drawn[:, None, -length:] == samples).all(2).float().mean(0)
    assert shares.sum() == pytest.approx(1)
    assert (shares - chances).abs().max() < 0.025


def test_roll_outs_from_the_learnt_prompt_are_the_usual_ones(make_model, make_image):
    model, processor = make_model()
    studies = [[make_image(0)], [make_image(1), make_image(2)], [make_image(3)]]
    inputs = processor(images=studies, sections=["both", "findings", "impression"])
    cache = read_prompts(model.model, inputs).cache
    options = {
        "do_sample": True,
        "num_return_sequences": 2,
        "max_new_tokens": 20,
        "draws": seeded_draws([0, 1, 2], 2, 20),
    }
    assert torch.equal(model.generate(**inputs, **options, prompt_cache=cache), model.generate(**inputs, **options))
    assert cache.get_seq_length() == inputs["input_ids"].shape[1] - 1


def test_a_token_that_rounding_pushed_out_of_the_top_still_has_a_probability():
    logits, allowed = torch.tensor([[9.0, 2.0, 1.0, 1.0001]]), torch.tensor([[False, True, True, True]])
    assert sampled_log_probabilities(logits, allowed, torch.tensor([2]), 2).exp() == pytest.approx(1 / (1 + torch.e))


def test_a_larger_weight_gives_more_entropy(arguments, history):
    finals = []
    for weight in (0, 1, 10):
        rl.main(arguments(str(weight), entropy_weight=weight, max_steps=12, optim="adamw_torch", learning_rate=3e-3))
        finals.append(sum(history("entropy", str(weight))[-4:]))
    assert finals == sorted(set(finals))


def test_reward_rises_while_the_encoder_stays_frozen_and_no_report_is_logged(
    arguments, weights, tiny_model_folder, tmp_path, history
):
    rl.main(arguments(max_steps=30, optim="adamw_torch", learning_rate=1e-2, entropy_weight=0))
    for name in ("reward", "baseline_reward"):
        values = history(name, "run")
        assert sum(values[-5:]) > 1.5 * sum(values[:5])
    assert all(len(history(name, "run")) == 30 for name in ("entropy", "length", "distinct_reports"))
    for name, before in load_file(tiny_model_folder / "model.safetensors").items():
        assert torch.equal(weights()[name], before) == name.startswith("model.encoder.")
    assert not list((tmp_path / "run").glob("reports*"))


@pytest.mark.parametrize("options", [{}, {"num_generations": 3, "teacher_forcing_weight": 0.5}], ids=str)
def test_accumulation_equals_a_large_batch(arguments, weights, options):
    """Six of the eight studies, then two: the epoch's last step is short."""
    rl.main(arguments("large", per_device_train_batch_size=6, **options))
    rl.main(arguments("small", per_device_train_batch_size=3, gradient_accumulation_steps=2, **options))
    torch.testing.assert_close(weights("small"), weights("large"))


def test_two_processes_equal_one(arguments, weights, tmp_path, history):
    options = {"eval_strategy": "steps", "eval_steps": 3, "metric_for_best_model": "findings-f1", "save_steps": 3}
    options |= {"load_best_model_at_end": False}
    rl.main(arguments("one", **options))
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    launcher += ["--main_process_ip", "127.0.0.1", "--main_process_port", str(port)]
    command = [*launcher, rl.__file__, *arguments("two", **options, per_device_train_batch_size=2)]
    done = subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "two" / "checkpoint-3" / "rng_state_1.pth").exists()
    torch.testing.assert_close(weights("two"), weights("one"))
    for name in ("reward", "entropy", "eval_findings-f1", "eval_reward", "eval_score"):
        assert history(name, "two") == pytest.approx(history(name, "one"), abs=1e-5)


@pytest.mark.parametrize("last_whole", [2, 3])
def test_a_run_killed_during_a_save_resumes_and_equals_an_unbroken_one(
    arguments, weights, tmp_path, history, last_whole
):
    options = {"max_steps": 5, "save_steps": 1, "optim": "adamw_torch", "learning_rate": 1e-3}
    rl.main(arguments("unbroken", **options))
    killed = tmp_path / "killed"
    for step in (last_whole, last_whole + 1):
        shutil.copytree(tmp_path / "unbroken" / f"checkpoint-{step}", killed / f"checkpoint-{step}")
    shutil.copy(tmp_path / "unbroken" / "run.json", killed)
    os.truncate(killed / f"checkpoint-{last_whole + 1}" / "trainer_state.json", 50)
    os.truncate(killed / f"checkpoint-{last_whole + 1}" / "optimizer.pt", 50)
    with pytest.raises(ValueError, match="another run"):
        rl.main(arguments("killed", **options, entropy_weight=9))
    rl.main(arguments("killed", **options))
    torch.testing.assert_close(weights("killed"), weights("unbroken"), atol=0, rtol=0)
    assert history("reward", "killed") == history("reward", "unbroken")


def test_a_rollout_writes_only_the_sections_of_its_reference(make_model, make_image, tmp_path):
    model, processor = make_model()
    calls = []
    rows = [
        Example(Study(str(i), (make_image(i),), f, m), f + m)
        for i, (f, m) in enumerate([("a", "b"), ("a", ""), ("", "b")])
    ]
    args = RLArguments(
        tmp_path, max_steps=1, use_cpu=True, eval_strategy="no", save_strategy="no", log_reports=True, disable_tqdm=True
    )
    EASTTrainer(model, processor, args, lambda **k: calls.append(k) or [None] * 6, train_dataset=rows).train()
    [call] = calls
    assert {"prompts", "completions", "completion_ids", "study_id", "reference"} <= call.keys()
    for study, ids in zip(call["study_id"], call["completion_ids"], strict=True):
        assert (ids[-3:] == [3, 7, 2], 3 in ids) == {"0": (False, True), "1": (True, True), "2": (False, False)}[study]
    assert len((tmp_path / "reports-0.jsonl").read_text().splitlines()) == 3


def test_each_of_a_groups_baselines_is_the_others_mean():
    assert baselines(torch.tensor([[1.0, 2.0, 6.0]]), 3).tolist() == [[4, 3.5, 1.5]]
    assert baselines(torch.tensor([[1.0, 2.0]]), 1).tolist() == [[2]]


def test_a_group_raises_the_reward_and_rewards_get_every_column(arguments, rewritten, history, saved, tmp_path):
    (tmp_path / "own.py").write_text(
        "def by_letter(completions, letter):\n    return [c.count(x) for c, x in zip(completions, letter)]"
    )
    options = {"dataset": rewritten(lambda row: row | {"letter": "e"}), "reward": f"{tmp_path / 'own.py'}:by_letter"}
    options |= {"model": saved(finding_labels=["Cardiomegaly"]), "optim": "adamw_torch", "learning_rate": 1e-2}
    rl.main(arguments(**options, num_generations=4, max_steps=12, entropy_weight=0, log_reports=True))
    assert sum(history("reward")[-3:]) > 1.5 * sum(history("reward")[:3])
    assert history("baseline_reward") == pytest.approx(history("reward"))
    logged = [json.loads(line) for line in (tmp_path / "run" / "reports-0.jsonl").read_text().splitlines()]
    assert len(logged) == 12 * 4 * 4
    assert {record["study_id"] for record in logged} == set("01234567")
    assert all(record["reward"] == record["sample"].count("e") for record in logged)


def test_the_teacher_forcing_term_is_the_references_loss(make_model, make_image, tmp_path):
    model, processor = make_model()
    example = Example(Study("a", (make_image(0),), "The lungs are clear.", "No acute disease."), "x")
    args = RLArguments(
        tmp_path, eval_strategy="no", use_cpu=True, entropy_weight=0, teacher_forcing_weight=0.5, max_new_tokens=5
    )
    trainer = EASTTrainer(model, processor, args, lambda completions: [0] * len(completions))
    trainer.collator.augment = False
    loss = trainer.compute_loss(model, trainer._prepare_inputs(trainer.data_collator([example])), num_items_in_batch=1)
    torch.testing.assert_close(loss, 0.5 * model(**trainer._prepare_inputs(trainer.collator([example]))).loss)


def test_an_english_reward_refuses_other_reports_before_training(arguments, rewritten):
    italian = rewritten(
        lambda row: row | {"findings": "Versamento pleurico destro.", "impression": "Cuore nella norma."}
    )
    with pytest.raises(ValueError, match="English only"):
        rl.main(arguments(dataset=italian, reward="abnormal-f1"))


def test_rewards_mix_by_weight_and_bad_ones_are_named():
    texts = ["Small effusion.", "Small effusion. Cardiomegaly.", "No effusion."]
    mix = load_reward("0.5*abnormal-f1 + 2 * cxrmate.trainer.rewards:finding_gain")
    assert mix(completions=texts, reference=texts[:1] * 3) == pytest.approx([2.5, 1 / 3 + 1.7, 0])
    for description, message in (("a**b", "cannot read"), ("nope", "no metric"), ("json:no", "no function")):
        with pytest.raises(ValueError, match=message):
            load_reward(description)
