"""Measures the rule-based labeller against CheXbert's output, and times it.

    python benchmarks/labeller.py chexbert_openi.csv

The table has a column `findings` and one for each label: 1 positive, -1 uncertain, 0 negative. A report is in the
development half if the CRC-32 of its text is even, so that copies of one report all fall in the same half.
"""

import argparse
import csv
import time
import zlib
from pathlib import Path

from sklearn.metrics import f1_score

from cxrmate.metrics import labeller
from cxrmate.metrics.labeller import ABNORMAL, LABELS, stated_findings


def agreement(rows: list[dict[str, str]], labels: tuple[str, ...]) -> float:
    theirs = [[float(row[label] or 0) != 0 for label in labels] for row in rows]
    ours = [[label in found for label in labels] for found in (stated_findings(row["findings"]) for row in rows)]
    return f1_score(theirs, ours, average="micro" if len(labels) > 1 else "binary", zero_division=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    with parser.parse_args().table.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    halves = [[row for row in rows if zlib.crc32(row["findings"].encode()) % 2 == odd] for odd in (0, 1)]

    for name, forget in (("as it runs", lambda: None), ("with no sentence cached", labeller._read.cache_clear)):
        start = time.perf_counter()
        for row in rows:
            forget()
            stated_findings(row["findings"])
        print(f"{len(rows) / (time.perf_counter() - start):,.0f} reports a second {name}")

    print(f"{'F1':28}{'development':>12}{'held out':>12}{'all':>12}")
    print(f"{'reports':28}" + "".join(f"{len(part):12}" for part in (*halves, rows)))
    for name, labels in {"micro, 14 labels": LABELS, "micro, abnormal": ABNORMAL, **{x: (x,) for x in LABELS}}.items():
        print(f"{name:28}" + "".join(f"{agreement(part, labels):12.3f}" for part in (*halves, rows)))


if __name__ == "__main__":
    main()
