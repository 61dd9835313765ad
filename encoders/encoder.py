"""Pixels to the decoder's image embeddings: a backbone, then the projection, and perhaps the finding head."""

import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cxrmate.configuration_cxrmate import CXRMateConfig
from cxrmate.decoding.kernels import exact_convolutions
from cxrmate.decoding.packing import packed
from cxrmate.encoders.finding_head import FindingHead
from cxrmate.encoders.packed import Replay
from cxrmate.encoders.pretrained import TimmBackbone, TransformersBackbone
from cxrmate.encoders.uniformer import PACKABLE, UniFormer

BACKBONES = {"uniformer": UniFormer, "transformers": TransformersBackbone}  # any other name is timm's
# Pixels encoded at a time without gradients. A CPU is fastest when the activations stay in its cache.
CPU_CHUNK_PIXELS = 2 * 384 * 384
GPU_CHUNK_PIXELS = 16 * 384 * 384


class Encoded(NamedTuple):
    embeds: Tensor  # (images, tokens, hidden)
    maps: Tensor  # (images, places, findings), with no findings if the model has no head


class CXRMateEncoder(nn.Module):
    replay = Replay.OFF  # how UniFormer runs on a GPU without gradients

    def __init__(self, config: CXRMateConfig) -> None:
        super().__init__()
        vision, findings = config.vision_config, len(config.finding_labels)
        self.pooled_grid = vision.pooled_grid
        backbone: Any = BACKBONES.get(vision.backbone, TimmBackbone)(vision)
        self.backbone, width = backbone, backbone.num_features
        self.layer_norm = nn.LayerNorm(width, vision.layer_norm_eps)
        self.projection = nn.Linear(width, config.text_config.hidden_size, bias=False)
        self.finding_head: Any = FindingHead(width, findings) if findings else None

    def forward(self, pixels: Tensor) -> Encoded:
        """From (images, 3, size, size)."""
        weight = self.layer_norm.weight
        pixels = pixels.to(weight.dtype) if weight.is_meta else pixels.to(weight)  # meta: offloaded to disk
        learning = torch.is_grad_enabled() and any(t.requires_grad for t in (pixels, *self.backbone.parameters()))
        with exact_convolutions:
            features = self.backbone(pixels) if learning or self.backbone.training else self._infer(pixels)
        features = self.layer_norm(features.to(pixels.dtype))
        maps = self.finding_head(as_grid(features).flatten(1, 2)) if self.finding_head else features[..., :0]
        if self.pooled_grid:
            features = F.adaptive_avg_pool2d(as_grid(features).permute(0, 3, 1, 2), self.pooled_grid).flatten(2).mT
        return Encoded(self.projection(features), maps)

    @torch.compiler.disable
    def _infer(self, pixels: Tensor) -> Tensor:
        chunk = max(1, (CPU_CHUNK_PIXELS if pixels.is_cpu else GPU_CHUNK_PIXELS) // pixels[0, 0].numel())
        run = packed([self.backbone], PACKABLE, self.backbone.pack) if isinstance(self.backbone, UniFormer) else None
        if run is None:
            return torch.cat([self.backbone(images) for images in pixels.split(chunk)])
        with torch.autocast(pixels.device.type, enabled=False):
            return run(pixels, chunk, self.replay)


def as_grid(tokens: Tensor) -> Tensor:
    """(images, tokens, ...) -> (images, side, side, ...), without the class and register tokens that come first."""
    side = math.isqrt(tokens.shape[1])
    return tokens[:, -side * side :].unflatten(1, (side, side))
