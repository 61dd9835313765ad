"""Keeping two processes from writing the same output."""

import os
import sys
from pathlib import Path


def lock(descriptor: int, path: Path) -> None:
    """Takes the open file or folder until it is closed or the process dies. ValueError if another process has it.

    Windows, and file systems without locks, give no such protection.
    """
    if sys.platform == "win32":
        return
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        taken = not os.path.samestat(os.fstat(descriptor), path.stat())  # its last holder replaced it meanwhile
    except (BlockingIOError, FileNotFoundError):
        taken = True
    except OSError:
        taken = False
    if taken:
        raise ValueError(f"{path}: another process is writing it")
