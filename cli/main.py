"""The entry point. A command is a module of this package with `add_arguments(parser)` and `run(args)`."""

import argparse
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from cxrmate import cli


class ShowVersion(argparse.Action):
    """Looks it up only when asked, so that the commands also run from a checkout that is not installed."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"cxrmate {version('cxrmate')}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cxrmate", description="Radiology reports from chest X-rays. Research software, not a medical device."
    )
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(cli.__path__):
        module = import_module(f"cxrmate.cli.{found.name}")
        if hasattr(module, "run"):
            text = module.__doc__ or ""
            command = commands.add_parser(found.name.replace("_", "-"), help=text.splitlines()[0], description=text)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        return args.run(args)
    except BrokenPipeError:  # as in `cxrmate generate ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (ValueError, OSError, ImportError) as error:
        print(f"cxrmate: error: {error}", file=sys.stderr)
        return 1
