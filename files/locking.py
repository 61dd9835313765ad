"""Keeping two processes from writing the same output. A lock ends with its process, however that dies."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

LOCK_FILE = ".cxrmate.lock"


class InUseError(ValueError):
    """Another process holds it."""


def hold_folder(folder: Path) -> AbstractContextManager[None]:
    """Makes the folder if need be, and holds it by a LOCK_FILE inside. InUseError if another process holds it."""
    return _hold(folder / LOCK_FILE, folder)


def hold_path(path: Path) -> AbstractContextManager[None]:
    """Holds a name by a hidden file beside it, so that what has the name can be replaced meanwhile."""
    real = path.resolve()
    return _hold(real.with_name(f".{real.name}.lock"), path)


@contextmanager
def _hold(lock_file: Path, output: Path) -> Iterator[None]:
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InUseError(f"{output}: another process is writing it") from None
    try:
        yield
    finally:
        # Removed while it is still held, so that no other process loses its lock. Windows refuses that.
        with suppress(OSError):
            lock_file.unlink()
        lock.release()
