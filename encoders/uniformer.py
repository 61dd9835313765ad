"""UniFormer (Li et al., 2023): two stages of convolutional blocks, then two of attention blocks.

Every layer has a `forward` for training, and a `pack` that gives the same function in evaluation mode, with
normalisation folded into the weights, on (images, height, width, channels) tensors.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from typing import Any

import torch
import torch.nn.functional as F
from timm.layers import DropPath, Mlp
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from cxrmate.configuration_cxrmate import CXRMateVisionConfig
from cxrmate.decoding.kernels import PackedLinear, onednn_product, uses_onednn
from cxrmate.encoders.packed import Function, PackedBackbone

MANY_TOKENS = 256
CONVOLUTIONAL_STAGES = 2


def attend(qkv: Tensor, head_dim: int) -> Tensor:
    """(images, tokens, 3 * width) -> (images, tokens, width)"""
    heads = qkv.unflatten(2, (3, -1, head_dim)).permute(2, 0, 3, 1, 4)
    if qkv.dtype == torch.bfloat16 and uses_onednn(qkv.device, qkv.dtype):  # over twice the fused CPU kernel's speed
        query, key, value = heads.contiguous()
        mixed = (query * head_dim**-0.5 @ key.mT).softmax(-1) @ value
    else:
        mixed = F.scaled_dot_product_attention(*heads)
    return mixed.transpose(1, 2).flatten(2)


def attend_without_gradients(qkv: Tensor, head_dim: int) -> Tensor:
    """As `attend`. On a CPU in float32, oneDNN's products beat the fused kernel once a head has many tokens."""
    if qkv.shape[1] < MANY_TOKENS or qkv.dtype != torch.float32 or not uses_onednn(qkv.device, qkv.dtype):
        return attend(qkv, head_dim)
    query, key, value = qkv.unflatten(2, (3, -1, head_dim)).permute(2, 0, 3, 1, 4).contiguous().flatten(1, 2)
    heads = zip(query * head_dim**-0.5, key, value, strict=True)
    mixed = torch.stack([onednn_product(onednn_product(q, k).softmax(1), v.T) for q, k, v in heads])
    return mixed.unflatten(0, (len(qkv), -1)).transpose(1, 2).flatten(2)


def fold(norm: nn.BatchNorm2d, layer: nn.Module, dtype: torch.dtype, activation: str = "none") -> PackedLinear:
    """A batch normalisation and the pointwise layer after it, as one product."""
    scale, shift = affine(norm)
    weight = layer.get_parameter("weight").flatten(1).to(scale.dtype)
    return PackedLinear(weight * scale, layer.get_parameter("bias") + weight @ shift, dtype, activation)


