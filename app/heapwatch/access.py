"""Who may call a role over HTTP."""

import base64
import hmac
import ipaddress
from collections.abc import Mapping
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

from heapwatch.listening import listen_address
from heapwatch.settings import Settings
from heapwatch_core.errors import HeapwatchError
from heapwatch_core.secrets import secret_text


class Refusal(NamedTuple):
    status: HTTPStatus
    reason: str
    headers: dict[str, str]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Access:
    def __init__(self, role: str, settings: Settings) -> None:
        self._token = secret_text(settings.token, settings.token_file)
        self._external = urlsplit(str(settings.external_url or ""))
        if not self._token and not is_loopback(listen_address(role, settings)[0]):
            raise HeapwatchError(
                f"{settings.listen} can be reached from other machines, so it needs a token: "
                "set HEAPWATCH_TOKEN or HEAPWATCH_TOKEN_FILE"
            )

    def refusal(self, method: str, path: str, headers: Mapping[str, str]) -> Refusal | None:
        """`headers` must take names in lower case."""
        if path == "/healthz":
            return None
        if self._is_cross_site(method, path, headers):
            return Refusal(HTTPStatus.FORBIDDEN, "requests from other sites are refused", {})
        if self._token:
            if hmac.compare_digest(_presented(headers.get("authorization", "")), self._token.encode()):
                return None
            challenge = {"WWW-Authenticate": 'Basic realm="heapwatch: any user name, and the token"'}
            return Refusal(
                HTTPStatus.UNAUTHORIZED, "give the token as a bearer token or a password", challenge
            )
        # With no token, a foreign name that resolves to loopback would let that site read everything.
        if not self._is_own_name(headers.get("host", "")):
            return Refusal(HTTPStatus.FORBIDDEN, "unknown host name: set external_url to use it", {})
        return None

    def _is_own_name(self, host_header: str) -> bool:
        try:
            name = urlsplit(f"//{host_header}").hostname
        except ValueError:
            return False
        return name is not None and (is_loopback(name) or name == self._external.hostname)

    def _is_cross_site(self, method: str, path: str, headers: Mapping[str, str]) -> bool:
        origin = headers.get("origin")
        if origin and origin.partition("://")[2] not in {headers.get("host"), self._external.netloc or None}:
            return True
        # A link in an alert opens the page from another site.
        opens_page = (method, path, headers.get("sec-fetch-dest")) == ("GET", "/", "document")
        return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not opens_page


def _presented(authorization: str) -> bytes:
    scheme, _, credentials = authorization.partition(" ")
    try:
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).partition(b":")[2]
        return credentials.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
    except ValueError:
        return b""
