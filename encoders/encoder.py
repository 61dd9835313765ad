"""Pixels to the decoder's image embeddings: a backbone, then the projection."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from cxrmate.configuration_cxrmate import CXRMateConfig, CXRMateVisionConfig
from cxrmate.decoding.packing import packed
from cxrmate.encoders.uniformer import UniFormer

# Pixels encoded at a time without gradients. A CPU is fastest when the activations stay in its cache.
CPU_CHUNK_PIXELS = 2 * 384 * 384
GPU_CHUNK_PIXELS = 16 * 384 * 384


class TimmBackbone(nn.Module):
    """Any timm model without its head: (images, 3, size, size) -> (images, tokens, width)."""

    def __init__(self, config: CXRMateVisionConfig, **kwargs: Any) -> None:
        super().__init__()
        self.network: Any = timm.create_model(config.backbone, num_classes=0, **config.backbone_kwargs, **kwargs)
        self.num_features: Any = self.network.num_features
        # from_pretrained leaves garbage in any buffer that is not saved, such as Swin's position index.
        for module in self.network.modules():
            for name, buffer in list(module.named_buffers(recurse=False)):
                module.register_buffer(name, buffer, persistent=True)

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.network.forward_features(pixels.contiguous(memory_format=torch.channels_last))
        if features.ndim == 3:
            return features
        channels_last = getattr(self.network, "output_fmt", None) == "NHWC" or features.shape[1] != self.num_features
        return features.flatten(1, 2) if channels_last else features.flatten(2).mT


class CXRMateEncoder(nn.Module):
    """(images, 3, size, size) -> (images, tokens, hidden)"""

    def __init__(self, config: CXRMateConfig) -> None:
        super().__init__()
        vision = config.vision_config
        self.backbone = UniFormer(vision) if vision.backbone == "uniformer" else TimmBackbone(vision)
        self.layer_norm = nn.LayerNorm(self.backbone.num_features, vision.layer_norm_eps)
        self.projection = nn.Linear(self.backbone.num_features, config.text_config.hidden_size, bias=False)

    def forward(self, pixels: Tensor) -> Tensor:
        pixels = pixels.to(self.layer_norm.weight)
        learning = torch.is_grad_enabled() and any(t.requires_grad for t in (pixels, *self.backbone.parameters()))
        features = self.backbone(pixels) if learning or self.backbone.training else self._infer(pixels)
        return self.projection(self.layer_norm(features.to(pixels.dtype)))

    @torch.compiler.disable
    def _infer(self, pixels: Tensor) -> Tensor:
        chunk = max(1, (CPU_CHUNK_PIXELS if pixels.is_cpu else GPU_CHUNK_PIXELS) // pixels[0, 0].numel())
        run = packed(self.backbone, self.backbone.pack) if isinstance(self.backbone, UniFormer) else None
        if run is None:
            return torch.cat([self.backbone(images) for images in pixels.split(chunk)])
        with torch.autocast(pixels.device.type, enabled=False):
            return torch.cat([run(images) for images in pixels.split(chunk)])
