"""`cxrmate generate`, from files to reports. For `scaling` and `kills`, other options go to that command.

large MANIFEST     JPEG files of 3,000 x 3,000, against a plain loop that opens, transforms and generates
scaling MANIFEST   time and peak memory as the number of studies grows
kills MANIFEST     kills at random moments, then no room to write, against an unbroken run
"""

import argparse
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from full_size import radiograph, save_picture
from PIL import Image

import cxrmate
from cxrmate.data.manifest import read_manifest

GENERATE = [str(Path(sys.executable).with_name("cxrmate")), "generate"]
LARGE_SIDE, REPEATS = 3000, 3


def repeat_manifest(source, count, target):
    """`count` studies with ids of their own, going round the source's."""
    with target.open("w") as file:
        for number, study in enumerate(islice(cycle(read_manifest(source.absolute())), count)):
            row = {"study_id": f"s{number}", "images": list(map(str, study.images)), "findings": study.findings}
            print(json.dumps(row), file=file)
    return target


def measure(command):
    """Seconds, and peak resident memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def large(args, _, scratch):
    """The files are the manifest's images, enlarged, with grain so that they are as large as real ones."""
    import torch
    from torchvision.transforms import v2

    for number, study in enumerate(read_manifest(args.manifest)[: args.studies or 64]):
        levels = radiograph(Image.open(study.images[0]).convert("L"), number, (LARGE_SIDE, LARGE_SIDE))
        save_picture(levels, scratch / f"{number:04}.jpg")
    paths, (model, processor) = sorted(scratch.iterdir()), cxrmate.load(args.model)
    size, mean, std = (getattr(processor.image_processor, f"image_{name}") for name in ("size", "mean", "std"))
    fit = v2.CenterCrop(size) if processor.image_processor.do_center_crop else v2.Resize((size, size))
    steps = v2.PILToTensor(), v2.Grayscale(3), v2.Resize(size), fit, v2.ToDtype(torch.float32, scale=True)
    transform = v2.Compose([*steps, v2.Normalize(mean, std)])

    def plain_loop(paths):
        prompt = processor(images=[[paths[0]]]).to(model.device)
        for path in paths:
            prompt["pixel_values"] = transform(Image.open(path))[None].to(model.device)
            yield from processor.decode_reports(model.generate(**prompt))

    def ours(paths):
        return cxrmate.generate(paths, (model, processor))

    seconds, reports = {plain_loop: [], ours: []}, {}
    for way in [plain_loop, ours] * REPEATS:
        list(way(paths[:2]))
        start = time.perf_counter()
        reports[way] = [(report.get("findings"), report.get("impression")) for report in way(paths)]
        seconds[way].append(time.perf_counter() - start)
    plain, fast = map(statistics.median, seconds.values())
    equal = sum(a == b for a, b in zip(*reports.values(), strict=True))
    print(f"plain loop {plain:.2f} s, generate {fast:.2f} s, ratio {fast / plain:.2f}; {equal} of {len(paths)} equal")


def scaling(args, options, scratch):
    for count in [args.studies] if args.studies else [1, 3000, 30000]:
        manifest = repeat_manifest(args.manifest, count, scratch / f"{count}.jsonl")
        command = [*GENERATE, manifest, "--model", args.model, "--output", scratch / f"out-{count}.jsonl", *options]
        seconds, memory = measure(command)
        print(f"{count} studies: {seconds:.1f} s, {memory:.0f} MB; run again: {measure(command)[0]:.1f} s", flush=True)


def kills(args, options, scratch):
    """A limit on file size stands for the full disk."""
    manifest, unbroken, broken = (scratch / f"{name}.jsonl" for name in ("in", "unbroken", "broken"))
    repeat_manifest(args.manifest, args.studies or 2000, manifest)
    command, moments = [*GENERATE, manifest, "--model", args.model, *options, "--output"], random.Random(0)
    measure([*command, unbroken])
    broken.touch()
    step, lines = unbroken.stat().st_size / (args.kills + 5), []
    for _ in range(args.kills):
        process = subprocess.Popen([*command, broken], stderr=subprocess.DEVNULL)
        wanted = broken.stat().st_size + moments.uniform(0, step)  # so that each kill finds the run at work
        while broken.stat().st_size <= wanted and process.poll() is None:
            time.sleep(0.001)
        time.sleep(moments.uniform(0, 0.1))
        process.kill()
        assert process.wait() == -9, "the run ended before the kill; give more studies"
        lines.append(broken.read_bytes().count(b"\n"))
    print("lines after each kill:", *lines)

    limit = (broken.stat().st_size + 1000,) * 2
    full = subprocess.run([*command, broken], preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    print("exit status with no room:", full.returncode)
    measure([*command, broken])
    same = broken.read_bytes() == unbroken.read_bytes()
    print("equal to the unbroken run, byte for byte:", same)
    raise SystemExit(not same)


if __name__ == "__main__":
    benchmarks = {function.__name__: function for function in (large, scaling, kills)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--model", default="openi-small")
    parser.add_argument("--studies", type=int)
    parser.add_argument("--kills", type=int, default=20)
    arguments, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        benchmarks[arguments.benchmark](arguments, others, Path(folder))
