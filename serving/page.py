"""The page: static files, and an HTML file that is filled in once with what the model takes and gives."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Template

from cxrmate.hub.example import example_radiograph
from cxrmate.hub.naming import public_name
from cxrmate.inference.reporter import Reporter

from .api import NOTICE
from .screening import MAX_SCREENED

STATIC = Path(__file__).with_name("static")


def mount_page(app: FastAPI, reporter: Reporter, max_request_mb: int) -> None:
    config = reporter.model.config
    facts = {
        "notice": NOTICE,
        "model": public_name(reporter.name),
        "findings": config.finding_labels,
        "context": config.context,
        "locates": bool(config.finding_labels),  # only a finding head's maps have beaten the controls
        "samples": reporter.settings.samples,
        "images": min(reporter.processor.max_images, MAX_SCREENED),
        "megabytes": max_request_mb,
    }
    template = Template((STATIC / "page.html").read_text(encoding="utf-8"), autoescape=True)
    page = template.render(facts=facts, terms=config.weights_notice)

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def index() -> HTMLResponse:
        return HTMLResponse(page)

    @app.api_route("/example.dcm", methods=["GET", "HEAD"], include_in_schema=False)
    async def example() -> FileResponse:
        return FileResponse(example_radiograph())

    mimetypes.add_type("text/javascript", ".js")  # Windows' registry can say otherwise, and browsers then refuse it
    app.mount("/static", StaticFiles(directory=STATIC))
