"""Teacher forcing, SCST and EAST on Open-i with the small recipes: three seeds each, and a sweep of lambda.

`train` makes the runs that RUNS lacks, each with its reports for the validation and test studies. `report` prints the
table, names the best run on validation, and draws reward and entropy.
"""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

SEEDS = 0, 1, 2
WEIGHTS = {0: SEEDS, 0.05: SEEDS, 0.5: SEEDS[:1], 2: SEEDS[:1], 8: SEEDS[:1]}  # lambda, and its seeds
SPLITS = "validation", "test"


def rl_runs():
    return [(f"rl-{weight}-{seed}", weight, seed) for weight, seeds in WEIGHTS.items() for seed in seeds]


def make_run(args, name, stage, *options):
    folder = args.runs / name
    if not (folder / "trainer_state.json").exists():
        command = ["-m", f"cxrmate.trainer.{stage}", "--config", f"small-{stage}", "--dataset", args.manifest]
        with (args.runs / f"{name}.log").open("w") as log:
            command = [sys.executable, *command, "--output_dir", folder, *options]
            subprocess.run(list(map(str, command)), check=True, stdout=log, stderr=log)
    if not (folder / "reports.jsonl").exists():
        subprocess.run([sys.executable, __file__, "write", args.manifest, folder], check=True)


def train(args):
    args.runs.mkdir(parents=True, exist_ok=True)
    first = [(f"sft-{seed}", "sft", "--seed", seed) for seed in SEEDS]
    second = [
        (name, "rl", "--seed", seed, "--entropy_weight", weight, "--model", args.runs / f"sft-{seed}")
        for name, weight, seed in rl_runs()
    ]
    for runs in (first, second):
        with ThreadPoolExecutor(args.jobs) as pool:
            list(pool.map(lambda run: make_run(args, *run), runs))


def write(args):
    import cxrmate

    model = cxrmate.load(args.runs)
    records = [record for split in SPLITS for record in cxrmate.generate(args.manifest, model, split=split)]
    (args.runs / "reports.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def scores(folder, studies):
    """Abnormal-finding F1 on each bootstrap resample, and figures of the whole set."""
    from cxrmate.data.manifest import read_manifest
    from cxrmate.evaluation.bootstrap import estimate
    from cxrmate.metrics import load_metrics
    from cxrmate.metrics.labeller import ABNORMAL, stated_findings

    written = {s.study_id: f"{s.findings} {s.impression}" for s in read_manifest(folder / "reports.jsonl")}
    ours, theirs = [written[s.study_id] for s in studies], [f"{s.findings} {s.impression}" for s in studies]
    f1, rouge = load_metrics(["abnormal-f1", "rouge-l"])
    [found] = estimate(f1, [f1.statistics(ours, theirs)], 1000, 0)
    normal = [[stated_findings(text).isdisjoint(ABNORMAL) for text in pair] for pair in zip(ours, theirs, strict=True)]
    called_normal = np.mean([called for called, truly in normal if truly])
    return found.resampled, [found.score, rouge.score(ours, theirs), called_normal, len(set(ours)) / len(ours)]


def report(args):
    from cxrmate.data.manifest import read_manifest

    validation, test = (read_manifest(args.manifest, split) for split in SPLITS)
    groups = {"teacher forcing": [f"sft-{seed}" for seed in SEEDS]}
    for name, weight, _ in rl_runs():
        groups.setdefault(f"EAST, λ = {weight}" if weight else "SCST", []).append(name)
    on_validation = {name: scores(args.runs / name, validation)[1][0] for names in groups.values() for name in names}
    on_test = {name: scores(args.runs / name, test) for name in on_validation}
    print("| method | validation F1, by seed | test F1 | less teacher forcing's | ROUGE-L | normals kept | distinct |")
    print("|---" * 7 + "|")
    for method, names in groups.items():
        resampled, figures = (np.mean([on_test[name][part] for name in names], 0) for part in (0, 1))
        start_resampled, start = (np.mean([on_test[f"sft-{name[-1]}"][part] for name in names], 0) for part in (0, 1))
        interval = "{:.3f} ({:.3f} to {:.3f})".format
        cells = [method, " ".join(f"{on_validation[name]:.3f}" for name in names)]
        cells.append(interval(figures[0], *np.quantile(resampled, [0.025, 0.975])))
        gain = interval(figures[0] - start[0], *np.quantile(resampled - start_resampled, [0.025, 0.975]))
        cells += [gain if names[0].startswith("rl") else "", f"{figures[1]:.3f}", *(f"{x:.0%}" for x in figures[2:])]
        print(f"| {' | '.join(cells)} |")
    print(f"best on validation: {max(on_validation, key=on_validation.get)}")
    draw(args.runs, {method: names for method, names in groups.items() if names[0].startswith("rl")})


def draw(runs, groups):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, key in zip(figure.subplots(1, 3), ("reward", "baseline_reward", "entropy"), strict=True):
        for method, names in groups.items():
            states = [json.loads((runs / name / "trainer_state.json").read_text()) for name in names]
            curves = [[(log["step"], log[key]) for log in state["log_history"] if key in log] for state in states]
            axes.plot(*np.mean(curves, 0).T, label=method)
        axes.set(xlabel="step", title=key.replace("_", " "), yscale="log" if key == "entropy" else "linear")
    axes.legend(fontsize=8)
    figure.savefig(runs / "east.png", dpi=80)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["train", "write", "report"])
    parser.add_argument("manifest", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--jobs", type=int, default=1, help="runs to train at once")
    arguments = parser.parse_args()
    globals()[arguments.action](arguments)
