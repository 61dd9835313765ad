"""The figures on openi-small's card: score.py MODEL OPENI NIH_MANIFEST FOLDER

It keeps the reports in FOLDER, where `cxrmate evaluate` can show more of them.
"""

import json
import sys
from pathlib import Path
from statistics import fmean
from typing import Any

from rewards import recites

import cxrmate
from cxrmate.data.manifest import read_manifest
from cxrmate.decoding.sections import SECTIONS, report_text
from cxrmate.evaluation import evaluate
from cxrmate.metrics.faults import contradictions, loops
from cxrmate.metrics.labeller import ABNORMAL


def reports(model: str, manifest: Path, split: str, path: Path) -> list[dict[str, Any]]:
    """`any_image`, so that no study is left out of the scores."""
    if not path.exists():
        records = list(cxrmate.generate([manifest], model, split=split, any_image=True))
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return [json.loads(line) for line in path.read_text().splitlines()]


def show(title: str, records: list[dict[str, Any]], manifest: Path, folder: Path) -> None:
    wanted, columns = {record["study_id"] for record in records}, ("study_id", *SECTIONS, "labels")
    truth = [{name: getattr(s, name) for name in columns} for s in read_manifest(manifest) if s.study_id in wanted]
    paths = folder / f"{title} reports.jsonl", folder / f"{title} references.jsonl"
    for path, rows in zip(paths, (records, truth), strict=True):
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    result = evaluate(*paths)
    (folder / f"{title} scores.json").write_text(json.dumps(result, indent=1))

    labels = {name: row for name, row in result["labels"].items() if name in ABNORMAL and row["support"]}
    print(f"## {title}: {len(records)} studies, {len(set(map(report_text, records)))} distinct reports")
    for section, metric in (("both", "abnormal-f1"), ("findings", "rouge-l")):
        if scores := result.get(section, {}).get(metric):
            controls = ", ".join(f"{name} {scores[name]['score']:.3f}" for name in ("shuffled", "fixed"))
            low, high = scores["interval"]
            print(f"{metric}: {scores['score']:.3f} ({low:.3f} to {high:.3f}); {controls}")
    found, invented, missed = (sum(row[name] for row in labels.values()) for name in ("found", "invented", "missed"))
    print(f"precision {found / (found + invented):.1%}, recall {found / (found + missed):.1%}")
    print(*(f"mean {name} {fmean(row[name] for row in labels.values()):.3f}" for name in ("auroc", "ece")), sep=", ")
    for name, row in labels.items():
        print(f"{name}: {row['support']} cases, F1 {row['f1']:.2f}, AUROC {row['auroc']:.2f}")
    faulty = [contradictions(report_text(r)) or any(loops(r[name]) for name in SECTIONS) for r in records]
    print(f"contradict themselves or loop: {fmean(map(bool, faulty)):.1%}")
    print(f"recite a training report: {fmean(recites(report_text(record)) for record in records):.1%}")


if __name__ == "__main__":
    model, (openi, nih, folder) = sys.argv[1], map(Path, sys.argv[2:])
    folder.mkdir(parents=True, exist_ok=True)
    studies = openi / "studies.jsonl"
    validation, test = (reports(model, studies, split, folder / f"{split}.jsonl") for split in ("validation", "test"))
    show("Open-i test", test, studies, folder)
    show("Open-i validation and test", validation + test, studies, folder)
    show("NIH validation", reports(model, nih, "validation", folder / "nih.jsonl"), nih, folder)
