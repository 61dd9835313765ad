"""The threads that read images. Decoders and torch free the GIL, so threads can use all the cores."""

import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

READER, STUDY_READER, GATHERER = "cxrmate-reader", "cxrmate-study", "cxrmate-gatherer"
CONTAINER_QUOTA = Path("/sys/fs/cgroup/cpu.max")  # CPU time or "max", then the period that it is for

Item = TypeVar("Item")
Result = TypeVar("Result")


def default_workers() -> int:
    """One for each core that is this process's to use. The processes of one launch share their machine's."""
    if (torch := sys.modules.get("torch")) and torch.utils.data.get_worker_info():  # a data loader's worker has one
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if CONTAINER_QUOTA.is_file() and (limit := CONTAINER_QUOTA.read_text().split())[0] != "max":
        cores = min(cores, math.ceil(int(limit[0]) / int(limit[1])))
    return max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def batches_ahead(device: Any) -> int:
    """How many batches to read while a model on that device works.

    A CPU's cores serve both, and taking turns is faster: all of torch's threads stop whenever one has lost its core.
    """
    return 0 if device.type == "cpu" else 1


def readers(workers: int | None = None) -> ThreadPoolExecutor:
    return _one_core_pool(READER, workers or default_workers())


def study_readers(workers: int | None = None) -> ThreadPoolExecutor:
    """For studies that may be fewer than the cores. These threads share each study's images among the readers."""
    return _one_core_pool(STUDY_READER, workers or default_workers())


def gatherer() -> ThreadPoolExecutor:
    """One thread, which may wait for the others. It puts their images together as batches."""
    return _one_core_pool(GATHERER, 1)


def _one_core_pool(name: str, workers: int) -> ThreadPoolExecutor:
    """The process's pool of that name and size, in whose threads torch uses one core.

    Left alone, torch gives each thread that calls it a team as large as the machine, which spins between calls. So 16
    readers on 16 cores would be 256 threads. It is not imported here, since `evaluate` reads images without it.
    """
    torch, process = sys.modules.get("torch"), os.getpid()  # a forked child has none of the threads
    if name != READER:  # it will use them. Starting them later could catch a model's new thread with torch at one core
        _pool(READER, default_workers(), torch, process)
    return _pool(name, workers, torch, process)


@cache
def _pool(name: str, workers: int, torch: Any, process: int) -> ThreadPoolExecutor:
    pool, all_started = ThreadPoolExecutor(workers, name), threading.Barrier(workers)
    if torch is None:
        return pool

    def use_one_core(_: int) -> None:
        torch.get_num_threads()  # a thread's first call takes the process's setting, which would undo its own
        torch.set_num_threads(1)
        all_started.wait()

    with ThreadPoolExecutor(1) as newcomer:  # a new thread starts with the last value that any thread has set
        usual = newcomer.submit(torch.get_num_threads).result()
        try:
            list(pool.map(use_one_core, range(workers)))
        except BaseException:
            all_started.abort()
            raise
        finally:
            newcomer.submit(torch.set_num_threads, usual)
    return pool


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], pool: ThreadPoolExecutor, ahead: int, waits: bool = False
) -> Generator[Result, None, None]:
    """Like `map`, and never more than `ahead` items in front of the consumer.

    Closing it cancels the calls that have not begun, and with `waits` lets the others end first.
    """
    pending, items = deque[Future[Result]](), iter(items)
    try:
        while True:
            pending.extend(pool.submit(function, item) for item in islice(items, ahead + 1 - len(pending)))
            if not pending:
                return
            yield pending[0].result()
            pending.popleft()
    finally:
        begun = [future for future in pending if not future.cancel()]
        if waits:
            wait(begun)


def read_all(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`list(map(function, items))`, by the readers. A reader does it all itself, since it must not wait for others.

    An object that comes twice is read once, as an open file has to be.
    """
    items = list(items)
    distinct = {id(item): item for item in items}
    if len(distinct) < 2 or threading.current_thread().name.startswith(READER) or default_workers() == 1:
        results = [function(item) for item in distinct.values()]
    else:
        results = list(map_ahead(function, distinct.values(), readers(), len(distinct), waits=True))
    by_id = dict(zip(distinct, results, strict=True))
    return [by_id[id(item)] for item in items]
