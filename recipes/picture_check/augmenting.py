"""The looks that a real film can have, on batches of (pictures, 1, side, side) from 0 to 1.

Pictures of every class get them all, so that no look is itself a sign of a class.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from cxrmate.imaging.check_network import SIDE, local_mean

TILT = math.radians(9)  # the standard deviation; a bedside film can be far from straight
MOST_TILT = math.radians(28)
WHITENED = 0.45


def augmented(pixels: Tensor, clutter: Tensor) -> Tensor:
    pixels, within = reframed(pixels)
    sick = torch.rand(len(pixels)) < WHITENED
    pixels[sick] = whitened(pixels[sick])
    pixels = processed(pixels)
    pixels = pixels + clutter * sometimes(pixels, 0.5, 0.2, 1)
    margin = torch.where(_happens(pixels, 0.6), 0, uniform(pixels, 0, 1.6).clamp(max=1))
    pixels = torch.lerp(margin, exposed(pixels), within)
    noise = torch.randn(SIDE, SIDE) * sometimes(pixels, 0.3, 0, 0.025)
    return pixels.add_(noise).clamp_(0, 1)


def reframed(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Mirrored, tilted, zoomed, shifted and bent, at the network's size; and the mask of what is not margin."""
    count = len(pixels)
    angle = (torch.randn(count) * TILT).clamp(-MOST_TILT, MOST_TILT) * (torch.rand(count) < 0.7)
    field = torch.empty(count).uniform_(0.72, 1.08) + sometimes(pixels, 0.2, 0.1, 0.7).flatten()
    width, height = (field * torch.empty(count).uniform_(0.88, 1.12) for _ in range(2))
    width = width * (torch.randint(2, (count,)) * 2 - 1)
    x, y = (torch.randn(count) * 0.08 for _ in range(2))
    rows = [width * angle.cos(), -height * angle.sin(), x, width * angle.sin(), height * angle.cos(), y]
    coarse = F.affine_grid(torch.stack(rows, 1).view(count, 2, 3), [count, 1, 4, 4], align_corners=True)
    coarse = (coarse + 0.025 * torch.randn_like(coarse)).permute(0, 3, 1, 2).contiguous()
    grid = _enlarged(coarse)
    pixels = F.grid_sample(pixels, grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=True)
    edge = 1 + sometimes(pixels, 0.25, 1, 2) - sometimes(pixels, 0.2, 0, 0.2)  # none at all, or collimated
    return pixels, (torch.maximum(grid[:, :1].abs(), grid[:, 1:].abs()) < edge).float()


def whitened(pixels: Tensor) -> Tensor:
    """Fills dark areas in patches, as fluid fills lungs. The detail in them fades but stays."""
    shade = local_mean(pixels)
    spread, middle = torch.std_mean(pixels[..., ::4, ::4], (2, 3), keepdim=True)
    level = middle + spread * uniform(pixels, 0, 0.9)
    patches = _enlarged((torch.randn(len(pixels), 1, 5, 5) * 0.4 + uniform(pixels, 0.2, 1)).clamp(0, 1))
    air = (shade * 8).clamp_(max=1)  # the black around the body stays black
    filling = (level - shade).clamp_(min=0).mul_(patches).mul_(air)
    return pixels + filling * (1 - 1.2 * (pixels - shade))


def processed(pixels: Tensor) -> Tensor:
    """What makers' software does: it flattens the large shapes, and sharpens or smooths the small ones."""
    large = _enlarged(F.avg_pool2d(pixels, SIDE // 6))
    flattening = sometimes(pixels, 0.4, 0, 0.8) * (large - large.mean((2, 3), keepdim=True))
    structure = sometimes(pixels, 0.4, 0, 2) * (pixels - local_mean(pixels, 6))
    edges = (sometimes(pixels, 0.4, 0, 2) - sometimes(pixels, 0.25, 0, 1)) * (pixels - local_mean(pixels, 2))
    return pixels - flattening + structure + edges


def exposed(pixels: Tensor) -> Tensor:
    """Uneven light, a window that clips or leaves the film flat, and a curve."""
    pixels = pixels + _enlarged(torch.randn(len(pixels), 1, 3, 3) * sometimes(pixels, 0.4, 0, 0.12))
    low, high = pixels.amin((2, 3), keepdim=True), pixels.amax((2, 3), keepdim=True)
    black, white = sometimes(pixels, 0.4, 0, 0.35), 1 - sometimes(pixels, 0.4, 0, 0.25)
    black, white = torch.lerp(low, high, black), torch.lerp(low, high, white)
    pixels = ((pixels - black) / (white - black + 1e-3)).clamp_(1e-4, 1)
    pixels = (pixels.log_() * uniform(pixels, -0.7, 0.7).exp()).exp_()
    contrast = 1 - sometimes(pixels, 0.3, 0, 0.7)
    return pixels * contrast + (1 - contrast) * uniform(pixels, 0, 1)


def uniform(pixels: Tensor, low: float, high: float) -> Tensor:
    """One number for each picture."""
    return torch.empty(len(pixels), 1, 1, 1).uniform_(low, high)


def sometimes(pixels: Tensor, chance: float, low: float, high: float) -> Tensor:
    """The same for a share of the pictures, and 0 for the rest."""
    return uniform(pixels, low, high) * _happens(pixels, chance)


def _happens(pixels: Tensor, chance: float) -> Tensor:
    return uniform(pixels, 0, 1) < chance


def _enlarged(coarse: Tensor) -> Tensor:
    """Bilinear, as two products of matrices, which is much faster than `interpolate`."""
    weights = F.interpolate(torch.eye(coarse.shape[-1])[None], size=SIDE, mode="linear", align_corners=True)[0]
    return weights.T @ coarse @ weights
