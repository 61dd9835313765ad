"""The Llama decoder for inference, over one cache a study.

A study's beams or samples are the queries of one attention call. Each step appends their keys to the study's cache,
and a mask says which slots belong to whose history. So the prompt is stored once, and beams reorder only the mask.
"""

import sys
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.activations import ACT2FN

from cxrmate.decoding.kernels import PackedLinear

LLAMA_SHAPED = ("llama", "mistral", "qwen2")
FIXED_ROPE_TYPES = ("default", "linear", "llama3", "yarn")  # the others change with the sequence's length


def fuse(norm: Any, layers: Sequence[Any], dtype: torch.dtype, activation: str = "none") -> PackedLinear:
    """Layers side by side as one product, with the gain of the RMSNorm before them folded in."""
    weight = torch.cat([layer.weight for layer in layers]).mul_(norm.weight)
    bias = None if layers[0].bias is None else torch.cat([layer.bias for layer in layers])
    return PackedLinear(weight, bias, dtype, activation)


class Layer:
    def __init__(self, layer: Any, dtype: torch.dtype) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self.qkv = fuse(layer.input_layernorm, [attention.q_proj, attention.k_proj, attention.v_proj], dtype)
        self.out = PackedLinear(attention.o_proj.weight, attention.o_proj.bias, dtype)
        self.gate = fuse(layer.post_attention_layernorm, [mlp.gate_proj], dtype, "swish")
        self.up = fuse(layer.post_attention_layernorm, [mlp.up_proj], dtype)
        self.down = PackedLinear(mlp.down_proj.weight, mlp.down_proj.bias, dtype)


class SharedPromptDecoder:
    """A cache is (studies, 2, key heads, slots, head size) for each layer."""

    @staticmethod
    def supports(config: Any) -> bool:
        """Whether a decoder of this configuration is the plain Llama that is computed here."""
        if config.model_type not in LLAMA_SHAPED:
            return False
        return config.hidden_act == "silu" and config.rope_parameters["rope_type"] in FIXED_ROPE_TYPES

    @staticmethod
    def packable(llama: Any) -> set[type]:
        """The module types of such a decoder as transformers builds it."""
        home = f"transformers.models.{llama.config.model_type}.modeling_{llama.config.model_type}"
        own = {kind for kind in vars(sys.modules[home]).values() if isinstance(kind, type) and kind.__module__ == home}
        return own | {nn.Linear, nn.Embedding, nn.ModuleList, type(ACT2FN["silu"])}

    def __init__(self, llama: Any, lm_head: nn.Linear, sources: nn.Embedding, dtype: torch.dtype) -> None:
        config = llama.config
        self.dtype, self.eps = dtype, config.rms_norm_eps
        self.heads, self.key_heads = config.num_attention_heads, config.num_key_value_heads
        self.head_dim = llama.layers[0].self_attn.head_dim
        self.tokens, self.sources = llama.embed_tokens.weight.detach(), sources.weight.detach()
        self.layers = [Layer(layer, dtype) for layer in llama.layers]
        self.head = fuse(llama.norm, [lm_head], dtype)

        positions = torch.arange(config.max_position_embeddings + 1, device=self.tokens.device)
        both_halves = type(llama.rotary_emb)(config).to(positions.device)(positions.float(), positions[None])
        cos, sin = (table[0, :, : self.head_dim // 2] for table in both_halves)
        rotations = torch.stack([torch.stack([cos, cos], 1), torch.stack([-sin, sin], 1)], 1)
        self.rotations = rotations.to(self.tokens.device, dtype)  # (positions, cos and sin, halves, head size / 2)

    def new_caches(self, studies: int, slots: int) -> list[Tensor]:
        shape = studies, 2, self.key_heads, slots, self.head_dim
        return [torch.zeros(shape, dtype=self.dtype, device=self.tokens.device) for _ in self.layers]

    def embed(self, tokens: Tensor, sources: Tensor) -> Tensor:
        return F.embedding(tokens, self.tokens) + F.embedding(sources, self.sources)

    def prefill(self, embeds: Tensor, positions: Tensor, mask: Tensor, caches: list[Tensor], rows: Tensor) -> None:
        """Writes the keys and values of equally long prompts to the first slots of the caches' `rows`."""
        x, rotation = embeds.to(self.dtype, copy=True).flatten(0, 1), self.rotations[positions].split(1, 2)
        for layer, cache in zip(self.layers, caches, strict=True):
            query, keys_values = self._project(layer, x, rotation, len(embeds))
            cache[:, :, :, : embeds.shape[1]].index_copy_(0, rows, keys_values)
            if layer is not self.layers[-1]:  # nothing reads the last layer's output for the prompt
                key, value = keys_values.unbind(1)
                shares_keys = self.key_heads != self.heads
                mixed = F.scaled_dot_product_attention(query, key, value, mask, enable_gqa=shares_keys)
                x = self._finish(layer, x, mixed)

    def step(self, embeds: Tensor, positions: Tensor, mask: Tensor, caches: list[Tensor], slots: Tensor) -> Tensor:
        """(studies, width, hidden) -> logits. The new keys go to `slots`; the mask's length is how many are read."""
        x, rotation = embeds.to(self.dtype, copy=True).flatten(0, 1), self.rotations[positions[:, None]].split(1, 2)
        groups = self.heads // self.key_heads
        mask = mask.repeat(1, 1, groups, 1) if groups > 1 else mask
        for layer, cache in zip(self.layers, caches, strict=True):
            query, keys_values = self._project(layer, x, rotation, embeds.shape[0])
            cache.index_copy_(3, slots, keys_values)
            grouped = query.reshape(len(query), self.key_heads, -1, self.head_dim)  # so each key is read only once
            key, value = cache.narrow(3, 0, mask.shape[3]).unbind(1)
            mixed = F.scaled_dot_product_attention(grouped, key, value, mask)
            x = self._finish(layer, x, mixed.reshape(query.shape))
        return self.head(self._normalise(x)).unflatten(0, embeds.shape[:2])

    def _normalise(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, x.shape[-1:], eps=self.eps)

    def _project(self, layer: Layer, x: Tensor, rotation: Sequence[Tensor], studies: int) -> tuple[Tensor, Tensor]:
        """Queries (studies, heads, length, head size), and keys and values laid out as in a cache."""
        qkv = layer.qkv(self._normalise(x)).view(studies, x.shape[0] // studies, -1, 2, self.head_dim // 2)
        rotated = qkv.narrow(2, 0, self.heads + self.key_heads)
        torch.addcmul(rotated * rotation[0], rotated.flip(3), rotation[1], out=rotated)
        query, keys_values = qkv.flatten(3).transpose(1, 2).split_with_sizes((self.heads, 2 * self.key_heads), 1)
        return query, keys_values.view(studies, 2, self.key_heads, -1, self.head_dim)

    def _finish(self, layer: Layer, x: Tensor, mixed: Tensor) -> Tensor:
        """The rest of a layer, from its attention's output: (studies, heads, length, head size)."""
        x = layer.out.added_to(x, mixed.transpose(1, 2).reshape(x.shape[0], -1))
        normalised = self._normalise(x)
        return layer.down.added_to(x, layer.up.times(layer.gate(normalised), normalised))
