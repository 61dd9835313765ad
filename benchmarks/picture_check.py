"""How often the picture check passes real chests and refuses everything else, and how long it takes.

python benchmarks/picture_check.py DATA [--weights FILE] [--unseen] [--test]
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from cxrmate.hub.example import example_radiograph
from cxrmate.image_reading_cxrmate import read_image
from cxrmate.imaging.picture_check import WEIGHTS, Verdict, check_picture

sys.path.insert(0, str(Path(__file__).parents[1] / "recipes/picture_check"))
import sources

TURNS = (Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_180, Image.Transpose.ROTATE_270)
TIMED = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds nih/, openi/, not_chest/, and for --test outside/")
    parser.add_argument("--weights", type=Path, default=WEIGHTS)
    parser.add_argument("--unseen", action="store_true", help="the weights never saw not_chest/, so use all of it")
    parser.add_argument("--test", action="store_true", help="Open-i's test split and outside/, for reporting only")
    options = parser.parse_args()
    torch.set_num_threads(1)
    weights = options.weights.read_bytes()

    def show(name: str, pictures: Iterable[Image.Image]) -> None:
        print(f"{name:32}{summary([check_picture(picture, weights) for picture in pictures])}", flush=True)

    chests = sources.chests(options.data, "validation")
    if options.test:
        chests |= {kind: paths for kind, paths in sources.chests(options.data, "test").items() if paths}
        chests |= {folder.name: sorted(folder.iterdir()) for folder in (options.data / "outside").iterdir()}
    everything = []
    for kind, paths in chests.items():
        pictures = list(map(read_image, paths))
        show(kind, pictures)
        everything += pictures
    show("negatives", map(ImageOps.invert, everything))
    show("turned", (picture.transpose(TURNS[index % len(TURNS)]) for index, picture in enumerate(everything)))
    seen = sources.others(options.data, "train")
    for kind, paths in sources.others(options.data, "validation").items():
        show(kind, map(read_image, paths + seen[kind] * options.unseen))

    example, start = read_image(example_radiograph()), time.process_time()
    for _ in range(TIMED):
        check_picture(example, weights)
    milliseconds = 1000 * (time.process_time() - start) / TIMED
    print(f"{milliseconds:.1f} ms of CPU time for {example.size} pixels; {len(weights):,} bytes of weights")


def summary(verdicts: list[Verdict]) -> str:
    passed = sum(not verdict.fault for verdict in verdicts)
    scores = np.percentile([verdict.upright for verdict in verdicts], [1, 5, 95, 99]).round(2)
    kinds = dict(Counter(verdict.kind for verdict in verdicts).most_common())
    return f"{passed:5} of {len(verdicts):4} pass ({passed / len(verdicts):6.1%}); 1, 5, 95, 99%: {scores}; {kinds}"


if __name__ == "__main__":
    main()
