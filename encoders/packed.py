"""Running a packed backbone: layer by layer, or on a GPU as one CUDA graph, whose layers may be compiled."""

import threading
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

import torch
from torch import Tensor

from cxrmate.decoding.graphs import capture

Function = Callable[[Tensor], Tensor]


class Replay(Enum):
    OFF = auto()
    GRAPHS = auto()
    COMPILED = auto()  # only whole chunks, since each size takes as long again to compile


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    pixels: Tensor  # where it reads
    features: Tensor  # where it writes


class PackedBackbone:
    def __init__(self, layers: Sequence[Function]) -> None:
        self.layers, self.lock = layers, threading.Lock()
        self.graphs: dict[tuple[torch.Size, bool], _Graph] = {}

    def __call__(self, pixels: Tensor, chunk: int, replay: Replay) -> Tensor:
        """`chunk` images at a time."""
        if replay is Replay.OFF or not pixels.is_cuda:
            return torch.cat([run_layers(self.layers, images) for images in pixels.split(chunk)])
        with self.lock, torch.cuda.device(pixels.device):
            return torch.cat([self._replayed(images, chunk, replay) for images in pixels.split(chunk)])

    def compiled_layers(self) -> list[Function]:
        """A stage's blocks share their code and shapes, so one compilation serves them all."""
        return [torch.compile(layer, dynamic=False) for layer in self.layers]

    def _replayed(self, images: Tensor, chunk: int, replay: Replay) -> Tensor:
        """Each power of two has a graph. Its spare rows hold earlier images, which change no other's result."""
        rows = min(chunk, 1 << (len(images) - 1).bit_length())
        shape, compiles = torch.Size([rows, *images.shape[1:]]), replay is Replay.COMPILED and rows == chunk
        if (shape, compiles) not in self.graphs:
            layers = self.compiled_layers() if compiles else self.layers
            with torch.inference_mode(False), torch.no_grad():  # so that a later call in any mode can write to them
                pixels = torch.zeros(shape, dtype=images.dtype, device=images.device)
                others = (other.graph for other in self.graphs.values())
                graph, features = capture(lambda: run_layers(layers, pixels), next(others, None))
            self.graphs[shape, compiles] = _Graph(graph, pixels, features)
        graph, pixels, features = self.graphs[shape, compiles]
        pixels[: len(images)] = images
        graph.replay()
        return features[: len(images)].clone()  # the graphs share their memory


def run_layers(layers: Sequence[Function], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x
