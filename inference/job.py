"""A whole run of `cxrmate generate`: resuming, sharing, progress and writing."""

import hashlib
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

from cxrmate.data.study import Study
from cxrmate.files.libraries import choose_device, choose_dtype
from cxrmate.files.locking import hold_path
from cxrmate.hub.loading import load, model_identity, model_settings

from .batching import Batch, in_order, make_batches, remaining_batches, run_batches
from .context import Context, with_context
from .filling import compile_for, default_batch_size
from .grouping import Plan
from .output import OutputFile
from .reporter import Reporter
from .settings import Record, Settings
from .sharing import Team, join_team
from .spreadsheet import SEPARATORS, SpreadsheetFile


@dataclass(frozen=True)
class Options:
    model: str
    settings: Settings
    device: str | None = None
    dtype: str = "float32"
    batch_size: int | None = None
    workers: int | None = None
    context: Context | None = None


@dataclass(frozen=True)
class Outcome:
    failed: int
    kept: int = 0  # reports that an earlier run had written


def run_job(plan: Plan, options: Options, output: Path | TextIO, render: Callable[[Record], str]) -> Outcome | None:
    """Finishes the JSON Lines or CSV file at a path, or renders to a stream. None in all but the first process."""
    config = model_settings(options.model)
    options.settings.check_findings(config.get("finding_labels", ()))
    plan = with_context(plan, config.get("context", ()), options.context)
    studies = plan.studies
    with join_team() as team, ExitStack() as stack:
        device = choose_device(team.device(options.device))
        dtype = choose_dtype(options.dtype, device)
        digest = model_identity(options.model)
        stamp = options.settings.stamp(digest, dtype)
        if any(other != (stamp, _outline(studies)) for other in team.collect((stamp, _outline(studies)))):
            raise ValueError("the processes of this run do not all see the same studies, model and settings")

        batch_size = options.batch_size or default_batch_size(device, config, dtype)
        file = None
        if team.rank == 0 and isinstance(output, Path):
            stack.enter_context(hold_path(output))
            kind = SpreadsheetFile if output.suffix.lower() in SEPARATORS else OutputFile
            file = stack.enter_context(closing(kind(output, plan, stamp)))
            batches = remaining_batches(studies, batch_size, file.is_written(), file.failed)
        else:
            batches = list(make_batches(studies, range(len(studies)), batch_size))
        batches = team.collect(batches if team.rank == 0 else None)[0]
        kept = sum(file.is_written()) - len(file.failed) if file else 0

        def mine() -> Iterator[dict[int, Record]]:
            if share := team.share(batches):
                reporter = Reporter(*load(options.model, device, dtype), options.settings, digest)
                compile_for(reporter.model, studies, team.size)
                yield from run_batches(reporter, plan, share, options.workers)

        finished = _with_progress(team.merge(mine(), batches), len(studies), batches, team)
        if file:
            for records in finished:
                file.add(records)
            file.finish()
            return Outcome(len(file.failed), kept)
        if team.rank == 0 and not isinstance(output, Path):
            return Outcome(sum(_show(record, output, render) for record in in_order(finished)))
        for _ in finished:
            pass
        return None


def _outline(studies: Sequence[Study[str]]) -> bytes:
    digest = hashlib.sha256()
    for study in studies:
        digest.update(ascii((study.study_id, len(study.images))).encode())
    return digest.digest()


def _show(record: Record, stream: TextIO, render: Callable[[Record], str]) -> bool:
    """Whether the record is an error."""
    if stream.isatty() and sys.stderr.isatty():
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)  # wipes the progress bar, which is drawn again below
    stream.write(render(record))
    stream.flush()
    return "error" in record


def _with_progress(
    finished: Iterator[dict[int, Record]], total: int, batches: Sequence[Batch], team: Team
) -> Iterator[dict[int, Record]]:
    """A bar on standard error once the work proves long. In a log file it is drawn twice a minute."""
    pause = 0.2 if sys.stderr.isatty() else 30
    done = total - sum(map(len, batches))
    with tqdm(
        total=total,
        initial=done,
        unit="study",
        delay=max(2, pause / 6),
        mininterval=pause,
        maxinterval=60,
        disable=team.rank > 0 or len(batches) < 2,
    ) as bar:
        for records in finished:
            yield records
            bar.update(len(records))
