"""Fast matrix products: how weights are packed for inference, and when they are packed again."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Packed = TypeVar("Packed")
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"none": lambda x: x, "gelu": F.gelu, "swish": F.silu}
PLAIN_MODULES = ("torch.nn.", "timm.", "transformers.", "transformers_modules.", "cxrmate.")

# Kept beside the modules, not in them, so that packed weights are never saved, copied or pickled.
_packed: WeakKeyDictionary[nn.Module, tuple[Any, Any]] = WeakKeyDictionary()
_packing = threading.Lock()


def uses_onednn(device: torch.device, dtype: torch.dtype) -> bool:
    if device.type != "cpu" or not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def onednn_product(x: Tensor, weight: Tensor, bias: Tensor | None = None, activation: str = "none") -> Tensor:
    """`activation(x @ weight.T + bias)`, without gradients."""
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, [], "none" if activation == "gelu" else "")


class Linear(nn.Linear):
    """On a CPU, a large float32 product runs as a convolution, which reaches oneDNN and is about twice as fast."""

    def forward(self, x: Tensor) -> Tensor:
        large = x.numel() >= 128 * self.in_features and not torch.is_autocast_enabled("cpu")
        if not (large and x.dtype == torch.float32 and uses_onednn(x.device, x.dtype)):
            return super().forward(x)
        grid = x.reshape(1, -1, 1, self.in_features).permute(0, 3, 1, 2)
        weight = self.weight.view(self.out_features, 1, 1, -1).permute(0, 3, 1, 2)
        return F.conv2d(grid, weight, self.bias).permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class PackedLinear:
    """`activation(x @ weight.T + bias)`; on a CPU, one oneDNN call on weights in its blocked layout."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, activation: str = "none") -> None:
        self.weight = weight.detach().flatten(1).to(dtype).contiguous()
        self.bias = None if bias is None else bias.detach().to(dtype)
        self.activation = activation
        if uses_onednn(weight.device, dtype):
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, None)

    def __call__(self, x: Tensor) -> Tensor:
        if self.weight.is_mkldnn:
            return onednn_product(x, self.weight, self.bias, self.activation)
        return ACTIVATIONS[self.activation](F.linear(x, self.weight, self.bias))

    def added_to(self, residual: Tensor, x: Tensor) -> Tensor:
        """`residual + self(x)` for matrices. It may overwrite `residual`."""
        if self.weight.is_mkldnn:
            return torch.ops.mkldnn._linear_pointwise.binary(x, residual, self.weight, self.bias, "add")
        return residual.addmm_(x, self.weight.T) if self.bias is None else residual.add_(self(x))

    def times(self, factor: Tensor, x: Tensor) -> Tensor:
        """`factor * self(x)` for matrices."""
        if self.weight.is_mkldnn:
            return torch.ops.mkldnn._linear_pointwise.binary(x, factor, self.weight, self.bias, "mul")
        return self(x).mul_(factor)


def packed(owner: nn.Module, pack: Callable[[torch.dtype], Packed], *others: nn.Module) -> Packed | None:
    """`pack(dtype)`, made once for the present weights of `owner` and `others`. The dtype is autocast's, if it is on.

    None if the weights do not tell all that the modules do: an adapter, a quantised layer, a hook, several devices.
    """
    modules = [module for root in (owner, *others) for module in root.modules()]
    tensors = [t for m in modules for t in (*m._parameters.values(), *m._buffers.values()) if t is not None]
    device, dtype = tensors[0].device, tensors[0].dtype
    if not all(map(_is_plain, modules)) or any(t.device != device for t in tensors):
        return None
    if torch.is_autocast_enabled(device.type):
        dtype = torch.get_autocast_dtype(device.type)
    with torch.no_grad(), torch.autocast(device.type, enabled=False):
        stamp = dtype, uses_onednn(device, dtype), _fingerprint(tensors)
        with _packing:
            if owner not in _packed or _packed[owner][0] != stamp:
                _packed.pop(owner, None)  # frees the old weights first
                _packed[owner] = stamp, pack(dtype)
            return _packed[owner][1]


def _is_plain(module: nn.Module) -> bool:
    if not type(module).__module__.startswith(PLAIN_MODULES) or "forward" in vars(module):
        return False
    hooks = (*module._forward_hooks.values(), *module._forward_pre_hooks.values())
    return all(getattr(hook, "__module__", "").startswith("transformers.") for hook in hooks)  # these only record


def _fingerprint(tensors: list[Tensor]) -> tuple[list[Any], bytes]:
    """Changes with the weights. Writes through `.data` and fused optimisers leave the version counter alone, so the
    values are read too, which costs as much as decoding one token."""
    places = [(t.data_ptr(), 0 if t.is_inference() else t._version) for t in tensors]
    floats = [t for t in tensors if t.is_floating_point()]
    if tensors[0].is_cpu:
        sums = [_as_integers(t.reshape(-1)).sum() for t in floats]
    else:
        sums = list(torch._foreach_norm(floats, 1, dtype=torch.promote_types(floats[0].dtype, torch.float32)))
    return places, torch.stack(sums).cpu().numpy().tobytes()


def _as_integers(flat: Tensor) -> Tensor:
    aligned = flat.nbytes % 8 == 0 and int(flat.storage_offset()) * flat.itemsize % 8 == 0
    return flat.view(torch.int64 if aligned else torch.uint8)
