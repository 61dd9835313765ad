"""DICOM's display pipeline (PS3.3 C.11): modality LUT or rescale, VOI LUT or window, then presentation."""

from typing import Any

import numpy as np
from PIL import Image

from cxrmate.imaging.dicom_decoding import import_pydicom, number
from cxrmate.imaging.levels import (
    BULK,
    LEAST_FILL,
    WHITE,
    Curve,
    apply_curve,
    deep_to_grey,
    full_scale,
    natural_curve,
    require_finite,
    rgb_to_grey,
    sample,
    without_extremes,
)

WORD = 1 << 16  # a LUT's descriptor counts in 16 bits, whose sign writers disagree on
MISSING_ENTRIES = 0.01  # the share of a LUT that may be missing at its end; the last entry stands for them
CLIPPED = 0.01  # this close to black or white, nothing can be seen
LEAST_SHOWN = 0.2  # the share of the picture's middle, where the body is, that a window must leave unclipped


def display(pixels: np.ndarray, dataset: Any) -> Image.Image:
    if dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
        pixels = import_pydicom().pixels.apply_color_lut(pixels, dataset)[..., :3]
    if pixels.ndim == 3:
        return rgb_to_grey(Image.fromarray(pixels)) if pixels.dtype == np.uint8 else deep_to_grey(pixels)
    require_finite(pixels)
    modality, presentation = _modality(dataset), _presentation(dataset)
    voi = _voi(dataset, signed=bool(modality(sample(pixels).astype(np.float64)).min() < 0))
    if voi and _shows_the_body(pixels, lambda values: voi(modality(values))):
        return apply_curve(pixels, lambda values: presentation(voi(modality(values))))
    natural = _without_window(pixels, dataset, modality)
    return apply_curve(pixels, lambda values: presentation(natural(values)))


def _shows_the_body(pixels: np.ndarray, curve: Curve) -> bool:
    """After a careless conversion a window can lie beside the data, or be many times too wide for it."""
    rows, columns = (side // 4 for side in pixels.shape)
    middle, whole = (
        curve(without_extremes(sample(part)).astype(np.float64)).clip(0, 1)
        for part in (pixels[rows : -rows or None, columns : -columns or None], pixels)
    )
    shown = np.mean((middle > CLIPPED) & (middle < 1 - CLIPPED))
    return bool(shown >= LEAST_SHOWN and np.ptp(np.percentile(whole, BULK)) >= LEAST_FILL)


def _table(dataset: Any, keyword: str, signed: bool = False) -> tuple[np.ndarray, int] | None:
    """The entries of a sequence's first LUT, and the input that the first entry is for."""
    if not dataset.get(keyword) or "LUTData" not in (item := dataset.get(keyword)[0]):
        return None
    count, first, bits = item.LUTDescriptor
    count, entries = count % WORD or WORD, item.LUTData or b""
    if isinstance(entries, bytes):
        # Entries of 8 bits come packed or in a word each, so the length that is nearer decides.
        packed = bits <= 8 and abs(len(entries) - count) < abs(len(entries) - 2 * count)
        kind = np.dtype("u1" if packed else "<u2" if dataset.original_encoding[1] else ">u2")
        entries = np.frombuffer(entries, kind, len(entries) // kind.itemsize)
    if count - np.size(entries) > np.ceil(MISSING_ENTRIES * count) or not np.size(entries):
        raise ValueError(f"damaged: its {keyword} has {np.size(entries)} of {count} entries")
    if signed and first >= WORD // 2:
        first -= WORD
    return np.atleast_1d(entries)[:count].astype(np.float64), first


def _look_up(values: np.ndarray, entries: np.ndarray, first: int) -> np.ndarray:
    return entries[np.rint(values - first).clip(0, len(entries) - 1).astype(np.intp)]


def _modality(dataset: Any) -> Curve:
    if table := _table(dataset, "ModalityLUTSequence", signed=dataset.get("PixelRepresentation") == 1):
        return lambda values: _look_up(values, *table)
    slope, intercept = number(dataset, "RescaleSlope") or 1, number(dataset, "RescaleIntercept") or 0
    return lambda values: values * slope + intercept


def _voi(dataset: Any, signed: bool) -> Curve | None:
    if table := _table(dataset, "VOILUTSequence", signed):
        white = full_scale(table[0].max())  # descriptors often say 16 bits of entries that have 12
        return lambda values: _look_up(values, *table) / white
    centre, width = number(dataset, "WindowCenter"), number(dataset, "WindowWidth")
    function = dataset.get("VOILUTFunction")
    if centre is None or width is None or width <= 0:
        return None
    if function == "SIGMOID":
        return lambda values: 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
    if function == "LINEAR_EXACT" or width <= 1:
        return lambda values: (values - centre) / width + 0.5
    return lambda values: (values - centre + 0.5) / (width - 1) + 0.5


def _without_window(pixels: np.ndarray, dataset: Any, modality: Curve) -> Curve:
    values = sample(pixels)
    padding = number(dataset, "PixelPaddingValue")
    if padding is not None and (unpadded := values[values != padding]).size:
        values = unpadded
    if dataset.get("ModalityLUTSequence"):
        curve = natural_curve(modality(values.astype(np.float64)))
        return lambda stored: curve(modality(stored))
    curve = natural_curve(values) if pixels.dtype != np.uint8 else lambda stored: stored / WHITE
    return (lambda stored: 1 - curve(stored)) if (number(dataset, "RescaleSlope") or 1) < 0 else curve


def _presentation(dataset: Any) -> Curve:
    """MONOCHROME1, the shape INVERSE and a falling LUT each say that low is white. Together they invert once."""
    inverse = (
        dataset.get("PhotometricInterpretation") == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"
    )
    table = _table(dataset, "PresentationLUTSequence")
    if table is None:
        return lambda shown: 1 - shown if inverse else shown
    entries = table[0] / full_scale(table[0].max())
    if inverse and entries[0] < entries[-1]:
        entries = entries[::-1]
    return lambda shown: _look_up(shown * (len(entries) - 1), entries, 0)
