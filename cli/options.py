"""Options that several commands share."""

import argparse

from cxrmate.files.libraries import DTYPES


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return int(text)


def add_device_options(
    parser: argparse.ArgumentParser,
    dtype: str | None = "float32",
    dtype_help: str = "bfloat16 can change the output; auto takes it where it is faster (default: float32)",
) -> None:
    parser.add_argument("--device", help="cpu, cuda, cuda:1, ... (default: cuda if there is one, else cpu)")
    parser.add_argument("--dtype", choices=DTYPES, default=dtype, help=dtype_help)
