"""What training does to a model, on Open-i. Each command makes the runs that RUNS lacks, and prints a table.

fine-tune MANIFEST RUNS   the README's command on 100 validation studies, three seeds, and on 300 in another style
east RUNS                 SCST, EAST and the group form at equal time, over openi-small's encoder, three seeds
"""

import argparse
import json
import random
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from transformers import TrainerCallback

import cxrmate
from cxrmate.data.manifest import read_manifest
from cxrmate.decoding.sections import report_text
from cxrmate.metrics import load_metric
from cxrmate.metrics.labeller import ABNORMAL, stated_findings
from cxrmate.trainer import sft
from cxrmate.trainer.arguments import RLArguments
from cxrmate.trainer.east import EASTTrainer
from cxrmate.trainer.launching import keep_freed_memory
from cxrmate.trainer.parsing import parse
from cxrmate.trainer.studies import make_examples, read_data

RECIPES = Path("recipes/openi_small")
REPORTS = "runs/openi-small/reports.jsonl"
SEEDS, RESAMPLES = (0, 1, 2), 2000
# The other style: a heading for each part, with its words for normal and for each finding.
STYLE = {
    "HEART": ("not enlarged", {"Cardiomegaly": "enlarged cardiac silhouette"}),
    "LUNGS": (
        "well aerated throughout",
        {
            "Lung Opacity": "patchy opacification",
            "Lung Lesion": "a discrete nodule",
            "Edema": "interstitial oedema",
            "Consolidation": "dense consolidation",
            "Pneumonia": "features of infection",
            "Atelectasis": "atelectatic change",
        },
    ),
    "PLEURA": (
        "recesses are sharp",
        {"Pleural Effusion": "pleural fluid", "Pneumothorax": "a pneumothorax", "Pleural Other": "pleural thickening"},
    ),
    "OTHER": ("nothing of note", {"Fracture": "a fracture", "Support Devices": "an indwelling catheter"}),
}
METHODS = {
    "SCST": ["--num_generations", "1", "--entropy_weight", "0"],
    "EAST": ["--num_generations", "1"],
    "EAST, groups of 8": [],
}


def restyled(report):
    stated = stated_findings(report)
    parts = (
        f"{heading}: {' and '.join(words for name, words in abnormal.items() if name in stated) or normal}."
        for heading, (normal, abnormal) in STYLE.items()
    )
    verdict = "Abnormal radiograph, see above." if stated.intersection(ABNORMAL) else "Satisfactory radiograph."
    return {"findings": " ".join(parts), "impression": verdict}


def interval(statistic, count):
    """`statistic` of all `count` studies, and its 95% bootstrap interval."""
    resamples = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    low, high = np.percentile([statistic(rows) for rows in resamples], [2.5, 97.5])
    return f"{statistic(np.arange(count)):+.3f} ({low:+.3f} to {high:+.3f})"


def test_reports(model, manifest, path):
    if not path.exists():
        records = list(cxrmate.generate([manifest], model, split="test", dtype="bfloat16", any_image=True))
        path.write_text(json.dumps(list(map(report_text, records))))
    return json.loads(path.read_text())


def fine_tune(args):
    studies, metric = read_manifest(args.manifest.resolve()), load_metric("abnormal-f1")
    references = [study.report for study in studies if study.split == "test"]
    pool = [study for split in ("validation", "train") for study in studies if study.split == split and study.report]
    validation = [study for study in pool if study.split == "validation"]
    plans = {f"seed-{seed}": (seed, random.Random(seed).sample(validation, 100)) for seed in SEEDS}
    plans["restyled"] = 0, pool[:300]
    args.runs.mkdir(parents=True, exist_ok=True)
    before = metric.statistics(test_reports(args.model, args.manifest, args.runs / "start.json"), references)
    print(f"the start: test F1 {metric.corpus_score(before.mean(0)):.3f}")
    print("| run | step kept | test F1 | change | in the new style |\n|---|---|---|---|---|")
    for name in args.only or plans:
        (seed, chosen), folder, dataset = plans[name], args.runs / name, args.runs / f"{name}.jsonl"
        with dataset.open("w") as file:
            for study in chosen:
                own = {"findings": study.findings, "impression": study.impression}
                row = {"study_id": study.study_id, "images": list(map(str, study.images))}
                print(json.dumps(row | (restyled(study.report) if name == "restyled" else own)), file=file)
        if not (folder / "trainer_state.json").exists():
            options = ["--model", args.model, "--dataset", dataset, "--output_dir", folder, "--seed", str(seed)]
            subprocess.run([sys.executable, sft.__file__, *options], check=True, stdout=sys.stderr)
        step = json.loads((folder / "validation.json").read_text())["step"]
        written = test_reports(folder, args.manifest, args.runs / f"{name if step else 'start'}.json")
        after = metric.statistics(written, references)

        def change(rows, after=after):
            return metric.corpus_score(after[rows].mean(0)) - metric.corpus_score(before[rows].mean(0))

        styled = fmean(all(f"{heading}:" in text for heading in STYLE) for text in written)
        score = metric.corpus_score(after.mean(0))
        print(f"| {name} | {step} | {score:.3f} | {interval(change, len(after))} | {styled:.0%} |", flush=True)


