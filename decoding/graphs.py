"""CUDA graphs: capturing one, and those of the search step, kept from one call of `generate` to the next."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor

from cxrmate.decoding.search import Search
from cxrmate.decoding.state import State

MAX_GRAPHS = 64
Result = TypeVar("Result")
_capturing = threading.Lock()  # torch allows one capture at a time


class StepGraphs:
    """A graph for each search and shape of state. All read the same buffers, so hold `lock` through a whole search."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.buffers: dict[str, Tensor] = {}
        self.graphs: OrderedDict[Any, torch.cuda.CUDAGraph] = OrderedDict()

    def run(self, search: Search, state: State, steps: int) -> None:
        state.replace_each(self._moved_in)
        key = search, state.mask.shape
        with torch.cuda.device(state.mask.device):
            if key not in self.graphs:
                self.graphs[key], _ = capture(lambda: search.step(state), next(iter(self.graphs.values()), None))
                steps -= 1
                if len(self.graphs) > MAX_GRAPHS:
                    self.graphs.popitem(last=False)
            self.graphs.move_to_end(key)
            for _ in range(steps):
                self.graphs[key].replay()

    def _moved_in(self, name: str, tensor: Tensor) -> Tensor:
        """The tensor at the start of its buffer, where the graphs read it."""
        buffer = self.buffers.get(name)
        if buffer is None or len(buffer) < tensor.numel():
            if buffer is not None:
                self.graphs.clear()
            tensor = tensor.contiguous()
            self.buffers[name] = tensor.view(-1)
        elif tensor.data_ptr() != buffer.data_ptr():
            tensor = buffer[: tensor.numel()].view(tensor.shape).copy_(tensor)
        return tensor


def capture(
    function: Callable[[], Result], sharing: torch.cuda.CUDAGraph | None
) -> tuple[torch.cuda.CUDAGraph, Result]:
    """Runs `function` once, and records it again as a graph. Gives that, and the tensors that each replay will fill.

    The real run lets the libraries set themselves up, which they cannot do while being captured. The graph works in the
    memory of `sharing`, so the two must never run at once.
    """
    graph, stream = torch.cuda.CUDAGraph(), _side_stream(torch.cuda.current_stream())
    stream.wait_stream(torch.cuda.current_stream())
    with _capturing, torch.cuda.stream(stream):
        function()
        graph.capture_begin(None if sharing is None else sharing.pool(), capture_error_mode="thread_local")
        try:
            result = function()
        finally:
            graph.capture_end()
    torch.cuda.current_stream().wait_stream(stream)
    return graph, result


@cache
def _side_stream(callers: torch.cuda.Stream) -> torch.cuda.Stream:
    """cuBLAS keeps a workspace for each stream, so graphs that may run at once are captured on different ones."""
    return torch.cuda.Stream(callers.device)
