"""What the X-ray model and `labs` both ask of torch and transformers. Neither is imported until a call needs it."""

import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

DTYPES = ("float32", "bfloat16", "auto")
EXPERIMENTAL_VARIABLE = "CXRMATE_EXPERIMENTAL_GPU"


@contextmanager
def importing_torch() -> Iterator[None]:
    """For a program's first import of torch and transformers, which makes half a million objects that are never freed.

    The garbage collector is told so. Going through them again and again, and at exit, would take a third of the
    start-up, and later stop every thread for a moment. Objects that are made afterwards are collected as usual.
    """
    if "torch" in sys.modules:  # in a caller's own process
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def choose_device(device: "str | torch.device | None") -> "torch.device":
    import torch

    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"cannot use the device {device}: {str(error).splitlines()[0]}") from None


@contextmanager
def quiet() -> Iterator[None]:
    """Without transformers' progress bars and loading reports."""
    from transformers.utils import logging as their_logging

    bars, verbosity = their_logging.is_progress_bar_enabled(), their_logging.get_verbosity()
    their_logging.disable_progress_bar()
    their_logging.set_verbosity_error()
    try:
        yield
    finally:
        their_logging.set_verbosity(verbosity)
        if bars:
            their_logging.enable_progress_bar()


def has_fast_bfloat16(device: "torch.device") -> bool:
    """Whether the hardware computes in bfloat16. Elsewhere it is emulated, and several times slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():  # a CPU's fast kernels are oneDNN's
        return False
    has_arithmetic = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    return has_arithmetic and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def choose_dtype(dtype: "str | torch.dtype", device: "torch.device") -> str:
    """The dtype's name. "auto" is bfloat16 where the device computes in it, and else float32."""
    name = str(dtype).removeprefix("torch.")
    if name == "auto":
        return "bfloat16" if has_fast_bfloat16(device) else "float32"
    if name == "bfloat16" and device.type in ("cpu", "cuda") and not has_fast_bfloat16(device):
        _warn_of_emulation("CPU" if device.type == "cpu" else "GPU")
    return name


@cache  # so that it is said once
def _warn_of_emulation(hardware: str) -> None:
    logging.getLogger("cxrmate").warning(
        "cxrmate: this %s has no bfloat16 arithmetic, so bfloat16 will be several times slower than float32", hardware
    )


def is_experimenting(device: "torch.device") -> bool:
    """Whether to use the GPU code that has yet to be measured on one. docs/speed.md lists it."""
    return device.type == "cuda" and os.environ.get(EXPERIMENTAL_VARIABLE) == "1"
