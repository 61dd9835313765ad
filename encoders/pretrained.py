"""Backbones from timm and transformers: (images, 3, size, size) -> (images, tokens, width)."""

from inspect import signature
from typing import Any

import timm
import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel

from cxrmate.configuration_cxrmate import CXRMateVisionConfig


class TimmBackbone(nn.Module):
    """Any timm model without its head."""

    def __init__(self, config: CXRMateVisionConfig, **kwargs: Any) -> None:
        super().__init__()
        self.network: Any = timm.create_model(config.backbone, num_classes=0, **config.backbone_kwargs, **kwargs)
        self.num_features: Any = self.network.num_features
        self.gradient_checkpointing = False
        # from_pretrained leaves garbage in any buffer that is not saved, such as Swin's position index.
        for module in self.network.modules():
            for name, buffer in list(module.named_buffers(recurse=False)):
                module.register_buffer(name, buffer, persistent=True)

    def __setattr__(self, name: str, value: Any) -> None:
        """transformers switches checkpointing by setting this attribute, and timm by a call."""
        if name == "gradient_checkpointing" and value != getattr(self, name, False):
            self.network.set_grad_checkpointing(value)
        super().__setattr__(name, value)

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.network.forward_features(pixels.contiguous(memory_format=torch.channels_last))
        if features.ndim == 3:
            return features
        channels_last = getattr(self.network, "output_fmt", None) == "NHWC" or features.shape[1] != self.num_features
        return features.flatten(1, 2) if channels_last else features.flatten(2).mT


class TransformersBackbone(nn.Module):
    """Any transformers vision model, such as DINOv2, SigLIP, ViT or ResNet."""

    def __init__(self, config: CXRMateVisionConfig) -> None:
        super().__init__()
        settings = AutoConfig.for_model(**config.backbone_kwargs)
        self.network: Any = AutoModel.from_config(settings)
        self.num_features = getattr(settings, "hidden_size", None) or settings.hidden_sizes[-1]
        self.channels = getattr(settings, "num_channels", 3)
        resizes = config.image_size != getattr(settings, "image_size", config.image_size)
        asks = "interpolate_pos_encoding" in signature(self.network.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if resizes and asks else {}

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.network(pixel_values=pixels[:, : self.channels], **self.options).last_hidden_state
        return features if features.ndim == 3 else features.flatten(2).mT
