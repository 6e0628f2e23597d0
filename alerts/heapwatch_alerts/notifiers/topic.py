"""Publishes alerts to Kafka as Avro, keyed by their id."""

from contextlib import closing
from typing import Any

from heapwatch_alerts.model import Alert
from heapwatch_core import kafka, metrics
from heapwatch_core.directory import Directory
from heapwatch_core.errors import HeapwatchError, UnavailableError
from heapwatch_core.sending import Outgoing, Sender
from heapwatch_core.settings import KafkaSettings
from heapwatch_core.topics import ensure_topic, topic_shapes
from heapwatch_schemas.framing import encode_record


def _record(alert: Alert, now_ns: int) -> dict[str, Any]:
    return vars(alert) | {"sent_ns": now_ns, "findings": list(map(vars, alert.findings))}


class AlertTopic:
    """Connects when there is first something to say."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._sender: Sender | None = None
        self._header = b""

    def send(self, alert: Alert, now_ns: int) -> None:
        try:
            sender = self._sender = self._sender or self._connect()
            message = self._header + encode_record("Alert", _record(alert, now_ns))
            sender.send(self._settings.alerts_topic, [Outgoing(message, alert.id.encode())])
        except HeapwatchError as error:
            metrics.DELIVERIES.labels("kafka", "failed").inc()
            if self._sender:
                self._sender.close()
                self._sender = None
            # No trouble with this one feed may stop the server, which has others to page by.
            raise UnavailableError(str(error)) from error
        metrics.DELIVERIES.labels("kafka", "ok").inc()

    def _connect(self) -> Sender:
        settings = self._settings
        with kafka.errors_explained(settings), closing(kafka.admin_client(settings)) as admin:
            for topic in (settings.alerts_topic, settings.catalog_topic):
                ensure_topic(admin, topic, topic_shapes(settings))
            self._header = Directory(settings).announce("Alert", settings.alerts_topic)
        return Sender(settings)
