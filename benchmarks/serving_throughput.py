"""16 requests one by one and at once, checked against `cxrmate generate`; then one large file."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from serving_common import CXRMATE, post, server

from cxrmate.data.manifest import read_manifest
from cxrmate.hub.example import example_radiograph

COUNT = 16


def command_records(studies, model):
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as manifest:
        for study in studies:
            print(json.dumps({"study_id": study.study_id, "images": list(map(str, study.images))}), file=manifest)
        manifest.flush()
        output = subprocess.check_output(
            [CXRMATE, "generate", manifest.name, "--model", model, "--json", "--agreement"]
        )
    return list(map(json.loads, output.splitlines()))


def clocked(send, run, studies):
    start = time.perf_counter()
    records = [answer.raise_for_status().json() for answer in run(send, studies)]
    return time.perf_counter() - start, records


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--model", default="openi-small")
    parser.add_argument("--repeats", type=int, default=3, help="each on 16 other validation studies")
    args = parser.parse_args()
    studies = read_manifest(args.manifest.absolute(), "validation")[: COUNT * args.repeats]
    expected = command_records(studies, args.model)
    uploads = [[(path.name, path.read_bytes()) for path in study.images] for study in studies]
    large = [("large.dcm", example_radiograph().read_bytes())]
    with server("--model", args.model) as (client, _), ThreadPoolExecutor(COUNT) as pool:
        for agreement in (False, True):
            send, keys = (
                partial(post, client, agreement=agreement),
                ["findings", "impression", *["agreement"] * agreement],
            )
            clocked(send, pool.map, uploads[-COUNT:])
            clocked(send, map, uploads[-2:])
            for name, run in (("one by one", map), ("at once", pool.map)):
                rounds = [clocked(send, run, uploads[start : start + COUNT]) for start in range(0, len(uploads), COUNT)]
                records = [record for _, records in rounds for record in records]
                same = sum(all(a[key] == b[key] for key in keys) for a, b in zip(records, expected, strict=True))
                seconds = statistics.median(seconds for seconds, _ in rounds)
                print(f"{agreement=}, {name}: {seconds:.2f} s; {same} of {len(records)} equal the command's")
            seconds = statistics.median(clocked(send, map, [large])[0] for _ in range(3))
            print(f"{agreement=}, one JPEG 2000 DICOM file: {seconds:.2f} s")


if __name__ == "__main__":
    main()
