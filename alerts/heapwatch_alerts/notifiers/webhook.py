"""Posts one alert a request, as JSON."""

import html
import logging
from pathlib import Path

from heapwatch_alerts.model import Alert
from heapwatch_alerts.notifiers.endpoint import Endpoint

_log = logging.getLogger(__name__)
PAYLOAD_VERSION = 1


class Webhook:
    def __init__(self, url: str, token: str | None, ca_file: Path | None) -> None:
        self._endpoint = Endpoint("webhook", url, token, ca_file)

    def send(self, alert: Alert, now_ns: int) -> None:
        # Chat services show "text", and read < and > in it as markup.
        # The key is the same for every attempt at one notification.
        text = f"[{alert.state}] {alert.severity}: {alert.rule} on {alert.service}. {alert.summary}"
        body = {"version": PAYLOAD_VERSION, "text": html.escape(text, quote=False)} | alert.as_json()
        key = f"{alert.id}-{alert.since_ns}-{alert.state}-{alert.severity}"
        if not self._endpoint.post(body, now_ns, {"Idempotency-Key": key}):
            _log.warning("the %s refused an alert of %s as malformed", self._endpoint.name, alert.rule)
