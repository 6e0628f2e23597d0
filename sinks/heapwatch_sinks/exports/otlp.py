"""Sends the figures by OTLP/HTTP. They are running totals, so a request that is lost loses no event."""

import gzip
import json
import re
import uuid
from collections import deque
from urllib.parse import unquote

import httpx
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse

from heapwatch_core import metrics
from heapwatch_core.backoff import Backoff
from heapwatch_core.clock import SECOND_NS
from heapwatch_core.errors import HeapwatchError, UnavailableError
from heapwatch_core.secrets import secret_text
from heapwatch_sinks.exports.figures import FigureReader
from heapwatch_sinks.exports.otlp_messages import Origin, otlp_requests
from heapwatch_sinks.history.store import History
from heapwatch_sinks.settings import SinkSettings

# The protocol forbids a retry after any other status.
_RETRYABLE = {429, 502, 503, 504}
_LONGEST_BACKOFF_SECONDS = 90
_PATH = "/v1/metrics"
_MOST_ANSWER_BYTES = 64 << 10
_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+)\s*=\s*([ -~]*)", re.ASCII)


def parse_headers(text: str) -> dict[str, str]:
    """Reads the form of OTEL_EXPORTER_OTLP_HEADERS, and also one header a line."""
    headers = {}
    for number, entry in enumerate(filter(str.strip, re.split(r"[,\n]", text)), 1):
        if not (match := _HEADER.fullmatch(unquote(entry).strip())):
            # Never quote it: any part may be the secret.
            raise HeapwatchError(f"header {number} of otlp_headers is not NAME=VALUE in printable ASCII")
        headers[match[1]] = match[2]
    return headers


class OtlpExporter:
    """Call `run` every second or so. It raises for as long as the last attempt has failed."""

    def __init__(self, history: History, figures: FigureReader, settings: SinkSettings) -> None:
        self._history, self._figures = history, figures
        self._period_ns = round(settings.otlp_period_seconds * SECOND_NS)
        url = httpx.URL(str(settings.otlp_endpoint))
        self._url = url.copy_with(path=url.path.rstrip("/").removesuffix(_PATH) + _PATH)
        # Any other part of the address may hold a secret.
        self._receiver = f"the OTLP receiver at {url.netloc.decode()}"
        headers = httpx.Headers(
            parse_headers(secret_text(settings.otlp_headers, settings.otlp_headers_file) or "")
        )
        headers.update({"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"})
        self._client = httpx.Client(headers=headers, timeout=10)
        self._unsent: deque[bytes] = deque()
        self._read_ns = 0
        self._backoff = Backoff(_LONGEST_BACKOFF_SECONDS)
        self._trouble: str | None = None

    def run(self, now_ns: int) -> None:
        if not self._backoff.is_waiting(now_ns):
            # Newer totals replace those that still wait. A clock that was set back must not stop them.
            if abs(now_ns - self._read_ns) >= self._period_ns:
                requests = otlp_requests(self._figures.read(now_ns), self._origin(now_ns), now_ns)
                self._unsent = deque(gzip.compress(request.SerializeToString(), 6) for request in requests)
                self._read_ns, self._trouble = now_ns, None
            while self._unsent and self._send(self._unsent[0], now_ns):
                self._unsent.popleft()
        if self._trouble:
            raise UnavailableError(f"{self._receiver} {self._trouble}")

    def _origin(self, now_ns: int) -> Origin:
        """Kept with the totals, so that it changes only when they start again."""
        if stored := self._history.progress("otlp").get("origin"):
            return Origin(*json.loads(stored))
        origin = Origin(uuid.uuid4().hex[:12], now_ns)
        self._history.store([], {"otlp": {"origin": json.dumps(origin)}})
        return origin

    def _send(self, body: bytes, now_ns: int) -> bool:
        """Whether the request is done with, be it taken or refused."""
        try:
            with self._client.stream("POST", self._url, content=body) as response:
                answer = next(response.iter_bytes(_MOST_ANSWER_BYTES), b"")
        except httpx.RequestError as error:
            # The library's message can quote a header, and a receiver's can echo one.
            self._retry_later(f"does not answer ({type(error).__name__})", now_ns, "")
            return False
        if response.status_code in _RETRYABLE:
            self._retry_later(
                f"answers {response.status_code}", now_ns, response.headers.get("Retry-After", "")
            )
            return False
        if self._backoff.failures:
            self._backoff.reset()
            self._trouble = None
        if not response.is_success:
            self._trouble = f"refuses with {response.status_code}: check otlp_endpoint and otlp_headers"
        elif rejected := _rejected_points(answer):
            self._trouble = f"rejects {rejected} points: its own log says why"
        else:
            metrics.DELIVERIES.labels("otlp", "ok").inc()
            return True
        metrics.DELIVERIES.labels("otlp", "refused").inc()
        return True

    def _retry_later(self, trouble: str, now_ns: int, retry_after: str) -> None:
        metrics.DELIVERIES.labels("otlp", "failed").inc()
        self._backoff.fail(now_ns, retry_after)
        self._trouble = trouble


def _rejected_points(answer: bytes) -> int:
    try:
        return ExportMetricsServiceResponse.FromString(answer).partial_success.rejected_data_points
    except DecodeError:
        return 0
