"""A folder of 3,000 x 3,000 JPEG files: `cxrmate.generate` against a plain loop that opens, transforms and generates.

Both use the same loaded model. The files are a manifest's images, enlarged, with grain so that they are as large as
real ones.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from batch_common import GENERATE, measure
from PIL import Image
from torchvision.transforms import v2

import cxrmate
from cxrmate.data.manifest import read_manifest

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("manifest", type=Path)
parser.add_argument("--model", default="openi-small")
parser.add_argument("--files", type=int, default=96)
parser.add_argument("--mode", choices=["L", "RGB"], default="L")
parser.add_argument("--repeats", type=int, default=3)
args = parser.parse_args()

model, processor = cxrmate.load(args.model)
images = processor.image_processor
transform = v2.Compose(
    [
        *(v2.PILToTensor(), v2.Grayscale(3), v2.Resize(images.image_size, antialias=True)),
        *(v2.CenterCrop(images.image_size), v2.ToDtype(torch.float32, scale=True)),
        v2.Normalize(images.image_mean, images.image_std),
    ]
)


def write_files(folder: Path) -> list[Path]:
    grain = np.random.default_rng(0).normal(0, 2, (3000, 3000)).round().astype(np.int16)
    for number, study in enumerate(read_manifest(args.manifest)[: args.files]):
        large = np.asarray(Image.open(study.images[0]).convert("L").resize((3000, 3000), Image.Resampling.BILINEAR))
        image = Image.fromarray((large + grain).clip(0, 255).astype(np.uint8))
        image.convert(args.mode).save(folder / f"{number:04}.jpg", quality=95)
    return sorted(folder.iterdir())


def plain_loop(paths: list[Path]) -> list[str]:
    prompt, reports = processor(images=[[paths[0]]]).to(model.device), []
    for path in paths:
        prompt["pixel_values"] = transform(Image.open(path))[None].to(model.device)
        reports += processor.decode_reports(model.generate(**prompt))
    return [report["findings"] + report["impression"] for report in reports]


def ours(paths: list[Path]) -> list[str]:
    return [record["findings"] + record["impression"] for record in cxrmate.generate(paths, (model, processor))]


with tempfile.TemporaryDirectory() as scratch:
    paths = write_files(Path(scratch))
    print(f"{len(paths)} files in mode {args.mode}, of {statistics.mean(p.stat().st_size for p in paths) / 1e6:.1f} MB")
    same = all(torch.equal(transform(Image.open(path)), images(path)["pixel_values"][0]) for path in paths)
    seconds: dict[str, list[float]] = {"plain_loop": [], "ours": []}
    reports = {}
    for _ in range(args.repeats):
        for way in (plain_loop, ours):
            way(paths[:2])
            start = time.perf_counter()
            reports[way] = way(paths)
            seconds[way.__name__].append(time.perf_counter() - start)
    plain, fast = map(statistics.median, seconds.values())
    equal = sum(a == b for a, b in zip(*reports.values(), strict=True))
    print(f"plain loop {plain:.2f} s, generate {fast:.2f} s, ratio {fast / plain:.2f}")
    print(f"same pixels: {same}; same reports: {equal} of {len(paths)}")
    command = [*GENERATE, scratch, "--model", args.model, "--output", Path(scratch, "out.jsonl")]
    print("the command, with its start: {:.1f} s, {:.0f} MB".format(*measure(command)))
