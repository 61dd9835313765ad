"""When a module's weights can be packed for inference, and when they must be packed again."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from cxrmate.decoding.kernels import uses_onednn

Packed = TypeVar("Packed")
LANES = 1021  # a prime, so that no usual stride moves a weight to a place in its own lane
CPU_JOINED_BYTES, GPU_JOINED_BYTES = 2**18, 2**28  # smaller tensors are summed together, to save calls

# Kept beside the modules, not in them, so that packed weights are never saved, copied or pickled.
_packed: WeakKeyDictionary[nn.Module, tuple[Any, Any]] = WeakKeyDictionary()
_packing = threading.Lock()


def packed(roots: Sequence[nn.Module], types: Collection[type], pack: Callable[[torch.dtype], Packed]) -> Packed | None:
    """`pack(dtype)`, made once for the present weights of `roots`. The dtype is autocast's, if it is on.

    None if the weights do not tell all that the modules do: a module that is not exactly one of `types`, as with an
    adapter or a quantised layer; a hook; several devices.
    """
    modules = [module for root in roots for module in root.modules()]
    if not all(type(module) in types and _is_unhooked(module) for module in modules):
        return None
    held = (t for m in modules for t in (*m._parameters.values(), *m._buffers.values()) if t is not None)
    tensors = list(dict.fromkeys(held))
    device, dtype = tensors[0].device, tensors[0].dtype
    if any(t.device != device or type(t) not in (Tensor, nn.Parameter) for t in tensors):
        return None
    if torch.is_autocast_enabled(device.type):
        dtype = torch.get_autocast_dtype(device.type)
    owner = roots[0]
    with torch.no_grad(), torch.autocast(device.type, enabled=False):
        stamp = dtype, uses_onednn(device, dtype), _fingerprint(tensors)
        with _packing:
            if owner not in _packed or _packed[owner][0] != stamp:
                _packed.pop(owner, None)  # frees the old weights first
                _packed[owner] = stamp, pack(dtype)
            return _packed[owner][1]


def _is_unhooked(module: nn.Module) -> bool:
    hooks = (*module._forward_hooks.values(), *module._forward_pre_hooks.values())
    only_record = all(getattr(hook, "__module__", "").startswith("transformers.utils.") for hook in hooks)
    return only_record and "forward" not in vars(module)


def _fingerprint(tensors: list[Tensor]) -> tuple[list[Any], list[int]]:
    """Changes with the weights. Writes through `.data` and fused optimisers leave the version counter alone, so the
    values are read too, which costs as much as decoding one token."""
    places = [(t.data_ptr(), 0 if t.is_inference() else t._version) for t in tensors]
    return places, torch.stack([_checksum(flat) for flat in _joined(tensors)]).tolist()


def _joined(tensors: list[Tensor]) -> Iterator[Tensor]:
    """The floating-point tensors' bytes."""
    limit, group, size = CPU_JOINED_BYTES if tensors[0].is_cpu else GPU_JOINED_BYTES, [], 0
    for flat in (t.reshape(-1).view(torch.uint8) for t in tensors if t.is_floating_point()):
        if len(flat) >= limit and flat.storage_offset() % 8 == 0:
            yield flat
            continue
        group.append(flat)
        size += len(flat)
        if size >= limit:
            yield torch.cat(group)
            group, size = [], 0
    if group:
        yield torch.cat(group)


def _checksum(flat: Tensor) -> Tensor:
    """Sums the bytes as integers in lanes, and gives each lane its own factor, so that their order counts too."""
    whole = len(flat) - len(flat) % (8 * LANES)
    lanes = flat[:whole].view(torch.int64).view(-1, LANES).sum(0)
    values = torch.cat([lanes, flat[whole:]])
    return (values * _factors(flat.device)[: len(values)]).sum()


@cache
def _factors(device: torch.device) -> Tensor:
    random = torch.randint(2**62, (9 * LANES,), generator=torch.Generator().manual_seed(0), device="cpu")
    return (2 * random + 1).to(device)
