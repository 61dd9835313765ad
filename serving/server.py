"""One process with the model, the API and the page."""

import logging
import socket
import sys
import warnings
from dataclasses import dataclass, field, replace

import uvicorn
from starlette.types import ASGIApp

from cxrmate.hub.loading import load, model_identity
from cxrmate.hub.locating import DEFAULT_MODEL
from cxrmate.inference.filling import default_batch_size
from cxrmate.inference.reporter import Reporter
from cxrmate.inference.settings import Settings

from .access import Access
from .api import build_api
from .batcher import Batcher
from .gate import Gate
from .page import mount_page


@dataclass(frozen=True)
class Options:
    model: str = DEFAULT_MODEL
    name: str | None = None  # what the page and the records call the model
    settings: Settings = field(default_factory=Settings)
    access: Access = field(default_factory=Access)
    device: str | None = None
    dtype: str = "float32"
    batch_size: int | None = None
    queue_size: int = 64
    max_request_mb: int = 128


def build_app(options: Options) -> ASGIApp:
    model, processor = load(options.model, options.device, options.dtype)
    model.name_or_path = options.name or model.name_or_path
    reporter = Reporter(model, processor, replace(options.settings, agreement=True), model_identity(options.model))
    batch_size = options.batch_size or default_batch_size(model.device, model.config.to_dict(), model.dtype)
    batcher = Batcher(batch_size, options.queue_size)
    app = build_api(reporter, batcher, bool(options.access.token))
    mount_page(app, reporter, options.max_request_mb)
    return Gate(app, options.access, batcher, options.max_request_mb)


def make_server(app: ASGIApp) -> uvicorn.Server:
    """Without the access log, which would repeat whatever a client puts in an address."""
    return uvicorn.Server(uvicorn.Config(app, ws="none", access_log=False, log_level="warning", server_header=False))


def serve(options: Options, host: str, port: int) -> None:
    """Runs until it is interrupted. Port 0 takes any free one."""
    options.access.check_address(host)
    warnings.filterwarnings("ignore", module="pydicom|PIL")  # they quote headers, which can name a patient
    log = logging.getLogger(__package__)
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = make_server(build_app(options))
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"cxrmate: serving at {address} (Ctrl+C stops it)", file=sys.stderr, flush=True)
        server.run([listener])
