"""Keeping the device full: the size of a batch, batches side by side, and when to compile the encoder.

Beyond a fixed batch size, all of it is used only with CXRMATE_EXPERIMENTAL_GPU=1. No choice depends on the moment, such
as on free memory or on how much of a job is left, so a resumed run still writes what an unbroken one does.
"""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import torch

from cxrmate.configuration_cxrmate import CXRMateConfig
from cxrmate.data.study import Study
from cxrmate.encoders.packed import Replay
from cxrmate.files.libraries import is_experimenting
from cxrmate.imaging.readers import map_ahead
from cxrmate.modeling_cxrmate import body_of

from .reading import Loaded
from .reporter import Reporter
from .settings import Record

CPU_BATCH_SIZE, GPU_BATCH_SIZE = 16, 32
LARGEST_BATCH = 128  # on an H100, twice as many gain less than a tenth
CACHES_SHARE = 0.5  # of a GPU's memory; the rest is for weights and activations
SLOTS = 2048  # of a study's cache: its prompt, a report of the greatest length, and its beams
CACHE_COPIES = 2  # while a cache grows
LANES = 2
LEAST_COMPILED_IMAGES = 100_000  # on an H100, compiling takes 20 s and saves 0.2 ms an image


def default_batch_size(device: torch.device, config: Mapping[str, Any], dtype: str | torch.dtype) -> int:
    """`config` is the content of the model's config.json."""
    if not is_experimenting(device):
        return CPU_BATCH_SIZE if device.type == "cpu" else GPU_BATCH_SIZE
    return batch_size_in(torch.cuda.get_device_properties(device).total_memory, CXRMateConfig(**config), dtype)


def batch_size_in(memory: int, config: CXRMateConfig, dtype: str | torch.dtype) -> int:
    """The largest power of two whose caches fit in every lane. It is a power since each size has its own graphs."""
    text, itemsize = config.text_config, (getattr(torch, dtype) if isinstance(dtype, str) else dtype).itemsize
    head_size = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    key_heads = getattr(text, "num_key_value_heads", None) or text.num_attention_heads
    slot = text.num_hidden_layers * 2 * key_heads * head_size * itemsize  # a key and a value
    fitting = int(CACHES_SHARE * memory) // (LANES * CACHE_COPIES * SLOTS * slot)
    return min(LARGEST_BATCH, 1 << max(0, fitting.bit_length() - 1))


def compile_for(model: Any, studies: Sequence[Study[str]], processes: int = 1) -> None:
    """Has the encoder compiled, if the job is long enough to repay it."""
    if is_experimenting(model.device):
        is_long = sum(len(study.images) for study in studies) >= processes * LEAST_COMPILED_IMAGES
        body_of(model).encoder.replay = Replay.COMPILED if is_long else Replay.GRAPHS


def has_lanes(reporter: Reporter) -> bool:
    return is_experimenting(reporter.model.device) and reporter.metric is None  # a metric serves one thread


def in_lanes(reporter: Reporter, batches: Iterable[Sequence[Loaded]]) -> Iterator[list[Record]]:
    """`map(reporter.records, batches)`, with LANES batches at once, each on a CUDA stream of its own.

    So one is copied and encoded while another is decoded, and a batch's last long report leaves the GPU to the next.
    """
    device, idle = reporter.model.device, SimpleQueue[tuple[Reporter, Any]]()
    for lane in (reporter, *(_twin(reporter) for _ in range(LANES - 1))):
        idle.put((lane, torch.cuda.Stream(device) if device.type == "cuda" else None))
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()  # the lanes' streams do not wait for work on the weights

    def records(batch: Sequence[Loaded]) -> list[Record]:
        lane, stream = idle.get()
        try:
            with torch.cuda.stream(stream):
                return lane.records(batch)
        finally:
            idle.put((lane, stream))

    with ThreadPoolExecutor(LANES) as pool:
        yield from map_ahead(records, batches, pool, ahead=2 * LANES)


def _twin(reporter: Reporter) -> Reporter:
    """Its model has the same weights in other modules, and so its own packed copy, graphs and buffers."""
    twin, model = copy.copy(reporter), reporter.model
    twin.model = copy.deepcopy(model, {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers())})
    return twin