class StopAfter(TrainerCallback):
    """Ends a run after so many seconds of CPU time, over which its rate falls to zero."""

    def __init__(self, seconds):
        self.seconds, self.start = seconds, time.process_time()

    def on_step_begin(self, args, state, control, optimizer, **kwargs):
        left = 1 - (time.process_time() - self.start) / self.seconds
        for group in optimizer.param_groups:
            group["lr"] = args.learning_rate * max(left, 0) * min(1, (state.global_step + 1) / args.warmup_steps)
        control.should_training_stop = left <= 0


def held_out(trainer, examples):
    """Each study's reward, and its report."""
    trainer.model.eval()
    sequences = trainer.write_reports(examples)
    texts, rewards = trainer.rewarded(examples, sequences)
    return {"rewards": rewards, "texts": texts, "steps": trainer.state.global_step}


def east_runs(runs, seed, seconds):
    start = runs / f"teacher-forcing-{seed}"
    if not (start / "trainer_state.json").exists():
        options = ["--dataset", REPORTS, "--output_dir", str(start), "--seed", str(seed)]
        sft.main(["--config", str(RECIPES / "decoder.yaml"), *options])
    results = {}
    for name, options in METHODS.items():
        common = ["--config", str(RECIPES / "east.yaml"), "--model", str(start), "--seed", str(seed)]
        common += ["--output_dir", str(runs / "scratch"), "--eval_split", "test", "--max_steps", "100000"]
        common += ["--eval_steps", "100000", "--save_strategy", "no", "--load_best_model_at_end", "false"]
        common += ["--learning_rate", "5e-4", "--teacher_forcing_weight", "0.05"]
        batch = [] if not options else ["--per_device_train_batch_size", "32"]  # as many roll-outs a step
        args = parse(RLArguments, [*common, *options, *batch])
        (model, processor), data = cxrmate.load(start), read_data(args)
        train, test = (make_examples(studies, data, model.config) for studies in (data.train, data.validation))
        trainer = EASTTrainer(model, processor, args, train_dataset=train, eval_dataset=test)
        if not results:
            results["teacher forcing"] = held_out(trainer, test)
        trainer.add_callback(StopAfter(seconds))
        trainer.train()
        results[name] = held_out(trainer, test)
    return results | {"references": [example.reference for example in test]}


def east(args):
    keep_freed_memory()
    torch.set_num_threads(1)  # so that CPU time is the run's time
    args.runs.mkdir(parents=True, exist_ok=True)
    for seed in args.seeds:
        if not (path := args.runs / f"seed-{seed}.json").exists():
            path.write_text(json.dumps(east_runs(args.runs, seed, args.seconds)))
    seeds = [json.loads(path.read_text()) for path in sorted(args.runs.glob("seed-*.json"))]
    base, metric = np.array([seed["teacher forcing"]["rewards"] for seed in seeds]), load_metric("abnormal-f1")
    print("| method | steps | reward, by seed | less teacher forcing's | abnormal F1 |\n|---|---|---|---|---|")
    for name in ("teacher forcing", *METHODS):
        rewards = np.array([seed[name]["rewards"] for seed in seeds])
        gain = interval(lambda rows, gains=rewards - base: gains[:, rows].mean(), base.shape[1])
        score = fmean(metric.score(seed[name]["texts"], seed["references"]) for seed in seeds)
        by_seed, steps = " ".join(f"{mean:.3f}" for mean in rewards.mean(1)), fmean(s[name]["steps"] for s in seeds)
        print(f"| {name} | {steps:.0f} | {by_seed} | {gain} | {score:.3f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    first, second = commands.add_parser("fine-tune"), commands.add_parser("east")
    first.add_argument("manifest", type=Path)
    first.add_argument("--model", default="openi-small")
    first.add_argument("--only", nargs="+", metavar="RUN")
    second.add_argument("--seeds", type=int, nargs="*", default=SEEDS)
    second.add_argument("--seconds", type=float, default=40, help="of each run")
    for command, function in ((first, fine_tune), (second, east)):
        command.add_argument("runs", type=Path)
        command.set_defaults(function=function)
    arguments = parser.parse_args()
    arguments.function(arguments)
