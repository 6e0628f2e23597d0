"""An HTTP receiver that is left alone for a while after each failure."""

import random
import ssl
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import Any

import httpx

from heapwatch_core import metrics
from heapwatch_core.clock import HOUR_NS, SECOND_NS
from heapwatch_core.errors import HeapwatchError, UnavailableError

# These refuse the body itself, so sending it again cannot help. Other faults may be mended at the far end.
_BODY_REFUSED = {400, 413, 422}
_LONGEST_BACKOFF_SECONDS = 30


class Endpoint:
    def __init__(self, target: str, url: str, token: str | None, ca_file: Path | None) -> None:
        try:
            self._url = httpx.URL(url.strip())
        except httpx.InvalidURL:
            self._url = httpx.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise HeapwatchError(f"bad setting {target}: give a URL that begins with http:// or https://")
        if token and not (token.isascii() and token.isprintable()):
            raise HeapwatchError(f"bad setting {target}_token: it must be one line of ASCII")
        try:
            verify = ssl.create_default_context(cafile=ca_file) if ca_file else True
        except OSError as error:
            raise HeapwatchError(f"{ca_file} must hold PEM certificates: {error}") from None
        headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self._client = httpx.Client(headers=headers, verify=verify, timeout=10)
        # Any other part of the address may hold a secret.
        self.name = f"{target} at {self._url.netloc.decode()}"
        self._target = target
        self._failures = self._wait_until_ns = 0
        self._trouble = ""

    def post(self, body: Any, now_ns: int, headers: dict[str, str] | None = None) -> bool:
        """True if the body was taken, False if refused for good. Otherwise raises UnavailableError."""
        if now_ns < self._wait_until_ns:
            raise UnavailableError(self._trouble)
        try:
            with self._client.stream("POST", self._url, json=body, headers=headers) as response:
                pass
        except httpx.RequestError as error:
            raise self._failed(f"does not answer ({type(error).__name__})", now_ns, "") from None
        if not response.is_success and response.status_code not in _BODY_REFUSED:
            raise self._failed(
                f"answers {response.status_code}", now_ns, response.headers.get("Retry-After", "")
            )
        self._failures = 0
        metrics.DELIVERIES.labels(self._target, "ok" if response.is_success else "refused").inc()
        return response.is_success

    def _failed(self, trouble: str, now_ns: int, retry_after: str) -> UnavailableError:
        metrics.DELIVERIES.labels(self._target, "failed").inc()
        seconds = min(2**self._failures, _LONGEST_BACKOFF_SECONDS) * random.uniform(0.5, 1)
        if retry_after.isdecimal() and len(retry_after) < 10:
            seconds = max(seconds, int(retry_after))
        elif date := parsedate_tz(retry_after):
            with suppress(ValueError, OverflowError):
                seconds = max(seconds, mktime_tz(date) - now_ns / SECOND_NS)
        self._wait_until_ns = now_ns + min(round(seconds * SECOND_NS), HOUR_NS)
        self._failures += 1
        self._trouble = f"the {self.name} {trouble}"
        return UnavailableError(self._trouble)
