"""The queue in front of the model, in which requests that arrive together come to share a batch."""

import asyncio
import logging
import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from starlette.exceptions import HTTPException

from cxrmate.inference.batching import make_batches
from cxrmate.inference.reading import Loaded
from cxrmate.inference.reporter import Reporter
from cxrmate.inference.settings import Record

LINGER = 0.1  # the most seconds that a batch waits for requests that are still being uploaded or read


@dataclass(eq=False)
class _Waiting:
    reporter: Reporter
    study: Loaded
    record: asyncio.Future[Record]


class Batcher:
    """Lives on the event loop. The model runs in one other thread."""

    def __init__(self, batch_size: int, queue_size: int) -> None:
        self.batch_size, self.queue_size = batch_size, queue_size
        self.admitted = 0
        self._waiting: list[_Waiting] = []
        self._changed = asyncio.Event()
        self._thread = ThreadPoolExecutor(1)
        self._task: asyncio.Task[None] | None = None

    @contextmanager
    def place(self) -> Iterator[None]:
        """Held from a request's first byte to its answer."""
        if self.admitted >= self.queue_size:
            raise HTTPException(
                503, f"the queue of {self.queue_size} requests is full; try again", {"Retry-After": "1"}
            )
        self.admitted += 1
        try:
            yield
        finally:
            self.admitted -= 1
            self._changed.set()

    async def record(self, reporter: Reporter, study: Loaded) -> Record:
        waiting = _Waiting(reporter, study, asyncio.get_running_loop().create_future())
        self._waiting.append(waiting)
        self._changed.set()
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._work())
        return await waiting.record

    async def _work(self) -> None:
        while self._waiting:
            with suppress(TimeoutError):
                async with asyncio.timeout(LINGER):
                    while len(self._waiting) < min(self.admitted, self.batch_size):
                        self._changed.clear()
                        await self._changed.wait()
            alike = [waiting for waiting in self._waiting if waiting.reporter is self._waiting[0].reporter]
            places = next(make_batches([waiting.study.study for waiting in alike], range(len(alike)), self.batch_size))
            batch = [alike[place] for place in places]
            self._waiting = [waiting for waiting in self._waiting if waiting not in batch]
            await self._answer(batch)

    async def _answer(self, batch: list[_Waiting]) -> None:
        """After a failure that the reporter did not foresee, each study is tried alone."""
        studies = [waiting.study for waiting in batch]
        try:
            records = await asyncio.wrap_future(self._thread.submit(batch[0].reporter.records, studies))
        except Exception as error:
            if len(batch) > 1:
                for waiting in batch:
                    await self._answer([waiting])
                return
            records = [{"error": log_failure(error)}]
        for waiting, record in zip(batch, records, strict=True):
            if not waiting.record.cancelled():
                waiting.record.set_result(record)


def log_failure(error: Exception) -> str:
    """Logs the kind and the place, but not the message, which may quote a file's name. Gives the client's error."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    logging.getLogger(__name__).error("%s at %s:%s", type(error).__name__, Path(frame.filename).name, frame.lineno)
    return f"the server failed ({type(error).__name__})"
