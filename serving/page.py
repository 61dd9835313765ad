"""The Gradio page.

It is one custom component that posts to the API. Gradio's own file components would copy each upload to a cache on
disk and serve it from there.
"""

from pathlib import Path

import gradio as gr
from fastapi import FastAPI
from fastapi.responses import FileResponse

from cxrmate.hub.example import example_radiograph
from cxrmate.inference.reporter import Reporter

from .api import NOTICE
from .gate import EXAMPLE

STATIC = Path(__file__).with_name("static")


def mount_page(app: FastAPI, reporter: Reporter, max_request_mb: int) -> None:
    @app.get(EXAMPLE, include_in_schema=False)
    async def example() -> FileResponse:
        return FileResponse(example_radiograph())

    markup, style, script = ((STATIC / f"page.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js"))
    facts = {
        "notice": NOTICE,
        "model": reporter.name,
        "terms": reporter.model.config.weights_notice or "",
        "samples": reporter.settings.samples,
        "images": reporter.processor.max_images,
        "megabytes": max_request_mb,
    }
    with gr.Blocks(title="cxrmate", analytics_enabled=False) as page:
        gr.HTML(html_template=markup, js_on_load=script, apply_default_css=False, elem_id="cxrmate", facts=facts)
    gr.mount_gradio_app(
        app,
        page,
        "/",
        theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]),
        css=style,
        footer_links=[],
        run_history=False,
        ssr_mode=False,
        mcp_server=False,
        pwa=False,
    )
