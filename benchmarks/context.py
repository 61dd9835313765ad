"""What the indication does for a small model, and how a model of pretrained parts compares with its source and loop.

python benchmarks/context.py indication MANIFEST FOLDER
python benchmarks/context.py pretrained MANIFEST RUN
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from transformers import AutoModelForCausalLM

import cxrmate
from cxrmate.data.manifest import read_manifest
from cxrmate.data.vocabulary import train_vocabulary
from cxrmate.decoding.sections import report_text
from cxrmate.hub.saving import save
from cxrmate.hub.warm_start import warm_start
from cxrmate.inference.sampling import draw_samples
from cxrmate.inference.settings import Settings
from cxrmate.metrics.auroc import auroc
from cxrmate.metrics.labeller import ABNORMAL, stated_findings
from cxrmate.trainer import sft
from cxrmate.trainer.image_cache import ImageCache

SMALL = {
    "vision_config": {"backbone": "resnet18.a1_in1k", "image_size": 160, "whole_image": True, "pooled_grid": 2},
    "text_config": {"hidden_size": 96, "intermediate_size": 192, "num_hidden_layers": 2, "num_attention_heads": 3},
    "context": ["indication"],
}
TRAINING = "--augment false --cache_images --eval_strategy no --save_strategy no --learning_rate 4e-3 --warmup_steps 20"
BATCH, VOCABULARY, EPOCHS, SAMPLES, LEAST_CASES, RESAMPLES = 16, 1000, 10, 16, 20, 1000
SPEED_BATCH, SPEED_TOKENS = 8, 48


def indication(args):
    """Two models from one start, of which one is never shown an indication. Each study keeps its first image."""
    folder = Path(args.folder)
    studies = [replace(study, images=study.images[:1]) for study in read_manifest(args.manifest) if study.report]
    held_out = [study for study in studies if study.split != "train"]
    _prepare(folder, studies)
    results = {}
    for name, dropout in (("without", 1), ("with", 0.25)):
        if not (folder / name / "model.safetensors").exists():
            options = {"model": folder / "start", "dataset": folder / "studies.jsonl", "output_dir": folder / name}
            options |= {"cache_folder": folder / "cache", "context_dropout": dropout, "num_train_epochs": EPOCHS}
            options |= {"per_device_train_batch_size": BATCH, "disable_tqdm": True}
            sft.main([*TRAINING.split(), *(f"--{key}={value}" for key, value in options.items())])
        shown = held_out if name == "with" else [replace(study, indication=None) for study in held_out]
        results[name] = _outputs(folder / name, shown, folder / "cache")

    truth = np.array([_findings(study.report) for study in held_out])
    common = truth.sum(0) >= LEAST_CASES
    measures = {
        "loss a token": lambda of, rows: of["loss"][rows].sum() / of["tokens"][rows].sum(),
        f"mean AUROC of {common.sum()} findings": lambda of, rows: _auroc(truth[rows], of["shares"][rows])[
            common
        ].mean(),
    }
    resamples = np.random.default_rng(0).integers(len(held_out), size=(RESAMPLES, len(held_out)))
    print(f"\n{len(held_out)} studies\n\n| | without | with | difference (95% interval) |\n|---|---|---|---|")
    for name, measure in measures.items():
        before, after = (measure(results[arm], slice(None)) for arm in ("without", "with"))
        gains = [measure(results["with"], rows) - measure(results["without"], rows) for rows in resamples]
        low, high = np.nanpercentile(gains, [2.5, 97.5])
        print(f"| {name} | {before:.3f} | {after:.3f} | {after - before:+.3f} ({low:+.3f} to {high:+.3f}) |")


def _prepare(folder, studies):
    if (folder / "studies.jsonl").exists():
        return
    torch.manual_seed(0)
    texts = [text for study in studies if study.split == "train" for text in (study.report, study.indication) if text]
    save(*warm_start(train_vocabulary(texts, VOCABULARY), "timm", **SMALL), folder / "start")
    columns = "study_id", "findings", "impression", "indication", "split"
    rows = [{name: getattr(s, name) for name in columns} | {"images": [str(s.images[0].resolve())]} for s in studies]
    (folder / "studies.jsonl").write_text("\n".join(map(json.dumps, rows)))


@torch.no_grad()
def _outputs(model_folder, studies, cache):
    """Each study's summed loss, its tokens, and the share of its sampled reports that state each finding."""
    model, processor = cxrmate.load(model_folder, "cpu")
    processor = ImageCache(model.model.encoder, processor, [s.images[0] for s in studies], str(cache)).processor
    settings, rows = Settings(agreement=True, samples=SAMPLES, max_new_tokens=96), []
    for start in range(0, len(studies), 2 * BATCH):
        batch = studies[start : start + 2 * BATCH]
        given = {"images": [list(s.images) for s in batch], "indication": [s.indication for s in batch]}
        forced = processor(**given, findings=[s.findings for s in batch], impression=[s.impression for s in batch])
        labels = forced.pop("labels")[:, 1:]
        losses = F.cross_entropy(model(**forced).logits[:, :-1].mT, labels, reduction="none").sum(1)
        samples = draw_samples(model, processor, processor(**given), settings)
        shares = [np.mean([_findings(report_text(sample)) for sample in drawn], 0) for drawn in samples]
        rows += zip(losses.tolist(), (labels >= 0).sum(1).tolist(), shares, strict=True)
    return dict(zip(("loss", "tokens", "shares"), map(np.array, zip(*rows, strict=True)), strict=True))


