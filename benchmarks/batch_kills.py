"""Kills `cxrmate generate` at random moments, then stops its writes, and compares the result with an unbroken run's.

Other options go to that command. A limit on file size stands for the full disk.
"""

import argparse
import random
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from batch_common import GENERATE, measure, repeat_manifest

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("manifest", type=Path)
parser.add_argument("--studies", type=int, default=2000)
parser.add_argument("--kills", type=int, default=20)
args, options = parser.parse_known_args()
moments = random.Random(0)

with tempfile.TemporaryDirectory() as scratch:
    manifest, unbroken, broken = (Path(scratch, f"{name}.jsonl") for name in ("in", "unbroken", "broken"))
    repeat_manifest(args.manifest, args.studies, manifest)
    command = [*GENERATE, manifest, *options, "--output"]
    measure([*command, unbroken])
    broken.touch()
    step = unbroken.stat().st_size / (args.kills + 5)
    lines = []
    for _ in range(args.kills):
        process = subprocess.Popen([*command, broken], stderr=subprocess.DEVNULL)
        wanted = broken.stat().st_size + moments.uniform(0, step)  # so that each kill finds the run at work
        while broken.stat().st_size <= wanted and process.poll() is None:
            time.sleep(0.001)
        time.sleep(moments.uniform(0, 0.1))
        process.kill()
        assert process.wait() == -9, "the run ended before the kill; give more studies"
        lines.append(broken.read_bytes().count(b"\n"))
    print("lines after each kill:", *lines)

    limit = (broken.stat().st_size + 1000,) * 2
    full = subprocess.run([*command, broken], preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    print("exit status with no room:", full.returncode)
    measure([*command, broken])
    same = broken.read_bytes() == unbroken.read_bytes()
    print("equal to the unbroken run, byte for byte:", same)
    raise SystemExit(not same)
