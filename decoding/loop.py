"""From prompts to finished reports: fill the caches, step, drop finished studies, make room."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from cxrmate.decoding.search import Search
from cxrmate.decoding.segments import mixed_mask, positions_of, sources_of
from cxrmate.decoding.state import State

Stepper = Callable[[State, int], None]  # takes that many steps
ROOM = 64  # steps between two resizings of the caches
SLOT_MULTIPLE = 64  # few cache sizes mean few CUDA graphs
GPU_STRIDE = 8  # steps between two waits on the device
CPU_PREFILL_TOKENS, GPU_PREFILL_TOKENS = 1024, 8192  # at a time


def search_reports(
    model: Any,
    search: Search,
    input_ids: Tensor,
    real: Tensor,
    image_embeds: Tensor,
    findings_only: Tensor,
    draws: Tensor | None,
    prompt_cache: Any,
    replay: Stepper | None,
) -> Tensor:
    """The new tokens, (studies, width, max_new_tokens), padded on the right. `model` is a CXRMateModel."""
    state, used = _prefill(model, search, input_ids, real, image_embeds, findings_only, prompt_cache)
    if draws is not None:
        state.draws = draws.to(input_ids.device, torch.float32, copy=True)
    reports, limit = torch.empty_like(state.reports), search.settings.max_new_tokens
    studies = list(range(len(reports)))  # the study in each row of the state; rows past these are idle
    stride = 1 if input_ids.is_cpu else GPU_STRIDE
    for written in range(0, limit, stride):
        if written and written % ROOM == 0:
            used = _make_room(state, min(ROOM, limit - written) * search.width)
        steps = min(stride, limit - written)
        if replay:
            replay(state, steps)
        else:
            for step in range(1, steps + 1):
                search.step(state, used + step * search.width)
        used += steps * search.width
        done = state.done[: len(studies)].tolist()
        if written + steps == limit or all(done):
            reports[studies] = state.reports[: len(studies)]
            break
        if any(done):
            _retire(state, studies, done, reports)
            rows = 1 << (len(studies) - 1).bit_length() if replay else len(studies)  # each size needs its own graph
            state.keep_rows(rows)
    return reports


def _prefill(
    model: Any, search: Search, input_ids: Tensor, real: Tensor, image_embeds: Tensor, findings_only: Tensor, given: Any
) -> tuple[State, int]:
    """Caches each prompt but its last token, which is the first step's input. No padding is computed."""
    sources = sources_of(input_ids, model.config)
    embeds, positions = model.embed(input_ids, image_embeds), positions_of(sources, real, model.config)
    lengths = real.sum(1) - 1
    groups = defaultdict(list)
    for row, length in enumerate(lengths.tolist()):
        groups[length].append(row)
    used = max(groups)
    slots = _rounded(used + min(ROOM, search.settings.max_new_tokens) * search.width)
    phases = search.grammar.phases(input_ids, findings_only)
    state = search.start(embeds[:, -1], positions[:, -1], phases, lengths, slots)
    for length, group in groups.items():
        at_once = max(1, (CPU_PREFILL_TOKENS if embeds.is_cpu else GPU_PREFILL_TOKENS) // length)
        for rows in torch.tensor(group, device=embeds.device).split(at_once):
            if given is not None:
                for cache, layer in zip(state.caches, given.layers, strict=True):
                    both = torch.stack([layer.keys[rows, :, -length:], layer.values[rows, :, -length:]], 1)
                    cache[rows, :, :, :length] = both.to(cache.dtype)
                continue
            part = rows, slice(-length - 1, -1)
            mask = mixed_mask(sources[part], real[part], search.decoder.dtype)
            search.decoder.prefill(embeds[part], positions[part], mask, state.caches, rows)
    return state, used


def _rounded(slots: int) -> int:
    return math.ceil(slots / SLOT_MULTIPLE) * SLOT_MULTIPLE


def _make_room(state: State, wanted: int) -> int:
    """Keeps the slots that some sequence still sees, which drops dead beams, and adds free ones. Gives those in use."""
    live = (state.mask == 0).any(1)
    used = int(live.sum(1).max())
    kept = live.byte().argsort(dim=1, descending=True, stable=True)[:, :used]
    spare = _rounded(used + wanted) - used
    state.mask = F.pad(state.mask.take_along_dim(kept[:, None], 2), (0, spare), value=-torch.inf)
    state.free_slot = torch.full_like(state.free_slot, used)
    for layer, cache in enumerate(state.caches):
        index = kept[:, None, None, :, None].expand(*cache.shape[:3], -1, cache.shape[4])
        state.caches[layer] = cache.new_zeros(*cache.shape[:3], used + spare, cache.shape[4])
        torch.gather(cache, 3, index, out=state.caches[layer][:, :, :, :used])
    return used


def _retire(state: State, studies: list[int], done: list[bool], reports: Tensor) -> None:
    """Takes the finished studies' reports, and moves the last running studies into their rows."""
    for row in reversed([row for row, finished in enumerate(done) if finished]):
        reports[studies[row]] = state.reports[row]
        last = studies.pop()
        if row < len(studies):
            studies[row] = last
            state.copy_row(len(studies), row)
