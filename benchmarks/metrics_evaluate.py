"""Times `cxrmate evaluate` with its default metrics, intervals and controls, from the shell and from Python.

    python benchmarks/metrics_evaluate.py MANIFEST

Texts are drawn from the manifest's sentences, so that nearly every one is different.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cxrmate.data.manifest import read_manifest
from cxrmate.evaluation import evaluate

SENTENCES = {"findings": 6, "impression": 2}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 10_000])
    args = parser.parse_args()
    studies, choose = read_manifest(args.manifest, need_images=False), random.Random(0)
    pools = {
        section: [part + "." for study in studies for part in (getattr(study, section) or "").split(".") if part]
        for section in SENTENCES
    }

    def record(study_id: int) -> str:
        texts = {section: " ".join(choose.sample(pools[section], count)) for section, count in SENTENCES.items()}
        return json.dumps({"study_id": study_id, **texts})

    for size in args.sizes:
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, name) for name in ("predictions.jsonl", "references.jsonl")]
            for file in files:
                file.write_text("\n".join(map(record, range(size))))
            start = time.perf_counter()
            subprocess.run(
                [Path(sys.executable).with_name("cxrmate"), "evaluate", *files], check=True, capture_output=True
            )
            middle = time.perf_counter()
            evaluate(*files)
            print(f"{size:7,} studies: command {middle - start:.1f} s, Python {time.perf_counter() - middle:.1f} s")


if __name__ == "__main__":
    main()
