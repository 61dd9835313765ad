"""What the benchmarks of `cxrmate generate` share."""

import json
import os
import subprocess
import sys
import time
from itertools import cycle, islice
from pathlib import Path

from cxrmate.data.manifest import read_manifest

GENERATE = [str(Path(sys.executable).with_name("cxrmate")), "generate"]


def repeat_manifest(source: Path, count: int, target: Path) -> Path:
    """`count` studies with ids of their own, going round the source's."""
    with target.open("w") as file:
        for number, study in enumerate(islice(cycle(read_manifest(source.absolute())), count)):
            row = {"study_id": f"s{number}", "images": list(map(str, study.images)), "findings": study.findings}
            print(json.dumps(row), file=file)
    return target


def measure(command: list[object]) -> tuple[float, float]:
    """Seconds, and peak resident memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024
