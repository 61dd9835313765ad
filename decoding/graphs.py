"""CUDA graphs of the search step, kept from one call of `generate` to the next."""

import threading
from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor

from cxrmate.decoding.search import Search
from cxrmate.decoding.state import State

MAX_GRAPHS = 64


class StepGraphs:
    """A graph for each search and shape of state. All read the same buffers, so hold `lock` through a whole search."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.buffers: dict[str, Tensor] = {}
        self.graphs: OrderedDict[Any, torch.cuda.CUDAGraph] = OrderedDict()
        self.stream: torch.cuda.Stream | None = None

    def run(self, search: Search, state: State, steps: int) -> None:
        state.replace_each(self._moved_in)
        key = search, state.mask.shape
        with torch.cuda.device(state.mask.device):
            if key not in self.graphs:
                self.graphs[key] = self._step_and_capture(search, state)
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

    def _step_and_capture(self, search: Search, state: State) -> torch.cuda.CUDAGraph:
        """The real step lets the libraries set themselves up, which they cannot do while being captured."""
        graph, pool = torch.cuda.CUDAGraph(), next((other.pool() for other in self.graphs.values()), None)
        self.stream = self.stream or torch.cuda.Stream()
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            search.step(state)
            graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                search.step(state)
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(self.stream)
        return graph
