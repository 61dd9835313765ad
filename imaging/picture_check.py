"""Whether a picture is an upright chest X-ray. A model writes a fluent report for anything, so this comes first."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from safetensors.torch import load

from cxrmate.image_reading_cxrmate import read_image
from cxrmate.imaging.arguments import as_picture
from cxrmate.imaging.check_network import CHEST_CLASSES, OTHER, VIEWS, CheckNetwork, thumbnail
from cxrmate.imaging.levels import WHITE
from cxrmate.imaging.sources import name_of

WEIGHTS = Path(__file__).with_name("picture_check.safetensors")
LEAST_UPRIGHT = 0.5  # the probability of an upright chest below which a picture is refused
# Other radiographs are often taken for turned or negative chests, so no cause is given as certain.
FAULTS = {
    "negative": "it looks like a negative, with dark bones, or is not a chest X-ray",
    "turned": "it looks turned on its side or upside down, or is not a chest X-ray",
    "other": "it does not look like a chest X-ray",
}
NO_FRONTAL = "the study has no frontal view"


@dataclass(frozen=True, slots=True)
class Verdict:
    kind: str  # one of VIEWS or of FAULTS
    upright: float  # the probability of an upright chest in either view

    @property
    def fault(self) -> str | None:
        return FAULTS.get(self.kind)


@dataclass(frozen=True, slots=True)
class CheckedStudy:
    images: list[Image.Image]  # as the model sees them
    notes: dict[str, list[str]]  # `views` and `warnings`, for the study's record


@cache
def load_network(weights: bytes | None = None) -> CheckNetwork:
    """From the content of a safetensors file, by default the bundled one. It always runs on the CPU, in float32."""
    with torch.device("meta"):  # initial weights would use up the caller's random numbers
        network = CheckNetwork()
    network.load_state_dict(load(weights or WEIGHTS.read_bytes()), assign=True)
    return network.float().eval().requires_grad_(False)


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
    pixels = torch.from_numpy(thumbnail(grey)).float() / WHITE
    with torch.autocast("cpu", enabled=False):
        shares = load_network(weights)(pixels[None, None])[0].softmax(0)
    positive, negative = shares[:OTHER].view(CHEST_CLASSES)
    upright, turned = positive[0], positive[1:]
    if upright.sum() >= LEAST_UPRIGHT:
        kind = VIEWS[int(upright.argmax())]
    else:
        faults = {"negative": negative.sum(), "turned": turned.sum(), "other": shares[OTHER]}
        kind = max(faults, key=lambda fault: float(faults[fault]))
    return Verdict(kind, float(upright.sum()))


def read_checked(
    sources: Sequence[Any], image_processor: Any, any_image: bool = False, weights: bytes | None = None
) -> CheckedStudy:
    """Decodes each of a study's images once, for the check and for the model.

    ValueError names the first that is no upright chest X-ray, and the cause. With `any_image` that is a warning.
    """
    images, views, warnings = [], [], []
    for source in sources:
        grey, name = read_image(as_picture(source)), name_of(source)
        verdict = check_picture(grey, weights)
        if verdict.fault and not any_image:
            raise ValueError(f"{name}: {verdict.fault} (--any-image or any_image overrides this)")
        if verdict.fault:
            warnings.append(f"{name}: {verdict.fault}")
        views.append("other" if verdict.fault else verdict.kind)
        if grey is not source:
            vars(grey)["filename"] = name  # for the processor's own errors
        images.append(image_processor.fit(grey))
    if "frontal" not in views:
        warnings.append(NO_FRONTAL)
    return CheckedStudy(images, {"views": views, "warnings": warnings})


def read_checked_prior(sources: Sequence[Any], *args: Any) -> CheckedStudy:
    """As `read_checked`, for an earlier study, which needs no frontal view and may have no image."""
    try:
        prior = read_checked(sources, *args)
    except ValueError as error:
        raise ValueError(f"the prior study: {error}") from None
    warnings = [f"the prior study: {warning}" for warning in prior.notes["warnings"] if warning != NO_FRONTAL]
    return CheckedStudy(prior.images, {"warnings": warnings})
