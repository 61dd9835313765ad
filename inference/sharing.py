"""Sharing batches among the processes of `accelerate launch` or `torchrun`.

Every process reads its own images and runs its own model. Only the first writes, so there is one output file, and a
run can be resumed by any number of processes.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as distributed

from .batching import Batch
from .settings import Record

# Each launcher's names for a process's rank, the number of processes, and its rank on its machine.
VARIABLES = (
    ("RANK", "WORLD_SIZE", "LOCAL_RANK"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"),
)
PATIENCE = timedelta(hours=6)  # for the slowest process to list its files or load its model


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    local_rank: int = 0

    def device(self, asked: str | None) -> str | None:
        """A GPU of its own for each process."""
        if self.size > 1 and asked in (None, "cuda") and torch.cuda.is_available():
            torch.cuda.set_device(self.local_rank % torch.cuda.device_count())
            return f"cuda:{torch.cuda.current_device()}"
        return asked

    def collect(self, value: Any) -> list[Any]:
        """Every process's value, by rank."""
        values = [value] * self.size
        if self.size > 1:
            try:
                distributed.all_gather_object(values, value)
            except RuntimeError:
                raise OSError("another process of this run has stopped") from None
        return values

    def share(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        return batches[self.rank :: self.size]

    def merge(self, mine: Iterator[dict[int, Record]], batches: Sequence[Batch]) -> Iterator[dict[int, Record]]:
        """The records of all `batches`, given those of this process's share."""
        for _ in range(0, len(batches), self.size):
            yield from self.collect(next(mine, {}))


@contextmanager
def join_team() -> Iterator[Team]:
    """The processes that a launcher started, or this one alone."""
    found = [names for names in VARIABLES if names[0] in os.environ and int(os.environ.get(names[1], 1)) > 1]
    if not found:
        yield Team()
        return
    team = Team(*(int(os.environ.get(name, 0)) for name in found[0]))
    distributed.init_process_group("gloo", rank=team.rank, world_size=team.size, timeout=PATIENCE)
    try:
        yield team
    finally:
        distributed.destroy_process_group()
