"""Pixel values of any depth, and colours, to 8-bit grey."""

import math
from collections.abc import Callable

import numpy as np
from PIL import Image

from cxrmate.imaging.checks import BLANK_LEVELS

WHITE = 255
LUMA = (0.299, 0.587, 0.114)  # of red, green and blue (ITU-R BT.601)
SAMPLE_SIDE = 512
BULK = (1, 99)  # the percentiles between which a picture's values are taken to lie
LEAST_INNER = 0.05  # with fewer values than this between its extremes, a picture is made of those
# How far beyond the bulk a value still belongs to the picture, in widths of the bulk: below it, above it, and when
# the picture is stretched.
REACH_BELOW, REACH_ABOVE, REACH_STRETCHED = 1, 2, 0.25
LEAST_FILL, LEAST_FILL_SIGNED = 0.25, 0.6  # values that fill less of their range are stretched
MOST_OFFSET = 1 / 3  # so are values that all lie above this share of it
UNDERSHOOT = 0.01  # negative values within this share of the greatest do not make an image signed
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

    So 12 bits stored in 16 look like the same image in 8. Values that fill little of that range, or that were shifted
    far up it, are stretched.
    """
    whole = values.dtype.kind != "f"
    values = values.astype(np.float64)
    low, high = _extent(values, REACH_BELOW, REACH_ABOVE)
    top = 1 if not whole and max(high, -low) <= OVERSHOOT else full_scale(max(high, 0) / OVERSHOOT)
    black, white, least_fill = 0.0, float(top), LEAST_FILL
    if low < -UNDERSHOOT * high:
        half = 1 if top == 1 else (full_scale(2 * max(high, -low - 1)) + 1) / 2
        black, white, least_fill = -half, half - whole, LEAST_FILL_SIGNED
    low, high = _extent(values, REACH_STRETCHED, REACH_STRETCHED)
    narrow, shifted = high - low < least_fill * (white - black), low > MOST_OFFSET * white
    if (narrow or shifted) and high - low > BLANK_LEVELS * whole:
        black, white = low, high
    return lambda pixels: (pixels - black) / (white - black)


def without_extremes(values: np.ndarray) -> np.ndarray:
    """A border, padding or burnt-in text has the least or the greatest value, and can outnumber the body."""
    inner = values[(values > values.min()) & (values < values.max())]
    return inner if inner.size > LEAST_INNER * values.size else values


def _extent(values: np.ndarray, below: float, above: float) -> tuple[float, float]:
    """The least and greatest value, without those far outside the rest: hot pixels, burnt-in text and padding."""
    low, high = np.percentile(without_extremes(values), BULK)
    if high > low:
        values = values[(values >= low - below * (high - low)) & (values <= high + above * (high - low))]
    return float(values.min()), float(values.max())


def apply_curve(pixels: np.ndarray, curve: Curve) -> Image.Image:
    """Integers of up to 16 bits go through a table, so the curve is computed once for each value."""
    tabled = pixels.dtype.kind in "iu" and pixels.itemsize <= 2
    codes = f"{pixels.dtype.byteorder}u{pixels.itemsize}"
    values = np.arange(1 << 8 * pixels.itemsize).astype(pixels.dtype) if tabled else pixels
    levels = np.rint(curve(values.astype(np.float64)).clip(0, 1) * WHITE).astype(np.uint8)
    return Image.fromarray(_looked_up(pixels.view(codes), levels) if tabled else levels)


def _looked_up(codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """`table[codes]`, in strips, since NumPy first widens each index to eight bytes."""
    found, rows = np.empty(codes.shape, table.dtype), max(1, STRIP_PIXELS // codes.shape[1])
    for top in range(0, len(codes), rows):
        table.take(codes[top : top + rows], out=found[top : top + rows], mode="wrap")  # which needs no buffer
    return found


def require_finite(pixels: np.ndarray) -> None:
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError("some pixels are NaN or infinite")


def deep_to_grey(pixels: np.ndarray) -> Image.Image:
    """(height, width), or with a last axis of grey or RGB and perhaps alpha, in any type of number."""
    require_finite(pixels)
    if pixels.ndim == 3:
        weights = np.array(LUMA if pixels.shape[2] > 2 else [1], np.float32)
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

    of_greys = convert([np.arange(WHITE + 1, dtype=np.uint8)[None]] * 3).tobytes()
    rows, strips = max(1, STRIP_PIXELS // image.width), []
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        red, green, blue = planes = [strip.tobytes("raw", channel) for channel in "RGB"]
        if red == green == blue:  # as in most radiographs that were saved in colour
            strips.append(red.translate(of_greys))
        else:
            strips.append(convert([np.frombuffer(plane, np.uint8)[None] for plane in planes]).tobytes())
    return Image.frombytes("L", image.size, b"".join(strips))
