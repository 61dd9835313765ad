"""Writing a folder whole or not at all."""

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
    real = target.resolve()
    hidden = real.with_name(f".{real.name}.partial")
    draft = hidden / real.name  # one level down, so that a draft of this draft is cleared with it
    with hold_path(target):
        shutil.rmtree(hidden, ignore_errors=True)
        draft.mkdir(parents=True)
        try:
            yield draft
        finally:
            shutil.rmtree(hidden, ignore_errors=True)


def _require_unused(target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise FileExistsError(f"{target}: it exists and is not empty, and is never overwritten; choose another output")
