"""Make a data set, as its publisher ships it, ready for training and for `generate`.

OUTPUT is a new folder that holds the images too, so it can be moved. Studies that cannot be used are listed in it.
"""

import argparse
import warnings
from pathlib import Path

from cxrmate.cli.options import positive
from cxrmate.data.prepared import LEFT_OUT, NOT_CHEST
from cxrmate.files.extras import require
from cxrmate.files.libraries import importing_torch
from cxrmate.files.text import printable

KINDS = ("rrg24", "mimic-cxr", "chexpert-plus", "openi", "nih", "manifest")
GIVEN = {
    "report": "a report",
    "withheld": "a withheld report",
    "labels": "labels",
    "indication": "an indication",
    "prior": "a prior",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("kind", choices=KINDS, metavar="KIND", help=", ".join(KINDS))
    add("source", metavar="SOURCE", help="the publisher's folder, a manifest, or for rrg24 also a Hub id")
    add("output", type=Path, metavar="OUTPUT", help="a folder that does not exist yet")
    add("--shrink", type=positive, metavar="PIXELS", help="store 8-bit PNG files with at most this short side")
    add("--reports", type=Path, metavar="DIR", help="mimic-cxr: the root of the reports (default: SOURCE)")
    add("--images", type=Path, metavar="DIR", help="openi, chexpert-plus, nih: the images, if not in SOURCE")
    add("--workers", type=positive, metavar="N", help="threads that read images (default: one a core)")


def run(args: argparse.Namespace) -> int:
    require("train", "datasets")
    with importing_torch():
        import datasets

        from cxrmate.data.preparing import prepare

    if args.kind != "rrg24":  # whose download is worth a bar
        datasets.disable_progress_bars()
    warnings.filterwarnings("ignore", module="pydicom|PIL")  # they quote headers, which can name a patient
    options = {name: getattr(args, name) for name in ("shrink", "images", "reports", "workers")}
    summary = prepare(args.kind, args.source, args.output, **options)
    splits = ", ".join(f"{name} {count}" for name, count in summary["studies"].items())
    print(
        printable(f"{args.output}: {sum(summary['studies'].values())} studies ({splits}), {summary['images']} images")
    )
    if given := [f"{count} with {GIVEN[name]}" for name, count in summary["with"].items() if count]:
        print(", ".join(given))
    for reason, count in summary["without_prior"].items():
        print(f"no prior for {count}: {reason}")
    for reason, count in summary["left_out"].items():
        print(f"left out {count}: {reason}")
    if summary["lines_kept"]:
        print(f"{summary['lines_kept']} of those stay listed without images, so that a submission has their lines")
    if summary["left_out"]:
        print(printable(f"{args.output / LEFT_OUT} names each one"))
    for reason, count in summary["not_chest"].items():
        print(f"kept {count} image(s) that `generate` would refuse: {reason}")
    if summary["not_chest"]:
        print(printable(f"{args.output / NOT_CHEST} names each one"))
    return 0
