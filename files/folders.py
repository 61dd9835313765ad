"""Writing a folder or a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .locking import hold_path


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A draft that becomes `target` if the block succeeds. `target` must be absent or empty."""
    _require_unused(target)
    with draft_of(target) as draft:
        yield draft
        _require_unused(target)
        target = target.resolve()
        if target.exists():
            target.rmdir()  # Windows renames onto nothing that exists
        draft.rename(target)


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """An empty folder, hidden beside `target`, for the length of the block. What a killed run left there is cleared.

    ValueError if another process is drafting the same target.
    """
    hidden = draft_name(target)
    draft = hidden / target.resolve().name  # one level down, so that a draft of this draft is cleared with it
    with hold_path(target):
        shutil.rmtree(hidden, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            yield draft
        finally:
            shutil.rmtree(hidden, ignore_errors=True)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """An empty file that takes the place of `target`, with its permissions, if the block succeeds."""
    draft = draft_name(target)
    draft.unlink(missing_ok=True)  # a killed run's
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(target.resolve())
    finally:
        draft.unlink(missing_ok=True)


def draft_name(target: Path) -> Path:
    """Hidden beside `target`. A killed run can leave it there."""
    real = target.resolve()
    return real.with_name(f".{real.name}.partial")


def _require_unused(target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise FileExistsError(f"{target}: it exists and is not empty, and is never overwritten; choose another output")
