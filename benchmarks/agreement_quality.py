"""From the files of agreement_samples.py: agreement's AUROC and reliability, and consensus against beam search.

A finding is true if the labeller reads it in the reference report. The plot needs matplotlib.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from cxrmate.inference.agreement import agreement, report_text
from cxrmate.inference.consensus import consensus
from cxrmate.metrics import load_metric, load_metrics
from cxrmate.metrics.labeller import LABELS, stated_findings

MIN_CASES = 20
BINS = [0.001, 0.1, 0.2, 0.4, 0.6, 0.8]  # the first holds the shares of 0
SCORES = ["bleu4", "rouge-l", "findings-f1", "findings-macro-f1", "abnormal-f1"]


def auroc(scores, truth):
    """A tie counts half."""
    false = np.sort(scores[~truth])
    return np.mean([np.searchsorted(false, scores[truth], side) for side in ("left", "right")]) / len(false)


def print_aurocs(shares, stated, truth):
    def each(scores, rows=slice(None)):
        return [auroc(scores[rows, column], truth[rows, column]) for column in columns]

    columns = np.flatnonzero(truth.sum(0) >= MIN_CASES)
    print("| finding | cases | agreement | the report alone |\n|---|---|---|---|")
    for column, ours, plain in zip(columns, each(shares), each(stated), strict=True):
        print(f"| {LABELS[column]} | {truth[:, column].sum()} | {ours:.3f} | {plain:.3f} |")
    resamples = np.random.default_rng(0).integers(len(truth), size=(500, len(truth)))
    low, high = np.percentile([np.mean(each(shares, rows)) for rows in resamples], [2.5, 97.5])
    print(f"| mean | | {np.mean(each(shares)):.3f} ({low:.3f} to {high:.3f}) | {np.mean(each(stated)):.3f} |")
    abnormal = np.array(LABELS) != "No Finding"
    for name, chosen in (("stated in", stated & abnormal), ("left out of", ~stated & abnormal)):
        print(f"{chosen.sum()} findings {name} the reports, pooled: AUROC {auroc(shares[chosen], truth[chosen]):.3f}")


def plot_reliability(shares, truth, path):
    from matplotlib.figure import Figure

    figure = Figure((5, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="grey")
    normal = np.array(LABELS) == "No Finding"
    for name, columns in (("the 13 findings", ~normal), ("No Finding", normal)):
        x, y = shares[:, columns].ravel(), truth[:, columns].ravel()
        bins = [chosen for place in range(len(BINS) + 1) if (chosen := np.digitize(x, BINS) == place).sum() >= 10]
        points = [(x[chosen].mean(), y[chosen].mean(), chosen.sum()) for chosen in bins]
        means, rates, counts = np.array(points).T
        axes.errorbar(means, rates, 1.96 * np.sqrt(rates * (1 - rates) / counts), marker="o", capsize=2, label=name)
        print(f"{name}:", ", ".join(f"{mean:.2f} is true in {rate:.3f} of {count}" for mean, rate, count in points))
    axes.set(xlabel="agreement", ylabel="share that the reference report states")
    axes.legend()
    figure.savefig(path, dpi=100)


def print_consensus(studies, names):
    systems = {"beam search": [study["report"] for study in studies]}
    systems["one sample"] = [study["samples"][place % len(study["samples"])] for place, study in enumerate(studies)]
    for name in names:
        metric = load_metric(name)
        systems[f"consensus, {name}"] = [consensus(study["samples"], metric) for study in studies]
    references, metrics = [report_text(study["reference"]) for study in studies], load_metrics(SCORES)
    print(f"| decoding | {' | '.join(SCORES)} |\n|{'---|' * (1 + len(SCORES))}")
    for name, reports in systems.items():
        texts = list(map(report_text, reports))
        print(f"| {name} | {' | '.join(f'{metric.score(texts, references):.3f}' for metric in metrics)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--samples", type=int, help="use only the first, a multiple of 16")
    parser.add_argument("--plot", metavar="F.png")
    parser.add_argument("--consensus", nargs="+", metavar="METRIC")
    args = parser.parse_args()
    studies = [json.loads(line) for path in args.files for line in path.read_text().splitlines()]
    studies = [study | {"samples": study["samples"][: args.samples]} for study in studies]
    results = [agreement(study["report"], study["samples"]) for study in studies]
    shares = np.array([[result["agreement"][label] for label in LABELS] for result in results])
    stated = np.array([np.isin(LABELS, result["stated"]) for result in results])
    truth = np.array([np.isin(LABELS, list(stated_findings(report_text(study["reference"])))) for study in studies])
    print(f"{len(studies)} studies, {len(studies[0]['samples'])} samples each")
    print_aurocs(shares, stated, truth)
    if args.plot:
        plot_reliability(shares, truth, args.plot)
    if args.consensus:
        print_consensus(studies, args.consensus)


if __name__ == "__main__":
    main()
