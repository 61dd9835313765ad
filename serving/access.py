"""Who may use the server."""

import base64
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from secrets import compare_digest
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

TOKEN_VARIABLE = "CXRMATE_TOKEN"


@dataclass(frozen=True)
class Access:
    """Without a token, only this machine, unless the server is `open`: behind a proxy that decides who enters."""

    token: str | None = None
    open: bool = False

    def check_address(self, host: str) -> None:
        if not (self.token or self.open or is_loopback(host)):
            raise ValueError(f"other machines can reach {host!r}, so it needs a token: set {TOKEN_VARIABLE}")

    def check_request(self, headers: Headers) -> None:
        host = headers.get("host", "")
        if self.token:
            if not compare_digest(_offered_token(headers), self.token.encode()):
                cause = "this server needs its token: send it as a bearer token, or as the password in a browser"
                raise HTTPException(401, cause, {"WWW-Authenticate": 'Basic realm="cxrmate", charset="UTF-8"'})
        elif not self.open and not is_loopback(_host_name(host)):  # any site can point a name of its own at loopback
            raise HTTPException(403, "without a token, this server answers only to localhost")
        origin = headers.get("origin")
        if origin and origin.partition("://")[2] != host and headers.get("sec-fetch-site") != "same-origin":
            raise HTTPException(403, "pages of other sites may not use this server")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _host_name(host: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname or ""
    return ""


def _offered_token(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""
