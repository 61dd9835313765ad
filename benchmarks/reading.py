"""From full-size files to the model's batches, against the bare decoding of those files, on one core and on more.

It times all of `cxrmate.generate` with the paper's processor, the picture check, and a model that costs nothing.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import imagecodecs
import pydicom
import torch
from full_size import radiograph, save_dicom, save_picture
from paper_model import paper_processor
from PIL import Image

import cxrmate
from cxrmate.hub.example import example_radiograph
from cxrmate.image_reading_cxrmate import read_image

DISTINCT = 4  # files of a kind; the rest are copies


def decode_picture(path):
    with Image.open(path) as image:
        image.load()


def decode_jpeg2000(path):
    [frame] = pydicom.encaps.generate_frames(pydicom.dcmread(path).PixelData, number_of_frames=1)
    imagecodecs.jpeg2k_decode(frame)


def decode_plain_dicom(path):
    pydicom.pixels.pixel_array(path)


KINDS = {  # suffix, files for each core, how they are written and how decoded
    "JPEG": (".jpg", 96, save_picture, decode_picture),
    "PNG": (".png", 48, save_picture, decode_picture),
    "JPEG 2000": (".dcm", 4, partial(save_dicom, compressed=True), decode_jpeg2000),
    "lossy JPEG 2000": (".dcm", 16, lambda _, path: shutil.copy(example_radiograph(), path), decode_jpeg2000),
    "plain DICOM": (".dcm", 48, partial(save_dicom, compressed=False), decode_plain_dicom),
}


class FreeModel(torch.nn.Module):
    """Takes its batch, and writes nothing."""

    name_or_path, device, dtype = "free", torch.device("cpu"), torch.float32
    config = cxrmate.CXRMateConfig()
    encoder = SimpleNamespace(layer_norm=torch.nn.Identity())

    def see(self, *inputs):
        return SimpleNamespace(embeds=None)

    embed_images = see

    def generate(self, input_ids, **inputs):
        return input_ids


def write_manifest(kind, folder, count):
    suffix, _, save, _ = KINDS[kind]
    chest, paths = read_image(example_radiograph()), [folder / f"{number}{suffix}" for number in range(count)]
    for number, path in enumerate(paths):
        if number < DISTINCT:
            save(radiograph(chest, number), path)
        else:
            shutil.copy(paths[number % DISTINCT], path)
    (folder / "studies.csv").write_text("study_id,image\n" + "".join(f"{path.stem},{path.name}\n" for path in paths))
    return folder / "studies.csv", paths


def measure(kind, manifest, paths, repeats):
    """The median milliseconds a file: bare, and through cxrmate. The two take turns."""
    model = FreeModel(), paper_processor()

    def bare():
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(KINDS[kind][3], paths))

    def ours():
        assert not any("error" in record for record in cxrmate.generate(manifest, model))

    seconds = {bare: [], ours: []}
    for way in [bare, ours] * (repeats + 1):
        start = time.perf_counter()
        way()
        seconds[way].append(time.perf_counter() - start)
    return [1000 * statistics.median(times[1:]) / len(paths) for times in seconds.values()]


def on_cores(cores, *arguments):
    """In a new process, whose libraries count their cores as they are imported."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(measure, *arguments).result()
    finally:
        os.sched_setaffinity(0, allowed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS), help=", ".join(KINDS))
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)), help="default: all")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    many = f"{args.cores} cores"
    print(f"| files | bare, 1 core | cxrmate | bare, {many} | cxrmate | {many} against 1 |\n|---|---|---|---|---|---|")
    for kind in args.kinds:
        with tempfile.TemporaryDirectory() as folder:
            files = write_manifest(kind, Path(folder), KINDS[kind][1] * args.cores)
            one, more = (on_cores(cores, kind, *files, args.repeats) for cores in (1, args.cores))
        cells = [f"{bare:.1f} ms | {ours:.1f} ms, {ours / bare:.2f}x" for bare, ours in (one, more)]
        print(f"| {kind} | {' | '.join(cells)} | {one[1] / more[1]:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
