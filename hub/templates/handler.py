"""A handler for the toolkit of Hugging Face Inference Endpoints. A request is one study, and the answer its report.

It needs a toolkit that runs on transformers 5. The container of `cxrmate publish --space` needs none.
"""

import base64
import binascii
from typing import Any

import torch
from PIL import Image
from transformers import pipeline

LIMITS = {"num_beams": 8, "max_new_tokens": 512}
SWITCHES = ("any_image", "one_study")
TEXTS = ("sections", "indication", "prior_report")
PARAMETERS = (*TEXTS, *LIMITS, *SWITCHES, "prior_images", "present", "sensitivity")
MOST_WHITE = 0.3  # the share of an image's middle that may be pure white


class EndpointHandler:
    def __init__(self, path: str = ".") -> None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
        self.pipeline = pipeline("cxr-report", path, device=device, trust_remote_code=True)

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        """`inputs` is an image, a file's content in base64, or a list of those. `parameters` may have those of
        PARAMETERS, with `prior_images` in the same form."""
        images, options = data.get("inputs"), dict(data.get("parameters") or {})
        if images is None:
            raise ValueError("the request has no inputs")
        for name, value in options.items():
            if name not in PARAMETERS:
                raise ValueError(f"the parameters are {', '.join(PARAMETERS)}; not {name}")
            if name in TEXTS and not isinstance(value, str):
                raise ValueError(f"{name} must be text")
            if name in LIMITS and (type(value) is not int or not 1 <= value <= LIMITS[name]):
                raise ValueError(f"{name} must be a whole number from 1 to {LIMITS[name]}")
            if name in SWITCHES and type(value) is not bool:
                raise ValueError(f"{name} must be true or false")
        if "prior_images" in options:
            options["prior_images"] = _study(options["prior_images"])
        return self.pipeline([_study(images)], **options)[0]


def _study(images: Any) -> list[Any]:
    return [_decoded(image) for image in (images if isinstance(images, list) else [images])]


def _decoded(image: Any) -> Any:
    """Text is always base64, perhaps as a data URL. It is never a path or an address."""
    if isinstance(image, str):
        try:
            return base64.b64decode("".join(image.rpartition("base64,")[2].split()), validate=True)
        except binascii.Error:
            raise ValueError("an image given as text must be base64") from None
    if not isinstance(image, bytes | Image.Image):
        raise ValueError("inputs must be an image, base64 text, or a list of those")
    if isinstance(image, Image.Image) and image.mode == "RGB" and _white_share(image) > MOST_WHITE:
        raise ValueError(
            "the image is clipped to white, as a 16-bit file is when it is sent as the request's body; "
            'send {"inputs": the file in base64}'
        )
    return image


def _white_share(image: Image.Image) -> float:
    """Of the middle, since a sound radiograph can have white borders."""
    middle = image.crop((image.width // 4, image.height // 4, 3 * image.width // 4 + 1, 3 * image.height // 4 + 1))
    return middle.convert("L").histogram()[255] / (middle.width * middle.height)
