"""Pixel values of any depth, and colours, to 8-bit grey."""

import math
from collections.abc import Callable

import numpy as np
from PIL import Image

from cxrmate.imaging.checks import BLANK_LEVELS

SAMPLE_SIDE = 512
OVERSHOOT = 1.02  # resampling can carry a few values past the top of their range
STRIP_PIXELS = 200_000  # fits the cache

Curve = Callable[[np.ndarray], np.ndarray]  # pixel values to brightness, from 0 to 1


def sample(pixels: np.ndarray) -> np.ndarray:
    """Evenly spaced values, enough for percentiles."""
    return pixels[:: -(-pixels.shape[0] // SAMPLE_SIDE), :: -(-pixels.shape[1] // SAMPLE_SIDE)].ravel()


def full_scale(value: float) -> int:
    """The largest number in the fewest bits, at least 8, that hold `value`."""
    return (1 << max(8, math.ceil(value).bit_length())) - 1


def natural_curve(values: np.ndarray) -> Curve:
    """For an image that names no window: a line over the bit depth that its values use.

    So 12 bits stored in 16 look like the same image in 8. Values that fill little of that range are stretched.
    """
    whole = values.dtype.kind != "f"
    low, high = _extent(values.astype(np.float64))
    top = 1 if not whole and max(high, -low) <= OVERSHOOT else full_scale(max(high, 0) / OVERSHOOT)
    black, white, least_share = 0.0, float(top), 0.25
    if low < -0.01 * high:
        half = 1 if top == 1 else (full_scale(2 * max(high, -low - 1)) + 1) / 2
        black, white, least_share = -half, half - whole, 0.6
    if BLANK_LEVELS * whole < high - low < least_share * (white - black):
        black, white = low, high
    return lambda pixels: (pixels - black) / (white - black)


def _extent(values: np.ndarray) -> tuple[float, float]:
    """The least and greatest value, without those far outside the rest: hot pixels, burnt-in text and padding."""
    inner = values[(values > values.min()) & (values < values.max())]
    if inner.size > values.size / 20:
        low, high = np.percentile(inner, [1, 99])
        if high > low:
            values = values[(values >= low - (high - low)) & (values <= high + 2 * (high - low))]
    return float(values.min()), float(values.max())


def apply_curve(pixels: np.ndarray, curve: Curve) -> Image.Image:
    """Integers of up to 16 bits go through a table, so the curve is computed once for each value."""
    tabled = pixels.dtype.kind in "iu" and pixels.itemsize <= 2
    codes = f"{pixels.dtype.byteorder}u{pixels.itemsize}"
    values = np.arange(1 << 8 * pixels.itemsize).astype(pixels.dtype) if tabled else pixels
    levels = np.rint(curve(values.astype(np.float64)).clip(0, 1) * 255).astype(np.uint8)
    return Image.fromarray(levels[pixels.view(codes)] if tabled else levels)


def require_finite(pixels: np.ndarray) -> None:
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError("some pixels are NaN or infinite")


def deep_to_grey(pixels: np.ndarray) -> Image.Image:
    """(height, width), or with a last axis of grey or RGB and perhaps alpha, in any type of number."""
    require_finite(pixels)
    if pixels.ndim == 3:
        weights = np.array([0.299, 0.587, 0.114] if pixels.shape[2] > 2 else [1], np.float32)
        grey = pixels[..., : len(weights)] @ weights
        if pixels.shape[2] > len(weights):
            grey *= pixels[..., -1] / (pixels[..., -1].max() or 1)
        pixels = (
            grey if pixels.dtype.kind == "f" else np.rint(grey).astype(pixels.dtype if pixels.itemsize < 4 else "i8")
        )
    return apply_curve(pixels, natural_curve(sample(pixels)))


def rgb_to_grey(image: Image.Image) -> Image.Image:
    """By torchvision, as in the published transform. Pillow rounds differently, which changes most pixels by one."""
    import torch
    from torchvision.transforms.v2.functional import rgb_to_grayscale

    def convert(planes: list[np.ndarray]) -> np.ndarray:
        return rgb_to_grayscale(torch.from_numpy(np.stack(planes)))[0].numpy()

    of_greys = convert([np.arange(256, dtype=np.uint8)[None]] * 3).tobytes()
    rows, strips = max(1, STRIP_PIXELS // image.width), []
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        red, green, blue = planes = [strip.tobytes("raw", channel) for channel in "RGB"]
        if red == green == blue:  # as in most radiographs that were saved in colour
            strips.append(red.translate(of_greys))
        else:
            strips.append(convert([np.frombuffer(plane, np.uint8)[None] for plane in planes]).tobytes())
    return Image.frombytes("L", image.size, b"".join(strips))
