"""DICOM's display pipeline (PS3.3 C.11): modality LUT or rescale, VOI LUT or window, then presentation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from cxrmate.imaging.checks import is_blank
from cxrmate.imaging.dicom_decoding import import_pydicom
from cxrmate.imaging.levels import (
    Curve,
    apply_curve,
    deep_to_grey,
    full_scale,
    natural_curve,
    require_finite,
    rgb_to_grey,
    sample,
)


def display(pixels: np.ndarray, dataset: Any) -> Image.Image:
    if dataset.get("PhotometricInterpretation") == "PALETTE COLOR":
        pixels = import_pydicom().pixels.apply_color_lut(pixels, dataset)[..., :3]
    if pixels.ndim == 3:
        return rgb_to_grey(Image.fromarray(pixels)) if pixels.dtype == np.uint8 else deep_to_grey(pixels)
    require_finite(pixels)
    modality, presentation = _modality(dataset), _presentation(dataset)
    if voi := _voi(dataset, signed=bool(modality(sample(pixels).astype(np.float64)).min() < 0)):
        grey = apply_curve(pixels, lambda values: presentation(voi(modality(values))))
        if not is_blank(grey):  # a window can miss the data altogether, after a careless conversion
            return grey
    natural = _without_window(pixels, dataset, modality)
    return apply_curve(pixels, lambda values: presentation(natural(values)))


def _number(dataset: Any, keyword: str, default: float) -> float:
    """The first of an element's values."""
    value = dataset.get(keyword)
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        value = value[0] if value else None
    return default if value in (None, "") else float(value)


def _table(dataset: Any, keyword: str, signed: bool = False) -> tuple[np.ndarray, int] | None:
    """The entries of a sequence's first LUT, and the input that the first entry is for."""
    if not dataset.get(keyword) or "LUTData" not in (item := dataset.get(keyword)[0]):
        return None
    count, first, _ = item.LUTDescriptor
    count, entries = count % 65536 or 65536, item.LUTData
    if isinstance(entries, bytes):
        word = "<u2" if dataset.original_encoding[1] else ">u2"
        entries = np.frombuffer(entries, word if len(entries) >= 2 * count else "u1")
    if np.size(entries) < count:
        raise ValueError(f"damaged: its {keyword} has {np.size(entries)} of {count} entries")
    return np.atleast_1d(entries)[:count].astype(np.float64), first - 65536 * (signed and first >= 32768)


def _look_up(values: np.ndarray, entries: np.ndarray, first: int) -> np.ndarray:
    return entries[np.rint(values - first).clip(0, len(entries) - 1).astype(np.intp)]


def _modality(dataset: Any) -> Curve:
    if table := _table(dataset, "ModalityLUTSequence", signed=dataset.get("PixelRepresentation") == 1):
        return lambda values: _look_up(values, *table)
    slope, intercept = _number(dataset, "RescaleSlope", 1) or 1, _number(dataset, "RescaleIntercept", 0)
    return lambda values: values * slope + intercept


def _voi(dataset: Any, signed: bool) -> Curve | None:
    if table := _table(dataset, "VOILUTSequence", signed):
        white = full_scale(table[0].max())  # descriptors often say 16 bits of entries that have 12
        return lambda values: _look_up(values, *table) / white
    centre, width = _number(dataset, "WindowCenter", np.nan), _number(dataset, "WindowWidth", 0)
    function = dataset.get("VOILUTFunction")
    if not np.isfinite(centre + width) or width <= 0:
        return None
    if function == "SIGMOID":
        return lambda values: 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
    if function == "LINEAR_EXACT" or width <= 1:
        return lambda values: (values - centre) / width + 0.5
    return lambda values: (values - centre + 0.5) / (width - 1) + 0.5


def _without_window(pixels: np.ndarray, dataset: Any, modality: Curve) -> Curve:
    values = sample(pixels)
    if (unpadded := values[values != _number(dataset, "PixelPaddingValue", np.nan)]).size:
        values = unpadded
    if dataset.get("ModalityLUTSequence"):
        curve = natural_curve(modality(values.astype(np.float64)))
        return lambda stored: curve(modality(stored))
    curve = natural_curve(values) if pixels.dtype != np.uint8 else lambda stored: stored / 255
    return (lambda stored: 1 - curve(stored)) if _number(dataset, "RescaleSlope", 1) < 0 else curve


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
