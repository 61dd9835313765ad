"""Which kernels compute our products and convolutions. Each choice falls back to plain PyTorch."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"none": lambda x: x, "gelu": F.gelu, "swish": F.silu}
ONEDNN_OPERATIONS = ("_linear_pointwise", "_reorder_linear_weight", "_is_mkldnn_bf16_supported")
LEAST_CONVOLVED_ROWS = 128  # a smaller product gains nothing as a convolution


def uses_onednn(device: torch.device, dtype: torch.dtype) -> bool:
    if device.type != "cpu" or not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):
        return False
    return dtype in _onednn_dtypes(*(getattr(torch.ops.mkldnn, name, None) for name in ONEDNN_OPERATIONS))


@cache
def _onednn_dtypes(product: Any, reorder: Any, has_bfloat16: Any) -> tuple[torch.dtype, ...]:
    """The operations are private to PyTorch, and this code stays on the Hub for years. So they are tried first."""
    one = torch.ones(1, 1, dtype=torch.float32, device="cpu")
    try:
        with torch.autocast("cpu", enabled=False):
            product(one, reorder(one, None), None, "gelu", [], "none")
            product.binary(one, one, reorder(one, None), None, "add")
        return (torch.float32, torch.bfloat16) if has_bfloat16() else (torch.float32,)
    except (AttributeError, RuntimeError, TypeError):
        return ()


def onednn_product(x: Tensor, weight: Tensor, bias: Tensor | None = None, activation: str = "none") -> Tensor:
    """`activation(x @ weight.T + bias)`, without gradients."""
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, [], "none" if activation == "gelu" else "")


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


class _ConvolvedProducts(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is not F.linear or kwargs or not _gains_as_convolution(*args[:2]):
            return function(*args, **(kwargs or {}))
        x, weight, *bias = args
        grid = x.reshape(1, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
        kernel = weight.reshape(len(weight), 1, 1, -1).permute(0, 3, 1, 2)
        return F.conv2d(grid, kernel, *bias).permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


def _gains_as_convolution(x: Tensor, weight: Tensor) -> bool:
    is_plain = type(weight) in (Tensor, nn.Parameter) and weight.ndim == 2 and x.dtype == torch.float32
    return is_plain and x.is_cpu and x.numel() >= LEAST_CONVOLVED_ROWS * x.shape[-1]


def fast_products(model: Any) -> AbstractContextManager[Any]:
    """Within it, large float32 products on a CPU run as convolutions, which reach oneDNN and are twice as fast.

    No module is changed, so adapters and quantisers find the layers that they expect.
    """
    if torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu") or not uses_onednn(model.device, model.dtype):
        return nullcontext()
    # A checkpointed layer is computed again outside this block, and must then run the same kernels.
    recomputes = torch.is_grad_enabled() and any(vars(m).get("gradient_checkpointing") for m in model.modules())
    return nullcontext() if recomputes or model.dtype != torch.float32 else _ConvolvedProducts()


class _ExactConvolutions:
    """CUDA runs float32 convolutions in TF32 by default, which makes a report depend on its batch.

    The setting is the process's, so the last thread to leave puts the caller's back.
    """

    def __init__(self) -> None:
        self.lock, self.users, self.callers = threading.Lock(), 0, "none"

    @torch.compiler.disable
    def __enter__(self) -> None:
        convolutions: Any = torch.backends.cudnn.conv  # type: ignore[attr-defined]
        with self.lock:
            if not self.users:
                self.callers, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
            self.users += 1

    @torch.compiler.disable
    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                torch.backends.cudnn.conv.fp32_precision = self.callers  # type: ignore[attr-defined]


exact_convolutions = _ExactConvolutions()
