"""Serve a web page and an HTTP API that write reports.

It listens on this machine only. Any other --host needs a token, in the environment variable CXRMATE_TOKEN.
"""

import argparse
import os

from cxrmate.cli.generate import add_decoding_options, decoding_settings
from cxrmate.cli.options import add_device_options, positive
from cxrmate.files.extras import require
from cxrmate.files.libraries import importing_torch
from cxrmate.hub.locating import DEFAULT_MODEL


def port(text: str) -> int:
    if not 0 <= int(text) < 2**16:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 to 65535")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", default=DEFAULT_MODEL, help=f"a folder, a Hub id or {DEFAULT_MODEL} (the default)")
    add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    add("--port", type=port, default=7860, help="0 takes any free one (default: %(default)s)")
    add("--queue-size", type=positive, default=64, metavar="N", help="requests at once (default: %(default)s)")
    add("--max-request-mb", type=positive, default=128, metavar="N", help="a request's MiB (default: %(default)s)")
    add_decoding_options(parser)
    add_device_options(parser)
    parser.set_defaults(agreement=True, locate=False)  # each request says whether it wants them


def run(args: argparse.Namespace) -> int:
    require("serve", "fastapi", "python_multipart", "uvicorn")
    from cxrmate.serving.access import TOKEN_VARIABLE, Access

    access, settings = Access(os.environ.get(TOKEN_VARIABLE)), decoding_settings(args)
    access.check_address(args.host)

    with importing_torch():  # after the arguments are known to be good, since it is slow
        from cxrmate.serving.server import Options, serve

    limits = {name: getattr(args, name) for name in ("batch_size", "queue_size", "max_request_mb")}
    options = Options(args.model, settings=settings, access=access, device=args.device, dtype=args.dtype, **limits)
    serve(options, args.host, args.port)
    return 0
