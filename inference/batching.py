"""Which studies share a batch, and running the batches."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing

from cxrmate.data.study import Study
from cxrmate.imaging.readers import batches_ahead

from .filling import has_lanes, in_lanes
from .grouping import Plan
from .reading import read_batches
from .reporter import Reporter
from .settings import Record

WINDOW = 4  # batches whose studies are sorted by size together; a record waits for at most this many

Batch = list[int]  # places in the list of studies


def make_batches(studies: Sequence[Study[str]], places: Sequence[int], batch_size: int) -> Iterator[Batch]:
    """Neighbouring studies of like size, at most `batch_size` of them and twice as many images.

    A batch's make-up can change the last bits of the arithmetic, so it depends on nothing but the arguments. That is
    why a resumed run, or one shared among processes, writes what a single unbroken run does.
    """
    for start in range(0, len(places), WINDOW * batch_size):
        batches: list[Batch] = [[]]
        for place in sorted(places[start : start + WINDOW * batch_size], key=lambda place: len(studies[place].images)):
            padded_images = (len(batches[-1]) + 1) * max(2, len(studies[place].images))
            if batches[-1] and padded_images > 2 * batch_size:
                batches.append([])
            batches[-1].append(place)
        yield from sorted(batches, key=min)


def remaining_batches(
    studies: Sequence[Study[str]], batch_size: int, is_written: Sequence[bool], failed: Collection[int]
) -> list[Batch]:
    """Each batch that lacks a record, whole; then the studies that failed in an earlier run, to be tried again."""
    unfinished = [
        b for b in make_batches(studies, range(len(studies)), batch_size) if not all(is_written[p] for p in b)
    ]
    again = set(failed).difference(*unfinished)
    return unfinished + list(make_batches(studies, sorted(again), batch_size))


def run_batches(
    reporter: Reporter, plan: Plan, batches: Sequence[Batch], workers: int | None = None
) -> Iterator[dict[int, Record]]:
    """Each batch's records by place."""
    ahead = batches_ahead(reporter.model.device) > 0
    with closing(read_batches(reporter.processor, reporter.settings, plan, batches, workers, ahead)) as loaded:
        side_by_side = has_lanes(reporter) and len(batches) > 1
        written = in_lanes(reporter, loaded) if side_by_side else map(reporter.records, loaded)
        for batch, records in zip(batches, written, strict=True):
            yield dict(zip(batch, records, strict=True))


def in_order(finished: Iterable[dict[int, Record]]) -> Iterator[Record]:
    waiting: dict[int, Record] = {}
    place = 0
    for records in finished:
        waiting |= records
        while place in waiting:
            yield waiting.pop(place)
            place += 1
