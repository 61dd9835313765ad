"""What keeps a GPU busy, at the paper's size with 4 beams and 64 tokens. `make gpu` runs it.

Stock transformers is timed in float32 and under bfloat16 autocast; cxrmate in float32, in bfloat16, and in bfloat16
with CXRMATE_EXPERIMENTAL_GPU=1. Each of those has a process of its own, and prints its row as soon as it ends.
"""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import torch
from baseline import Baseline
from full_size import radiograph, save_picture
from generation import generate
from paper_model import SUPPRESSED, make_studies, paper_model, timed
from PIL import Image
from training import TOKENS, east, teacher_forcing

from cxrmate.cli.main import main as command
from cxrmate.files.libraries import EXPERIMENTAL_VARIABLE
from cxrmate.hub.saving import save

BEAMS, LARGE_BATCH, STOCK_BATCH = 4, 128, 32
REPEATS = 3
DISTINCT_FILES = 32
WAYS = {  # whose code, its precision, and the switch
    "stock, float32": ("stock", "float32", "0"),
    "stock, bfloat16 autocast": ("stock", "bfloat16", "0"),
    "float32": ("cxrmate", "float32", "0"),
    "bfloat16": ("cxrmate", "bfloat16", "0"),
    "bfloat16, experimental": ("cxrmate", "bfloat16", "1"),
}


def write_studies(folder, count):
    """A manifest of studies with 1.9 JPEG files each, and a model whose reports have one length."""
    for seed, [picture] in enumerate(make_studies([1] * DISTINCT_FILES, 0)):
        save_picture(radiograph(picture, seed), folder / f"{seed}.jpg")
    studies = [[f"{(2 * n + view) % DISTINCT_FILES}.jpg" for view in range(2 if n % 10 else 1)] for n in range(count)]
    for name, listed in (("all", studies), ("first", studies[:1])):
        rows = (f"{number},{image}\n" for number, images in enumerate(listed) for image in images)
        (folder / f"{name}.csv").write_text("study_id,image\n" + "".join(rows))
    model, processor = paper_model()
    model.generation_config.update(min_new_tokens=TOKENS, max_new_tokens=TOKENS, suppress_tokens=SUPPRESSED)
    save(model, processor, folder / "model")
    return [[folder / image for image in images] for images in studies]


def files_a_second(folder, count, device, dtype):
    """`cxrmate generate`, less the time that it takes for one study."""

    def run(name, _):
        options = ["--model", folder / "model", "--device", device, "--dtype", dtype, "--any-image"]
        with tempfile.TemporaryDirectory() as out:
            assert not command(["generate", *map(str, [folder / name, *options, "--output", Path(out, "out.jsonl")])])

    run("first.csv", 0)
    start_up, whole = (timed(partial(run, name), 1)[0] for name in ("first.csv", "all.csv"))
    return (count - 1) / (whole - start_up)


def measure(way, device, folder, studies):
    code, precision, os.environ[EXPERIMENTAL_VARIABLE] = WAYS[way]
    torch.backends.cudnn.allow_tf32 = False  # or stock would not give the published tokens
    model, processor = paper_model(device)

    def warm_seconds(step):
        if code == "stock" and precision == "bfloat16":
            step = torch.autocast(model.device.type, torch.bfloat16)(step)
        step()
        return timed(lambda _: step(), REPEATS)

    if code == "stock":
        write = partial(Baseline(model, processor).generate, num_beams=BEAMS, tokens=TOKENS, suppressed=SUPPRESSED)
        batch = studies[:STOCK_BATCH]
        rate = len(batch) / warm_seconds(lambda: write([list(map(Image.open, paths)) for paths in batch]))[0]
    else:
        write = partial(generate, model.to(getattr(torch, precision)), processor, beams=BEAMS, tokens=TOKENS)
        rate = files_a_second(folder, len(studies), device, precision)
    large, ids = warm_seconds(partial(write, make_studies([2] * LARGE_BATCH, 0)))
    one, _ = warm_seconds(partial(write, make_studies([2], 0)))
    cells = [f"{rate:.3g} a second", f"{LARGE_BATCH / large:.3g} a second", f"{1000 * one:.0f} ms"]
    for stage in (teacher_forcing, east):
        step = stage(*paper_model(device), "baseline" if code == "stock" else precision)
        cells.append(f"{1000 * warm_seconds(step)[0]:.0f} ms")
    return cells, ids.tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ways", nargs="*", default=list(WAYS), help="; ".join(WAYS))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--studies", type=int, default=2000)
    args = parser.parse_args()
    print(f"| | full-size JPEG | batch {LARGE_BATCH} | one study | teacher forcing | EAST | as the first row |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        studies, first = write_studies(Path(folder), args.studies), None
        for way in args.ways:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                cells, reports = pool.submit(measure, way, args.device, Path(folder), studies).result()
            first = first or reports
            same = sum(ours == theirs for ours, theirs in zip(reports, first, strict=True))
            print(f"| {way} | {' | '.join(cells)} | {same}/{len(reports)} |", flush=True)


if __name__ == "__main__":
    main()
