"""torchvision's 8-bit resize of a grey image, with the same pixels in a sixth of the time.

With AVX2, torch resizes along the rows and then along the columns. Each pass works on pixels of four bytes, and spends
most of its time bringing any other image into that form. So each is given four grey pixels as one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.v2 import functional as vision

LANES = 4
STRIP_PIXELS = 2**21  # whole copies of a large image would go back to the system, and be faulted in for the next one


def resize_short_side(grey: Image.Image, side: int) -> Image.Image:
    """As `torchvision.transforms.v2.Resize(side, antialias=True)` gives it for a tensor."""
    long_side = int(side * max(grey.size) / min(grey.size))
    return resize(grey, *((side, long_side) if grey.width <= grey.height else (long_side, side)))


def resize(grey: Image.Image, width: int, height: int) -> Image.Image:
    if grey.size == (width, height):
        return grey
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return vision.to_pil_image(vision.resize(vision.pil_to_tensor(grey), [height, width], antialias=True))
    grey.load()
    rows = LANES * max(1, STRIP_PIXELS // (LANES * grey.width))
    strips = [_along_rows(_strip(grey, top, rows), width) for top in range(0, grey.height, rows)]
    return Image.fromarray(_along_columns(np.concatenate(strips)[: grey.height], height))


def _strip(grey: Image.Image, top: int, rows: int) -> np.ndarray:
    """Those rows; or the last ones, and then any bytes up to a multiple of LANES rows.

    Pillow's own way to an array copies three times, and holds the GIL.
    """
    strip = np.empty((min(rows, grey.height + -grey.height % LANES - top), grey.width), np.uint8)
    canvas = Image.frombuffer("L", strip.shape[::-1], strip, "raw", "L", 0, 1)  # shares the array's memory
    canvas.im.paste(grey.im, (0, -top, grey.width, grey.height - top))
    return strip


def _along_rows(pixels: np.ndarray, width: int) -> np.ndarray:
    """Four rows are woven into one, and parted again."""
    woven = _transposed(pixels.reshape(-1, LANES, pixels.shape[1]))
    return _transposed(_resized(woven, len(woven), width)).reshape(-1, width)


def _along_columns(pixels: np.ndarray, height: int) -> np.ndarray:
    """Columns do not mix, so four neighbours can count as one."""
    width = pixels.shape[1]
    if width % LANES:
        pixels = np.pad(pixels, [(0, 0), (0, -width % LANES)])
    joined = pixels.reshape(len(pixels), -1, LANES)
    return _resized(joined, height, joined.shape[1]).reshape(height, -1)[:, :width]


def _transposed(matrices: np.ndarray) -> np.ndarray:
    """Each matrix of a stack. As a shuffle of channels it is vectorised, and over ten times as fast as a copy."""
    count, rows, columns = matrices.shape
    return _apply(F.channel_shuffle, matrices.reshape(1, count, -1), rows).reshape(count, columns, rows)


def _resized(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    return _apply(F.interpolate, pixels, (height, width), mode="bilinear", antialias=True)


def _apply(function: Callable[..., Tensor], pixels: np.ndarray, *args: Any, **kwargs: Any) -> np.ndarray:
    """One of torch's functions of images, on an array of (height, width, channels). Neither way is anything copied."""
    channels_last = pixels.reshape(1, *pixels.shape).transpose(0, 3, 1, 2)
    return function(torch.from_numpy(channels_last), *args, **kwargs).numpy()[0].transpose(1, 2, 0)
