"""Convert the authors' CXRMate-RRG24 checkpoint.

None of the source's code is run, and every tensor is accounted for.
"""

import argparse

from cxrmate.files.libraries import importing_torch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", help="a folder, or a Hub id such as aehrc/cxrmate-rrg24 (ID@REVISION pins it)")
    parser.add_argument("output", help="a new folder")
    scheme = parser.add_mutually_exclusive_group()
    scheme.add_argument("--studies", metavar="MANIFEST", help="measure the scheme on these real studies and reports")
    scheme.add_argument(
        "--image-positions",
        choices=["shared", "sequential"],
        help="the weights' scheme (default: from --studies, else from the checkpoint's code, else shared)",
    )


def run(args: argparse.Namespace) -> int:
    with importing_torch():
        from cxrmate.hub.conversion import convert

    convert(args.source, args.output, args.image_positions, args.studies)
    print(args.output)
    return 0
