"""Score predicted reports against references, with intervals and controls.

Both files are JSON Lines or CSV with study_id and findings, impression or both. They are joined by study_id.
"""

import argparse
import json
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
    names = text.lower().replace(",", " ").split()
    return [each for name in names for each in (RRG24 if name == "rrg24" else [name])]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("predictions", help="what `cxrmate generate` wrote, or any system's reports")
    parser.add_argument("references", help="a manifest; its images are not opened")
    parser.add_argument(
        "--metrics",
        type=metric_names,
        default=WITHOUT_MODEL,
        metavar="A,B",
        help=f"any of {', '.join(METRIC_NAMES)}; rrg24 is the paper's five (default: {','.join(WITHOUT_MODEL)})",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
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

    result = evaluate(
        args.predictions,
        args.references,
        args.metrics,
        compare=args.compare,
        split=args.split,
        allow_mismatch=args.allow_mismatch,
        export=args.export,
        resamples=args.resamples,
        seed=args.seed,
        **metric_options(args),
    )
    print(json.dumps(result, indent=2) if args.json else render(result))
    return 0
