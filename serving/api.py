"""The HTTP API."""

import asyncio
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Annotated, Any

from fastapi import Depends, FastAPI, File, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from cxrmate.decoding.sections import report_text
from cxrmate.imaging.readers import study_readers
from cxrmate.inference.mentions import READ_FINDINGS, mentions
from cxrmate.inference.reporter import Reporter
from cxrmate.inference.settings import Record

from .batcher import Batcher
from .gate import HEALTH, REPORTS, error_response
from .schema import FAILURES, Health, Report, StudyForm
from .uploads import NoImageLeftError, read_uploads

NOTICE = "Research software, not a medical device. Its reports are often wrong. Never use them for patient care."


def build_api(agreeing: Reporter, batcher: Batcher, needs_token: bool) -> FastAPI:
    """`agreeing` has the settings of the requests that ask for agreement."""
    api = FastAPI(
        title="cxrmate",
        version="1",
        description=f"Radiology reports from chest X-rays. {NOTICE}",
        docs_url=None,  # both viewers load their scripts from other sites
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    readers = study_readers()
    head_findings = agreeing.model.config.finding_labels

    @cache
    def reporter_with(agreement: bool, locate: bool) -> Reporter:
        reporter = copy(agreeing)  # so a consensus metric is loaded once
        settings = agreeing.settings if agreement else agreeing.settings.without_agreement()
        reporter.settings = replace(settings, locate=locate)
        return reporter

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
    async def write_report(form: Annotated[StudyForm, File()], response: Response) -> Any:
        """Writes the report of one study."""
        # Locating is what tells that a sentence states a finding which the labeller cannot read.
        reporter = reporter_with(form.agreement, form.locate or (form.mentions and bool(head_findings)))
        try:
            loaded, extras = await asyncio.wrap_future(readers.submit(read_uploads, reporter, form))
        except NoImageLeftError as error:
            return JSONResponse({"error": str(error), "refused": [each.model_dump() for each in error.refused]}, 422)
        except ValueError as error:
            raise HTTPException(422, str(error)) from None
        record = await batcher.record(reporter, loaded)
        if "error" in record:
            raise HTTPException(500, record["error"])
        if form.mentions:
            record["mentions"] = _mentions(record, head_findings)
        response.headers["Cache-Control"] = "no-store"
        return record | extras

    @api.exception_handler(HTTPException)
    async def refuse(request: Request, error: HTTPException) -> Response:
        if error.status_code == 404:
            error = HTTPException(404, "no such address; /openapi.json describes the API")
        return error_response(error)

    @api.exception_handler(RequestValidationError)
    async def refuse_fields(request: Request, error: RequestValidationError) -> Response:
        causes = dict.fromkeys(map(_field_fault, error.errors()))
        return error_response(HTTPException(422, "; ".join(causes)))

    return api


def _mentions(record: Record, head_findings: list[str]) -> dict[str, str | None]:
    traced = {finding for entry in record.get("locations", []) for finding in entry["findings"]}
    return mentions(report_text(record), [*head_findings, *READ_FINDINGS], traced)


def _field_fault(fault: dict[str, Any]) -> str:
    field = fault["loc"][1] if len(fault["loc"]) > 1 else "images"
    if field in ("images", "prior_images"):
        return f"{field}: send each of the study's files in a field of this name"
    return f"{field}: {'no such field' if fault['type'] == 'extra_forbidden' else fault['msg']}"
