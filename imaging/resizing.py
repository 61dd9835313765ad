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

Box = tuple[int, int, int, int]  # left, top, right and bottom
LANES = 4
STRIP_PIXELS = 2**20  # whole copies of a large image would go back to the system, and be faulted in for the next one


def with_short_side(size: tuple[int, int], side: int) -> tuple[int, int]:
    """The width and height that `torchvision.transforms.v2.Resize(side)` gives."""
    long_side = int(side * max(size) / min(size))
    return (side, long_side) if size[0] <= size[1] else (long_side, side)


def resize(grey: Image.Image, size: tuple[int, int], box: Box | None = None) -> Image.Image:
    """As torchvision resizes a tensor, with antialiasing; then cropped to `box`, outside which little is computed."""
    width, height = size
    left, top, right, bottom = box = box or (0, 0, width, height)
    if grey.size == size:
        return grey.crop(box)
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return vision.to_pil_image(vision.resize(vision.pil_to_tensor(grey), [height, width], antialias=True)).crop(box)
    grey.load()
    scale = grey.height / height  # a new row is made of old ones up to one row, new or old, from its centre
    first, last = max(0, int((top - 1) * scale) - 1), min(grey.height, int((bottom + 1) * scale) + 2)
    narrow, rows = np.zeros((grey.height, right - left), np.uint8), max(1, STRIP_PIXELS // grey.width)
    for start in range(first, last, rows):
        count = min(rows, last - start)
        narrow[start : start + count] = _along_rows(_strip(grey, start, count), width)[:count, left:right]
    return Image.fromarray(_along_columns(narrow, height)[top:bottom])


def _strip(grey: Image.Image, top: int, rows: int) -> np.ndarray:
    """Those rows, and more up to a multiple of LANES. Past the image's end they hold any bytes.

    Pillow's own way to an array copies three times, and holds the GIL.
    """
    strip = np.empty((rows + -rows % LANES, grey.width), np.uint8)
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
