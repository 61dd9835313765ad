"""Shrinks the real pictures and draws the made-up ones, once, into one file of arrays.

python recipes/picture_check/shrink.py DATA runs/picture_check/pictures.npz
"""

import argparse
import random
from collections.abc import Iterable
from pathlib import Path

import drawing
import numpy as np
import sources
from PIL import Image

from cxrmate.imaging.check_network import SIDE, thumbnail

STORED_SIDE = 128  # larger than the network's, so that zooming in does not blur
FROM_CHESTS = {drawing.part_of: 6000, drawing.limb: 3000, drawing.collage: 2000, drawing.scan: 1500}
FROM_NOTHING = {drawing.clouds: 2000, drawing.shapes: 1500, drawing.scene: 2000, drawing.page: 600}
CLUTTERS = 600


def opened(path: Path) -> Image.Image:
    return Image.open(path).convert("L")


def shrunk(pictures: Iterable[Image.Image], side: int = STORED_SIDE) -> np.ndarray:
    return np.stack([thumbnail(picture, side) for picture in pictures])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds nih/, openi/ and not_chest/")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    random.seed(0)
    np.random.seed(0)

    chests = sources.chests(options.data, "train")
    arrays = {f"chest/{kind}": shrunk(map(opened, paths)) for kind, paths in chests.items()}
    for kind, paths in sources.others(options.data, "train").items():
        arrays[f"other/{kind}"] = shrunk(map(opened, paths))
    frontals = chests["frontal"] + chests["nih_ap"]
    for draw, count in FROM_CHESTS.items():
        arrays[f"drawn/{draw.__name__}"] = shrunk(draw(opened(path)) for path in random.choices(frontals, k=count))
    for draw, count in FROM_NOTHING.items():
        arrays[f"drawn/{draw.__name__}"] = shrunk(draw() for _ in range(count))
    arrays["clutter"] = np.stack([drawing.clutter(SIDE) for _ in range(CLUTTERS)])
    options.output.parent.mkdir(parents=True, exist_ok=True)
    np.savez(options.output, **arrays)


if __name__ == "__main__":
    main()