def affine(norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """The scale and shift that `norm` applies in evaluation mode, in at least float32."""
    variance = norm.get_buffer("running_var")
    scale = norm.weight * (variance.to(torch.promote_types(variance.dtype, torch.float32)) + norm.eps).rsqrt()
    return scale, norm.bias - norm.get_buffer("running_mean") * scale


def pack_linear(layer: nn.Module, dtype: torch.dtype, activation: str = "none") -> PackedLinear:
    return PackedLinear(layer.get_parameter("weight"), layer.get_parameter("bias"), dtype, activation)


def pack_convolution(layer: nn.Conv2d, dtype: torch.dtype) -> Function:
    weight = layer.weight.detach().to(dtype, memory_format=torch.channels_last)
    arguments: Any = layer.get_parameter("bias").detach().to(dtype), layer.stride, layer.padding, 1, layer.groups
    return lambda x: F.conv2d(x.permute(0, 3, 1, 2), weight, *arguments).permute(0, 2, 3, 1).contiguous()


def pack_layer_norm(norm: nn.LayerNorm, dtype: torch.dtype) -> Function:
    arguments = norm.normalized_shape, norm.weight.detach().to(dtype), norm.bias.detach().to(dtype), norm.eps
    return lambda x: F.layer_norm(x, *arguments)


class PatchEmbedding(nn.Module):
    def __init__(self, channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.proj = nn.Conv2d(channels, width, stride, stride)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.proj(x).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)

    def pack(self, dtype: torch.dtype) -> Function:
        proj, norm = pack_convolution(self.proj, dtype), pack_layer_norm(self.norm, dtype)
        return lambda x: norm(proj(x))


class ConvolutionBlock(nn.Module):
    def __init__(self, width: int, drop_path: float, config: CXRMateVisionConfig) -> None:
        super().__init__()
        self.pos_embed = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.norm1 = nn.BatchNorm2d(width)
        self.conv1 = nn.Conv2d(width, width, 1)
        self.attn = nn.Conv2d(width, width, 5, padding=2, groups=width)
        self.conv2 = nn.Conv2d(width, width, 1)
        self.norm2 = nn.BatchNorm2d(width)
        self.mlp = Mlp(width, int(width * config.mlp_ratio), use_conv=True)
        self.drop_path = DropPath(drop_path)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.pos_embed(x)
        x = x + self.drop_path(self.conv2(self.attn(self.conv1(self.norm1(x)))))
        return x + self.drop_path(self.mlp(self.norm2(x)))

    def pack(self, dtype: torch.dtype) -> Function:
        pos_embed, attn = pack_convolution(self.pos_embed, dtype), pack_convolution(self.attn, dtype)
        conv1, conv2 = fold(self.norm1, self.conv1, dtype), pack_linear(self.conv2, dtype)
        fc1, fc2 = fold(self.norm2, self.mlp.fc1, dtype, "gelu"), pack_linear(self.mlp.fc2, dtype)

        def run(grid: Tensor) -> Tensor:
            x = pos_embed(grid).add_(grid).flatten(0, 2)
            x = conv2.added_to(x, attn(conv1(x).view(grid.shape)).view(x.shape))
            return fc2.added_to(x, fc1(x)).view(grid.shape)

        return run


class AttentionBlock(nn.Module):
    def __init__(self, width: int, drop_path: float, config: CXRMateVisionConfig) -> None:
        super().__init__()
        if width % config.head_dim:
            raise ValueError(f"the encoder's width {width} is not a multiple of its head size {config.head_dim}")
        self.head_dim = config.head_dim
        self.pos_embed = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.norm1 = nn.LayerNorm(width, config.layer_norm_eps)
        self.attn = nn.ModuleDict({"qkv": nn.Linear(width, 3 * width), "proj": nn.Linear(width, width)})
        self.norm2 = nn.LayerNorm(width, config.layer_norm_eps)
        self.mlp = Mlp(width, int(width * config.mlp_ratio))
        self.drop_path = DropPath(drop_path)

    def forward(self, grid: Tensor) -> Tensor:
        x = (grid + self.pos_embed(grid)).flatten(2).mT  # (images, tokens, width)
        x = x + self.drop_path(self.attn["proj"](attend(self.attn["qkv"](self.norm1(x)), self.head_dim)))
        x = x + self.drop_path(self.mlp(self.norm2(x)))
        return x.unflatten(1, grid.shape[2:]).permute(0, 3, 1, 2)

    def pack(self, dtype: torch.dtype) -> Function:
        pos_embed, head_dim = pack_convolution(self.pos_embed, dtype), self.head_dim
        norm1, norm2 = pack_layer_norm(self.norm1, dtype), pack_layer_norm(self.norm2, dtype)
        qkv, proj = pack_linear(self.attn["qkv"], dtype), pack_linear(self.attn["proj"], dtype)
        fc1, fc2 = pack_linear(self.mlp.fc1, dtype, "gelu"), pack_linear(self.mlp.fc2, dtype)

        def run(grid: Tensor) -> Tensor:
            x = pos_embed(grid).add_(grid).flatten(0, 2)
            mixed = attend_without_gradients(qkv(norm1(x)).unflatten(0, (len(grid), -1)), head_dim)
            x = proj.added_to(x, mixed.flatten(0, 1))
            return fc2.added_to(x, fc1(norm2(x))).view(grid.shape)

        return run


class UniFormer(nn.Module):
    """(images, 3, size, size) -> (images, tokens, width). Its tensors have the original checkpoint's names."""

    def __init__(self, config: CXRMateVisionConfig) -> None:
        super().__init__()
        total = sum(config.depths)
        rates = (config.drop_path_rate * index / max(total - 1, 1) for index in range(total))
        channels = 3
        stages = zip(config.depths, config.widths, config.patch_strides, strict=True)
        for stage, (depth, width, stride) in enumerate(stages, 1):
            block = ConvolutionBlock if stage <= CONVOLUTIONAL_STAGES else AttentionBlock
            self.add_module(f"patch_embed{stage}", PatchEmbedding(channels, width, stride))
            self.add_module(f"blocks{stage}", nn.Sequential(*(block(width, r, config) for r in islice(rates, depth))))
            channels = width
        self.norm = nn.BatchNorm2d(channels)
        self.num_features = channels
        self.gradient_checkpointing = False

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        recomputing = self.gradient_checkpointing and self.training and torch.is_grad_enabled()
        for layer in self._layers():
            x = _recomputed(layer, x) if recomputing else layer(x)
        return self.norm(x).flatten(2).mT

    def _layers(self) -> list[Any]:
        """The patch embeddings and blocks, in order."""
        parts = [part for name, part in self.named_children() if name != "norm"]
        return [layer for part in parts for layer in (part if isinstance(part, nn.Sequential) else [part])]

    def pack(self, dtype: torch.dtype) -> PackedBackbone:
        scale, shift = affine(self.norm)
        return PackedBackbone(
            [
                lambda pixels: pixels.to(dtype).permute(0, 2, 3, 1).contiguous(),
                *(layer.pack(dtype) for layer in self._layers()),
                lambda grid: torch.addcmul(shift, grid.flatten(1, 2), scale),
            ]
        )


def _recomputed(layer: nn.Module, x: Tensor) -> Tensor:
    """Gradient checkpointing, in which the second pass leaves the running statistics alone."""

    @contextmanager
    def second_pass() -> Iterator[None]:
        momenta = {norm: norm.momentum for norm in layer.modules() if isinstance(norm, nn.BatchNorm2d)}
        try:
            for norm in momenta:
                norm.momentum = 0.0
            yield
        finally:
            for norm, momentum in momenta.items():
                norm.momentum = momentum

    return checkpoint(layer, x, use_reentrant=False, context_fn=lambda: (nullcontext(), second_pass()))


# What `pack` computes as `forward` does.
PACKABLE = {UniFormer, PatchEmbedding, ConvolutionBlock, AttentionBlock, Mlp, DropPath, nn.Sequential, nn.ModuleDict}
PACKABLE |= {nn.Linear, nn.Conv2d, nn.LayerNorm, nn.BatchNorm2d, nn.GELU, nn.Dropout, nn.Identity}
