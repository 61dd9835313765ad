"""Agreement and consensus.

quality MANIFEST   how well agreement separates true findings from false, and consensus against beam search
cost               16 samples against one beam search, at the paper's size with two images and 64 tokens
"""

import argparse

import numpy as np
import torch
from paper_model import SUPPRESSED, make_studies, paper_model, timed
from sklearn.metrics import roc_auc_score

import cxrmate
from cxrmate.data.manifest import read_manifest
from cxrmate.decoding.sections import report_text
from cxrmate.inference.agreement import agreement
from cxrmate.inference.consensus import consensus
from cxrmate.inference.sampling import draw_samples
from cxrmate.inference.settings import Settings
from cxrmate.metrics import load_metric, load_metrics
from cxrmate.metrics.labeller import ABNORMAL, stated_findings

BATCH, LEAST_CASES, TOKENS = 16, 20, 64
SCORES = ["bleu4", "rouge-l", "abnormal-f1"]


@torch.no_grad()
def write(model, processor, images, settings, beams=True):
    """Each study's beam-search report, and its samples."""
    inputs = processor(images=images).to(model.device)
    inputs["image_embeds"] = model.see(inputs["input_ids"], inputs.pop("pixel_values")).embeds
    reports = processor.decode_reports(model.generate(**inputs, **settings.generate_arguments())) if beams else []
    return reports, draw_samples(model, processor, inputs, settings) if settings.sampled else []


def quality(args):
    (model, processor), studies = cxrmate.load(args.model, dtype=args.dtype), read_manifest(args.manifest, args.split)
    reports, samples = [], []
    for start in range(0, len(studies), BATCH):
        images = [study.images for study in studies[start : start + BATCH]]
        written, drawn = write(model, processor, images, Settings(agreement=True))
        reports, samples = reports + written, samples + drawn

    results = list(map(agreement, reports, samples))
    print("| finding | cases | the report alone | agreement |\n|---|---|---|---|")
    for label in ABNORMAL:
        truth = [label in stated_findings(study.report) for study in studies]
        if sum(truth) >= LEAST_CASES:
            stated, shares = np.array([(label in r["stated"], r["agreement"][label]) for r in results]).T
            print(
                f"| {label} | {sum(truth)} | {roc_auc_score(truth, stated):.3f} | {roc_auc_score(truth, shares):.3f} |"
            )

    systems = {"beam search": reports, "one sample": [drawn[n % len(drawn)] for n, drawn in enumerate(samples)]}
    for metric in load_metrics(["rouge-l", "findings-f1"]):
        systems[f"consensus, `{metric.name}`"] = [consensus(drawn, metric) for drawn in samples]
    references, metrics = [study.report for study in studies], load_metrics(SCORES)
    print(f"\n| decoding | {' | '.join(SCORES)} |\n|{'---|' * (1 + len(SCORES))}")
    for name, chosen in systems.items():
        scores = (metric.score(list(map(report_text, chosen)), references) for metric in metrics)
        print(f"| {name} | {' | '.join(f'{score:.3f}' for score in scores)} |")


def cost(_):
    model, processor = paper_model()
    model.generation_config.update(suppress_tokens=SUPPRESSED, min_new_tokens=TOKENS)
    metric, base = load_metric("findings-f1"), None
    for name, beams, sampled in (("beam search", True, False), ("16 samples", False, True), ("both", True, True)):

        def run(seed, beams=beams, sampled=sampled):
            settings = Settings(max_new_tokens=TOKENS, agreement=sampled)
            for drawn in write(model, processor, make_studies([2], seed), settings, beams)[1]:
                agreement(consensus(drawn, metric), drawn)

        run(9)
        seconds, _ = timed(run, 3)
        base = base or seconds
        print(f"| {name} | {seconds:.2f} s | {seconds / base:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("cost").set_defaults(function=cost)
    command = commands.add_parser("quality")
    command.add_argument("manifest")
    command.add_argument("--split", default="test")
    command.add_argument("--model", default="openi-small")
    command.add_argument("--dtype", default="float32")
    command.set_defaults(function=quality)
    arguments = parser.parse_args()
    arguments.function(arguments)
