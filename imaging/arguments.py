"""What callers pass as images: one, a list, or a list of studies; files, pictures, arrays or tensors."""

from typing import Any

import numpy as np
import torch
from PIL import Image

CHANNELS = (1, 3, 4)


def as_list(value: Any) -> list[Any] | None:
    """The items of a list, a tuple, a column of a table or a stack of arrays. None for one image."""
    if isinstance(value, list | tuple):
        return list(value)
    is_column = getattr(getattr(value, "dtype", None), "kind", "") in ("O", "U") and getattr(value, "ndim", 0) > 0
    return list(value) if is_column or getattr(value, "ndim", None) == 4 else None


def as_images(value: Any) -> list[Any]:
    """None, or pandas' NaN for an empty cell, is no image."""
    items = as_list(value)
    return items if items is not None else [] if value is None or isinstance(value, float) else [value]


def as_studies(images: Any, count: int | None) -> list[list[Any]]:
    """A flat list of images is one study, or a study each, only if `count`, the number of texts, says which."""
    items = as_images(images)
    nested = [as_list(item) is not None for item in items]
    if items and all(nested):
        return [as_images(study) for study in items]
    if not any(nested) and (len(items) < 2 or count == 1):
        return [items]
    if not any(nested) and count == len(items):
        return [[image] for image in items]
    raise ValueError("images must be a list of studies: [[a, b]] is one study, and [[a], [b]] is two")


def as_picture(image: Any) -> Any:
    """An array or a tensor as a PIL image, with its channels first, last or absent. Anything else as it is.

    Floats from 0 to 1 stand for 8 bits. Deeper pixels are scaled as those of a 16-bit file are.
    """
    if isinstance(image, torch.Tensor):
        image = (image.float() if image.is_floating_point() else image).numpy(force=True)
    if not isinstance(image, np.ndarray):
        return image
    if image.ndim == 3 and image.shape[2] not in CHANNELS:
        image = np.moveaxis(image, 0, -1)
    if image.ndim not in (2, 3) or (image.ndim == 3 and image.shape[2] not in CHANNELS) or not image.size:
        raise ValueError(f"an array of shape {image.shape} is not one grey or colour image")
    if image.dtype.kind == "f" and image.min() >= 0 and image.max() <= 1:
        image = (image * 255).round().astype(np.uint8)
    if image.dtype == np.uint8:
        return Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)
    grey = image[..., :3].mean(2) if image.ndim == 3 else image
    return Image.fromarray(grey if grey.dtype == np.uint16 else grey.astype(np.float32))
