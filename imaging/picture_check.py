"""Whether a picture is an upright chest X-ray. A model writes a fluent report for anything, so this comes first."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load

from cxrmate.imaging.check_network import CHEST_CLASSES, OTHER, VIEWS, CheckNetwork, thumbnail
from cxrmate.imaging.levels import WHITE

WEIGHTS = Path(__file__).with_name("picture_check.safetensors")
LEAST_UPRIGHT = 0.5  # the probability of an upright chest below which a picture is refused
# Other radiographs are often taken for turned or negative chests, so no cause is given as certain.
FAULTS = {
    "negative": "it looks like a negative, with dark bones, or is not a chest X-ray",
    "turned": "it looks turned on its side or upside down, or is not a chest X-ray",
    "other": "it does not look like a chest X-ray",
}
CHECKED_AT_ONCE = 16


@dataclass(frozen=True, slots=True)
class Verdict:
    kind: str  # one of VIEWS or of FAULTS
    upright: float  # the probability of an upright chest in either view

    @property
    def fault(self) -> str | None:
        return FAULTS.get(self.kind)


@cache
def load_network(weights: bytes | None = None) -> CheckNetwork:
    """From the content of a safetensors file, by default the bundled one. It always runs on the CPU, in float32."""
    with torch.device("meta"):  # initial weights would use up the caller's random numbers
        network = CheckNetwork()
    network.load_state_dict(load(weights or WEIGHTS.read_bytes()), assign=True)
    network.float().fold()
    return network.requires_grad_(False)


def write_weights_module(folder: Path) -> None:
    """Writes the weights as code, for a published repository's pipeline.

    transformers fetches the modules that a pipeline imports with the caller's token, revision and cache. It gives the
    pipeline none of those with which to fetch a file.
    """
    text = base64.encodebytes(WEIGHTS.read_bytes()).decode()
    code = f'"""{WEIGHTS.name}, in base64."""\n\nimport base64\n\nWEIGHTS = base64.b64decode("""\n{text}""")\n'
    (folder / "imaging_check_weights.py").write_text(code, "ascii")


def check_picture(grey: Image.Image, weights: bytes | None = None) -> Verdict:
    """`grey` is the whole picture, as `read_image` gives it."""
    return check_thumbnails([thumbnail(grey)], weights)[0]


def check_thumbnails(thumbnails: Sequence[np.ndarray], weights: bytes | None = None) -> list[Verdict]:
    """Together they take a quarter of the time that they take one by one."""
    verdicts: list[Verdict] = []
    for start in range(0, len(thumbnails), CHECKED_AT_ONCE):
        pixels = np.stack(thumbnails[start : start + CHECKED_AT_ONCE])[:, None] / np.float32(WHITE)
        with torch.autocast("cpu", enabled=False):
            verdicts += map(_verdict, load_network(weights)(torch.from_numpy(pixels)).softmax(1).numpy())
    return verdicts


def _verdict(shares: np.ndarray) -> Verdict:
    positive, negative = shares[:OTHER].reshape(CHEST_CLASSES)
    upright, turned = positive[0], positive[1:]
    if upright.sum() >= LEAST_UPRIGHT:
        kind = VIEWS[int(upright.argmax())]
    else:
        faults = {"negative": negative.sum(), "turned": turned.sum(), "other": shares[OTHER]}
        kind = max(faults, key=lambda fault: float(faults[fault]))
    return Verdict(kind, float(upright.sum()))
