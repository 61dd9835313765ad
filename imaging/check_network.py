"""The small network that tells a chest X-ray from other pictures, and the thumbnail that it looks at.

recipes/picture_check/ trains it.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

SIDE = 96
SAMPLES = 4  # along each side of a thumbnail's pixel; so a thumbnail takes the same time for any size of image
MARGIN_LEVELS = 8  # a row or column whose shades lie this close together is margin
LAYERS = ((32, 2), (32, 1), (64, 2), (64, 1), (96, 2), (96, 1), (128, 2))  # channels and stride
NEIGHBOURHOOD = 8  # the side in pixels over which local contrast is measured
LEAST_LOCAL_CONTRAST = 0.05  # keeps the noise in a flat area from being raised to full contrast

# A chest's class is its place in an array of (polarity, quarter turns, view). One more class is for anything else.
VIEWS = ("frontal", "lateral")
CHEST_CLASSES = (2, 4, len(VIEWS))
OTHER = int(np.prod(CHEST_CLASSES))


def thumbnail(grey: Image.Image, side: int = SIDE) -> np.ndarray:
    """The whole picture without its plain margins, squeezed into a square of 8-bit pixels."""
    glance = np.asarray(grey.resize((side, side), Image.Resampling.NEAREST))
    (left, right), (top, bottom) = (_within_margins(np.ptp(glance, axis=axis)) for axis in (0, 1))
    box = (left * grey.width, top * grey.height, right * grey.width, bottom * grey.height)
    return np.array(grey.resize((SAMPLES * side,) * 2, Image.Resampling.NEAREST, box).reduce(SAMPLES))


def _within_margins(spreads: np.ndarray) -> tuple[float, float]:
    """Where the picture begins and ends, as shares of a side."""
    (varied,) = np.nonzero(spreads > MARGIN_LEVELS)
    return (varied[0] / len(spreads), (varied[-1] + 1) / len(spreads)) if varied.size else (0, 1)


def local_mean(pixels: Tensor, side: int = NEIGHBOURHOOD) -> Tensor:
    """The means of squares of `side` pixels, enlarged again. Products of small matrices are the fastest way."""
    shrink, enlarge = _resamplers(side, pixels.dtype, pixels.device)
    return enlarge.T @ (shrink.T @ (pixels @ shrink)) @ enlarge


@cache
def _resamplers(side: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    identity, squares = torch.eye(SIDE, dtype=dtype, device=device), SIDE // side
    return F.avg_pool1d(identity, side), F.interpolate(identity[None, :squares, :squares], SIDE, mode="linear")[0]


class CheckNetwork(nn.Module):
    """Sees the picture and its local contrast, in which the ribs of a white or flat film still show."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        channels, side = 8, SIDE // 2  # two planes, with each square of four pixels folded into channels
        for width, stride in LAYERS:
            layers += [nn.Conv2d(channels, width, 3, stride, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU(True)]
            channels, side = width, side // stride
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * side**2, OTHER + 1))

    def fold(self) -> None:
        """For use after training: each batch normalisation goes into the convolution before it."""
        layers: list[Any] = []
        for layer in self.eval().layers:
            layers.append(fuse_conv_bn_eval(layers.pop(), layer) if isinstance(layer, nn.BatchNorm2d) else layer)
        self.layers = nn.Sequential(*layers).to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor) -> Tensor:
        """(batch, 1, SIDE, SIDE) from 0 to 1, to the logits of the classes."""
        with torch.autocast("cpu", enabled=False):
            pixels = F.layer_norm(pixels, (SIDE, SIDE))
            detail = pixels - local_mean(pixels)
            contrast = detail / (local_mean(detail.abs()) + LEAST_LOCAL_CONTRAST)
        planes = F.pixel_unshuffle(torch.cat([pixels, contrast], dim=1), 2)
        return self.layers(planes.contiguous(memory_format=torch.channels_last))