def _findings(report):
    stated = stated_findings(report)
    return [label in stated for label in ABNORMAL]


def _auroc(truth, scores):
    """Of each column."""
    return np.nan_to_num([auroc(column, present == 1) for column, present in zip(scores.T, truth.T, strict=True)])


@torch.no_grad()
def pretrained(args):
    """`folder` is a LoRA run from the language model `source`. Times are CPU times, without the images' encoding."""
    studies = read_manifest(args.manifest, "validation")[:SPEED_BATCH]
    start, processor = cxrmate.load(Path(args.folder, "base"), "cpu")
    text = torch.tensor([processor.encode_text(studies[0].report)])
    expected = AutoModelForCausalLM.from_pretrained(args.source, dtype=torch.float32)(text).logits
    difference = (start(text).logits[..., : expected.shape[-1]] - expected).abs().max()
    print(f"largest difference from the source's logits, over {text.shape[1]} tokens: {difference:.1e}")

    model, processor = cxrmate.load(args.folder, "cpu", args.dtype)
    inputs = processor(images=[study.images for study in studies], indication=[study.indication for study in studies])
    inputs["image_embeds"] = model.see(inputs["input_ids"], inputs.pop("pixel_values")).embeds
    model.generate(**inputs, max_new_tokens=1)  # packs the weights
    for beams in args.beams:
        seconds, written = [], []
        for loop in ({}, {"return_dict_in_generate": True}) * args.repeats:  # only transformers' loop gives a dict
            began = time.process_time()
            ids = model.generate(**inputs, num_beams=beams, max_new_tokens=SPEED_TOKENS, **loop)
            seconds.append(time.process_time() - began)
            written.append(processor.decode_reports(ids))
        ours, theirs = min(seconds[::2]), min(seconds[1::2])
        same = sum(one == other for one, other in zip(*written[:2], strict=True))
        print(f"{beams} beams: {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.1f} times; {same} reports the same")
        print(*map(report_text, written[0]), sep="\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", choices=["indication", "pretrained"])
    parser.add_argument("manifest", help="Open-i, with splits and indications")
    parser.add_argument("folder")
    parser.add_argument("--source", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--repeats", type=int, default=2, help="the fastest counts")
    parser.add_argument("--beams", type=int, nargs="+", default=[4, 1])
    arguments = parser.parse_args()
    {"indication": indication, "pretrained": pretrained}[arguments.subject](arguments)
