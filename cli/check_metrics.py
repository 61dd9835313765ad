"""Check CheXbert and RadGraph on their real weights.

Exits with 0 only if every check passes.
"""

import argparse

from cxrmate.cli.evaluate import add_metric_options, metric_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", choices=["chexbert", "radgraph"], help="check one of the two")
    add_metric_options(parser)


def run(args: argparse.Namespace) -> int:
    from cxrmate.metrics.check import check_chexbert, check_radgraph

    failed = False
    for name, check in (("chexbert", check_chexbert), ("radgraph", check_radgraph)):
        if args.only in (None, name):
            for passed, found in check(**metric_options(args)):
                print("ok    " if passed else "FAILED", found)
                failed |= not passed
    return int(failed)
