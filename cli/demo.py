"""Write a report for a real chest X-ray, offline."""

import argparse
import sys

from cxrmate.files.libraries import importing_torch

from .options import add_device_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="openi-small", help="a folder or a Hub id (default: the bundled model)")
    add_device_options(parser)


def run(args: argparse.Namespace) -> int:
    with importing_torch():
        from cxrmate.hub.example import example_radiograph
        from cxrmate.inference.formatting import format_record
        from cxrmate.inference.reports import generate

    [record] = generate([example_radiograph()], model=args.model, device=args.device, dtype=args.dtype)
    print(format_record(record))
    if args.model == "openi-small":
        print("The bundled model is a small demonstration: often wrong, and never for patient care.", file=sys.stderr)
    return int("error" in record)
