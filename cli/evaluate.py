"""Score predicted reports against references, and show where they are wrong.

Both files are JSON Lines or CSV with study_id and findings, impression or both. They are joined by study_id.
A reference may have labels in place of a report.
"""

import argparse
import json
import sys
from contextlib import redirect_stdout
from typing import Any

from cxrmate.cli.options import add_device_options
from cxrmate.metrics.registry import METRIC_NAMES, RRG24, WITHOUT_MODEL


def add_metric_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--weights",
        metavar="DIR",
        help="a folder with chexbert.pth and radgraph-xl.tar.gz (default: $CXRMATE_WEIGHTS, else the Hub)",
    )
    add_device_options(parser)


def metric_options(args: argparse.Namespace) -> dict[str, Any]:
    return {"weights": args.weights, "device": args.device, "dtype": args.dtype}


def metric_names(text: str) -> list[str]:
    names = [name for part in text.split(",") for name in ([part.strip()] if ":" in part else part.lower().split())]
    return [each for name in names for each in (RRG24 if name == "rrg24" else [name])]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("predictions", help="what `cxrmate generate` wrote, or any system's reports")
    parser.add_argument("references", help="a manifest; only --html opens its images")
    parser.add_argument(
        "--metrics",
        type=metric_names,
        metavar="A,B",
        help=f"any of {', '.join(METRIC_NAMES)}; rrg24 for the paper's five; or your own, as module:function or "
        f"file.py:function (default: {','.join(WITHOUT_MODEL)}, and chrf for references that are not in English)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument("--html", metavar="FILE", help="also write a page with the studies, worst first")
    parser.add_argument("--per-study", metavar="FILE", help="also write a CSV file with a row for each study")
    parser.add_argument("--by", metavar="COLUMN", help="also score each group of the references, such as site or view")
    parser.add_argument("--use-labels", action="store_true", help="trust the references' labels over their reports")
    parser.add_argument("--split", help="score only this split of the references")
    parser.add_argument("--compare", metavar="PREDICTIONS", help="a second system, for a paired test")
    parser.add_argument("--export", metavar="DIR", help="also write the RRG24 submission files here")
    parser.add_argument("--allow-mismatch", action="store_true", help="leave out studies that a file lacks")
    parser.add_argument("--resamples", type=int, default=1000, help="bootstrap resamples (default: 1000)")
    parser.add_argument("--seed", type=int, default=0, help="for the resamples and the controls (default: 0)")
    add_metric_options(parser)


def run(args: argparse.Namespace) -> int:
    from cxrmate.evaluation import evaluate
    from cxrmate.evaluation.table import render

    with redirect_stdout(sys.stderr):  # a user's metric may print
        result = evaluate(
            args.predictions,
            args.references,
            args.metrics,
            compare=args.compare,
            split=args.split,
            by=args.by,
            use_labels=args.use_labels,
            per_study=args.per_study,
            html=args.html,
            allow_mismatch=args.allow_mismatch,
            export=args.export,
            resamples=args.resamples,
            seed=args.seed,
            **metric_options(args),
        )
    print(json.dumps(result, indent=2) if args.json else render(result))
    return 0
