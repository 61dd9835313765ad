"""The HTTP API."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import Depends, FastAPI, File, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from cxrmate.files.parallel import default_workers
from cxrmate.inference.reporter import Reporter

from .batcher import Batcher
from .gate import HEALTH, REPORTS, error_response
from .schema import FAILURES, Health, Report, Study
from .uploads import data_url, read_uploads

NOTICE = "Research software, not a medical device. Its reports are often wrong. Never use them for patient care."


def build_api(plain: Reporter, agreeing: Reporter, batcher: Batcher, needs_token: bool) -> FastAPI:
    """`agreeing` answers the requests that ask for agreement."""
    api = FastAPI(
        title="cxrmate",
        version="1",
        description=f"Radiology reports from chest X-rays. {NOTICE}",
        docs_url=None,  # both viewers load their scripts from other sites
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    readers = ThreadPoolExecutor(default_workers())

    @api.head(HEALTH, include_in_schema=False)
    @api.get(HEALTH, operation_id="health")
    async def health() -> Health:
        """Answers once the model is loaded. It needs no token."""
        return Health()

    @api.post(
        REPORTS,
        operation_id="write_report",
        response_model=Report,
        response_model_exclude_unset=True,
        responses=FAILURES,
        dependencies=[Depends(HTTPBearer(scheme_name="token", auto_error=False))] * needs_token,  # the gate checks it
    )
    async def write_report(study: Annotated[Study, File()], response: Response) -> Any:
        """Writes the report of one study."""
        reporter = agreeing if study.agreement else plain
        try:
            loaded = await asyncio.wrap_future(readers.submit(read_uploads, reporter, study))
        except ValueError as error:
            raise HTTPException(422, str(error)) from None
        record = await batcher.record(reporter, loaded)
        if "error" in record:
            raise HTTPException(500, record["error"])
        if study.previews:
            record["previews"] = await asyncio.to_thread(lambda: list(map(data_url, loaded.images)))
        response.headers["Cache-Control"] = "no-store"
        return record

    @api.exception_handler(HTTPException)
    async def refuse(request: Request, error: HTTPException) -> Response:
        return error_response(error)

    @api.exception_handler(RequestValidationError)
    async def refuse_fields(request: Request, error: RequestValidationError) -> Response:
        causes = dict.fromkeys(map(_field_fault, error.errors()))
        return error_response(HTTPException(422, "; ".join(causes)))

    return api


def _field_fault(fault: dict[str, Any]) -> str:
    field = fault["loc"][1] if len(fault["loc"]) > 1 else "images"
    if field == "images":
        return "images: send each of the study's files in a field of this name"
    return f"{field}: {'no such field' if fault['type'] == 'extra_forbidden' else fault['msg']}"
