"""Time and peak memory of `cxrmate generate` as the number of studies grows. Other options go to that command."""

import argparse
import tempfile
from pathlib import Path

from batch_common import GENERATE, measure, repeat_manifest

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("manifest", type=Path)
parser.add_argument("--studies", type=int, nargs="+", default=[1, 3000, 30000])
args, options = parser.parse_known_args()

with tempfile.TemporaryDirectory() as scratch:
    for count in args.studies:
        manifest = repeat_manifest(args.manifest, count, Path(scratch, f"{count}.jsonl"))
        command = [*GENERATE, manifest, "--output", Path(scratch, f"out-{count}.jsonl"), *options]
        seconds, memory = measure(command)
        print(f"{count} studies: {seconds:.1f} s, {memory:.0f} MB; run again: {measure(command)[0]:.1f} s", flush=True)
