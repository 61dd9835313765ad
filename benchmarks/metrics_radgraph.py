"""Times the RadGraph reward against the radgraph package on an RL-like stream.

    python benchmarks/metrics_radgraph.py MANIFEST

Each step rewards a sample and a greedy report for 8 studies. The archive is a stand-in with a BERT-base encoder.
Every text of the stream is a different report of the manifest, so the cache saves only a reference's second use.
"""

import argparse
import contextlib
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from cxrmate.data.manifest import read_manifest
from cxrmate.metrics import load_metric
from cxrmate.metrics.text import normalise

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "metrics"))
from stand_ins import mended_tokenizers, radgraph_package, write_radgraph

STUDIES = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest")
    parser.add_argument("--steps", type=int, default=10)
    args = parser.parse_args()
    studies = read_manifest(args.manifest, need_images=False)
    texts = sorted({normalise(f"{study.findings} {study.impression}") for study in studies if study.findings})
    random.Random(0).shuffle(texts)

    with tempfile.TemporaryDirectory() as folder, mended_tokenizers(), contextlib.redirect_stdout(sys.stderr):
        write_radgraph(Path(folder), "google-bert/bert-base-uncased", texts[-8:])
        package = radgraph_package(folder)
        rewards = {"package": lambda predictions, references: package(hyps=predictions, refs=references)[1][1]}
        for dtype in ("float32", "bfloat16"):
            rewards[dtype] = load_metric("radgraph-f1", weights=folder, device="cpu", dtype=dtype).rewards
        seconds: dict[str, list[float]] = {name: [] for name in rewards}
        found: dict[str, list[float]] = {name: [] for name in rewards}
        for step in range(args.steps + 1):  # the first warms up
            batch = texts[step * 3 * STUDIES : (step + 1) * 3 * STUDIES]
            for name, reward in rewards.items():
                start = time.perf_counter()
                found[name] += reward(batch[STUDIES:], batch[:STUDIES] * 2)
                seconds[name].append(time.perf_counter() - start)

    for name in rewards:
        step_time, baseline = (statistics.mean(seconds[each][1:]) for each in (name, "package"))
        error = max(abs(ours - theirs) for ours, theirs in zip(found[name], found["package"], strict=True))
        print(f"{name:9} {step_time:.3f} s a step  {baseline / step_time:.2f}x  largest reward difference {error:.2g}")


if __name__ == "__main__":
    main()
