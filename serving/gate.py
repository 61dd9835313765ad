"""What every request passes before its body is read: access, the size limit and a place in the queue."""

import asyncio
import logging
import time
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .access import Access
from .batcher import Batcher, log_failure

REPORTS, HEALTH = "/v1/reports", "/health"
RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:",  # nothing from outside, and nothing inline
    "X-Content-Type-Options": "nosniff",
}
STALL_SECONDS = 30  # an upload that sends nothing for this long loses its place in the queue
DRAIN_SECONDS = 5


class Gate:
    def __init__(self, app: ASGIApp, access: Access, batcher: Batcher, max_request_mb: int) -> None:
        self.app, self.access, self.batcher, self.max_request_mb = app, access, batcher, max_request_mb

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        exchange, start = _Exchange(receive, send, self.max_request_mb), time.perf_counter()
        try:
            await self._pass(scope, exchange)
        except HTTPException as refusal:
            await error_response(refusal)(scope, exchange.receive, exchange.send)
        except Exception as error:
            failure = HTTPException(500, log_failure(error))
            if exchange.status is None:
                await error_response(failure)(scope, exchange.receive, exchange.send)
        if scope["path"] == REPORTS:
            logging.getLogger(__name__).info("%s %s in %.2f s", REPORTS, exchange.status, time.perf_counter() - start)
        await exchange.close()

    async def _pass(self, scope: Scope, exchange: "_Exchange") -> None:
        path, headers = scope["path"], Headers(scope=scope)
        if path != HEALTH:
            self.access.check_request(headers)
        if path != REPORTS or scope["method"] != "POST":
            return await self.app(scope, exchange.receive, exchange.send)
        exchange.check_size(int(headers.get("content-length", 0)))
        if not headers.get("content-type", "").lower().startswith("multipart/form-data"):
            raise HTTPException(415, "send multipart/form-data, with each file in a field named images")
        with self.batcher.place():
            await self.app(scope, exchange.receive, exchange.send)


def error_response(error: HTTPException) -> JSONResponse:
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


class _Exchange:
    """One request's messages. The response stays open until `close`."""

    def __init__(self, receive: Receive, send: Send, max_mb: int) -> None:
        self._receive, self._send, self.max_mb = receive, send, max_mb
        self.size, self.uploading = 0, True
        self.status: int | None = None

    def check_size(self, size: int) -> None:
        if size > self.max_mb * 2**20:
            raise HTTPException(413, f"the request is larger than the limit of {self.max_mb} MiB")

    async def receive(self) -> Message:
        try:
            async with asyncio.timeout(STALL_SECONDS if self.uploading else None):
                message = await self._receive()
        except TimeoutError:
            raise HTTPException(408, f"the upload sent nothing for {STALL_SECONDS} seconds") from None
        self.uploading = message.get("more_body", False)
        self.size += len(message.get("body", b""))
        self.check_size(self.size)
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            headers = MutableHeaders(scope=message)
            headers.update(RESPONSE_HEADERS)
            headers.setdefault("Cache-Control", "no-cache")  # an old script must not meet a new server
        await self._send({**message, "more_body": True})

    async def close(self) -> None:
        """Discards what is left of a refused upload: closing on it would reset the connection, and lose the answer."""
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                while self.uploading:
                    self.uploading = (await self._receive()).get("more_body", False)
        await self._send({"type": "http.response.body"})
