"""An HTTP receiver that is left alone for a while after each failure."""

from pathlib import Path
from typing import Any

import httpx

from heapwatch_core import metrics
from heapwatch_core.backoff import Backoff
from heapwatch_core.errors import HeapwatchError, UnavailableError
from heapwatch_core.tls import tls_context

# These refuse the body itself, so sending it again cannot help. Other faults may be mended at the far end.
_BODY_REFUSED = {400, 413, 422}
_LONGEST_BACKOFF_SECONDS = 30
_FIXES = {401: ": check its token", 403: ": check its token", 404: ": check its URL"}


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
        headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self._client = httpx.Client(
            headers=headers, verify=tls_context(ca_file) if ca_file else True, timeout=10
        )
        # Any other part of the address may hold a secret.
        self.name = f"{target} at {self._url.netloc.decode()}"
        self._target = target
        self._backoff = Backoff(_LONGEST_BACKOFF_SECONDS)
        self._trouble = ""

    def post(self, body: Any, now_ns: int, headers: dict[str, str] | None = None) -> bool:
        """True if the body was taken, False if refused for good. Otherwise raises UnavailableError."""
        if self._backoff.is_waiting(now_ns):
            raise UnavailableError(self._trouble)
        try:
            with self._client.stream("POST", self._url, json=body, headers=headers) as response:
                pass
        except httpx.RequestError as error:
            raise self._failed(f"does not answer ({type(error).__name__})", now_ns, "") from None
        if not response.is_success and response.status_code not in _BODY_REFUSED:
            trouble = f"answers {response.status_code}{_FIXES.get(response.status_code, '')}"
            raise self._failed(trouble, now_ns, response.headers.get("Retry-After", ""))
        self._backoff.reset()
        metrics.DELIVERIES.labels(self._target, "ok" if response.is_success else "refused").inc()
        return response.is_success

    def _failed(self, trouble: str, now_ns: int, retry_after: str) -> UnavailableError:
        metrics.DELIVERIES.labels(self._target, "failed").inc()
        self._backoff.fail(now_ns, retry_after)
        self._trouble = f"the {self.name} {trouble}"
        return UnavailableError(self._trouble)
