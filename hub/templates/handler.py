"""The handler for Hugging Face Inference Endpoints. A request is one study, and the answer is its report."""

import base64
import binascii
from typing import Any

import torch
from transformers import pipeline

LIMITS = {"num_beams": 8, "max_new_tokens": 512}
SWITCHES = ("any_image", "one_study")


class EndpointHandler:
    def __init__(self, path: str = ".") -> None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
        self.pipeline = pipeline("cxr-report", path, device=device, trust_remote_code=True)

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        """`inputs` is an image, a file's content in base64, or a list of those. `parameters` may have `sections`,
        `num_beams`, `max_new_tokens`, `any_image` and `one_study`."""
        images, options = data.get("inputs"), dict(data.get("parameters") or {})
        if images is None:
            raise ValueError("the request has no inputs")
        for name, value in options.items():
            if name not in ("sections", *LIMITS, *SWITCHES):
                raise ValueError(f"the parameters are sections, {', '.join([*LIMITS, *SWITCHES])}; not {name}")
            if name in LIMITS and (type(value) is not int or not 1 <= value <= LIMITS[name]):
                raise ValueError(f"{name} must be a whole number from 1 to {LIMITS[name]}")
            if name in SWITCHES and type(value) is not bool:
                raise ValueError(f"{name} must be true or false")
        study = [_decoded(image) for image in (images if isinstance(images, list) else [images])]
        return self.pipeline([study], **options)[0]


def _decoded(image: Any) -> Any:
    """Text is always base64, perhaps as a data URL. It is never a path or an address."""
    if isinstance(image, str):
        try:
            return base64.b64decode("".join(image.rpartition("base64,")[2].split()), validate=True)
        except binascii.Error:
            raise ValueError("an image given as text must be base64") from None
    if not isinstance(image, bytes) and not hasattr(image, "getbands"):
        raise ValueError("inputs must be an image, base64 text, or a list of those")
    return image
