"""Keeps a frozen encoder's output in memory, so that each image is encoded once in a run."""

import hashlib
from typing import Any

import torch
from torch import Tensor


def cache_images(encoder: Any) -> None:
    """Freezes `encoder`. The key is the pixels, so it pays only without augmentation."""
    encode, known = encoder.requires_grad_(False).forward, dict[bytes, Tensor]()

    def forward(pixels: Tensor) -> Tensor:
        keys = [hashlib.sha256(image.tobytes()).digest() for image in pixels.float().cpu().numpy()]
        if new := [index for index, key in enumerate(keys) if key not in known]:
            encoder.eval()
            known.update(zip([keys[index] for index in new], encode(pixels[new]).cpu(), strict=True))
        return torch.stack([known[key] for key in keys]).to(pixels.device)

    encoder.forward = forward
