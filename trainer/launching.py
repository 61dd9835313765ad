"""What the launch scripts do around their `main`. It imports nothing that the extra `train` brings."""

import ctypes
import logging
import os
import platform
import re
import sys
from collections.abc import Callable

from cxrmate.files.extras import require

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and faulting it in again can halve the speed on a CPU."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def use_all_cores() -> None:
    """Accelerate's launcher gives even a lone process one thread. This must come before torch is imported."""
    import psutil

    launched_alone = "ACCELERATE_MIXED_PRECISION" in os.environ and os.environ.get("WORLD_SIZE", "1") == "1"
    if launched_alone and os.environ.get("OMP_NUM_THREADS") == "1" and (launcher := psutil.Process().parent()):
        asked = any(re.match(r"--num.cpu.threads", argument) for argument in launcher.cmdline())
        if not asked and "OMP_NUM_THREADS" not in launcher.environ():
            del os.environ["OMP_NUM_THREADS"]


def launch(main: Callable[[], None]) -> None:
    """Shows our progress messages on the first process, and bad input as one line."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if os.environ.get("RANK", "0") == "0":
        logging.getLogger("cxrmate").addHandler(logging.StreamHandler())
        logging.getLogger("cxrmate").setLevel(logging.INFO)
    keep_freed_memory()
    try:
        require("train", "accelerate")
        use_all_cores()
        main()
    except (ValueError, OSError, ImportError) as error:
        sys.exit(f"cxrmate: error: {error}")
