"""Measures the metrics and `cxrmate evaluate`.

python benchmarks/metrics.py labeller chexbert_openi.csv
python benchmarks/metrics.py evaluate MANIFEST [--sizes 100 10000 100000]
python benchmarks/metrics.py page review.html
python benchmarks/metrics.py radgraph MANIFEST
"""

import argparse
import contextlib
import csv
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

from cxrmate.data.manifest import read_manifest
from cxrmate.files.sentences import split_sentences
from cxrmate.metrics import load_metric
from cxrmate.metrics.labeller import ABNORMAL, LABELS, stated_findings
from cxrmate.metrics.text import normalise

SENTENCES = {"findings": 6, "impression": 2}  # in a made-up report
STUDIES, STEPS = 8, 10  # of the RadGraph stream


def labeller(args: argparse.Namespace) -> None:
    """The rule-based labeller against CheXbert's output, and its speed.

    The table has a column `findings` and one for each label: 1 positive, -1 uncertain, 0 negative. A report is in the
    development half if the CRC-32 of its text is even, so that copies of one report all fall in the same half.
    """
    from sklearn.metrics import f1_score

    with args.file.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    start = time.process_time()
    for row in rows:
        row["stated"] = stated_findings(row["findings"])
    print(f"{len(rows) / (time.process_time() - start):,.0f} reports a second of CPU time")
    start = time.process_time()
    stated_findings(" ".join(row["findings"] for row in rows).replace(".", ",")[:100_000])
    print(f"100 kB without a full stop: {time.process_time() - start:.2f} s")

    def agreement(part: list[dict], labels: tuple[str, ...]) -> float:
        theirs = [[float(row[label] or 0) != 0 for label in labels] for row in part]
        ours = [[label in row["stated"] for label in labels] for row in part]
        return f1_score(theirs, ours, average="micro" if len(labels) > 1 else "binary", zero_division=0)

    halves = [[row for row in rows if zlib.crc32(row["findings"].encode()) % 2 == odd] for odd in (0, 1)]
    print(f"{'F1':28}{'development':>12}{'held out':>12}{'all':>12}")
    print(f"{'reports':28}" + "".join(f"{len(part):12}" for part in (*halves, rows)))
    for name, labels in {"micro, 14 labels": LABELS, "micro, abnormal": ABNORMAL, **{x: (x,) for x in LABELS}}.items():
        print(f"{name:28}" + "".join(f"{agreement(part, labels):12.3f}" for part in (*halves, rows)))


def evaluate(args: argparse.Namespace) -> None:
    """The command with its default metrics. Reports are drawn from the manifest's sentences, so nearly all differ."""
    studies, choose = read_manifest(args.file, need_images=False), random.Random(0)
    pools = {name: [s for study in studies for s in split_sentences(getattr(study, name) or "")] for name in SENTENCES}

    def record(study_id: int) -> str:
        texts = {section: " ".join(choose.sample(pools[section], count)) for section, count in SENTENCES.items()}
        return json.dumps({"study_id": study_id, **texts})

    for size in args.sizes:
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, name) for name in ("predictions.jsonl", "references.jsonl")]
            for file in files:
                file.write_text("\n".join(map(record, range(size))))
            command = [Path(sys.executable).with_name("cxrmate"), "evaluate", *files]
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            if status:
                sys.exit("the command failed")
            print(f"{size:7,} studies: {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1e6:.2f} GB")


def page(args: argparse.Namespace) -> None:
    """How long Chromium takes to load a page that `--html` wrote."""
    import psutil
    from playwright.sync_api import sync_playwright

    def browser_time() -> float:
        return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(3):
            tab = browser.new_page()
            tab.wait_for_timeout(2000)  # for the browser to finish starting
            start, used = time.perf_counter(), browser_time()
            tab.goto(args.file.resolve().as_uri())
            took, used = time.perf_counter() - start, browser_time() - used
            print(f"{args.file.stat().st_size / 1e6:.1f} MB: {took:.2f} s, and {used:.2f} s of CPU in all processes")
            tab.close()


def radgraph(args: argparse.Namespace) -> None:
    """The RadGraph reward against the radgraph package, on a stream like that of RL.

    Each step rewards a sample and a greedy report for 8 studies. The archive is a stand-in with a BERT-base encoder.
    Every text of the stream is a different report of the manifest, so the cache saves only a reference's second use.
    """
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "metrics"))
    from stand_ins import mended_tokenizers, radgraph_package, write_radgraph

    studies = read_manifest(args.file, need_images=False)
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
        for step in range(STEPS + 1):  # the first warms up
            batch = texts[step * 3 * STUDIES : (step + 1) * 3 * STUDIES]
            for name, reward in rewards.items():
                start = time.perf_counter()
                found[name] += reward(batch[STUDIES:], batch[:STUDIES] * 2)
                seconds[name].append(time.perf_counter() - start)

    for name in rewards:
        step_time, baseline = (statistics.mean(seconds[each][1:]) for each in (name, "package"))
        error = max(abs(ours - theirs) for ours, theirs in zip(found[name], found["package"], strict=True))
        print(f"{name:9} {step_time:.3f} s a step  {baseline / step_time:.2f}x  largest reward difference {error:.2g}")


def main() -> None:
    subjects = {function.__name__: function for function in (labeller, evaluate, page, radgraph)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("subject", choices=subjects)
    parser.add_argument("file", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 10_000, 100_000])
    args = parser.parse_args()
    subjects[args.subject](args)


if __name__ == "__main__":
    main()
