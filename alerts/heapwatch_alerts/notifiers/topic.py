"""Publishes alerts to Kafka as Avro, keyed by their id."""

from contextlib import closing
from typing import Any

from kafka import KafkaProducer
from kafka.errors import KafkaError

from heapwatch_alerts.model import Alert
from heapwatch_core import kafka, metrics
from heapwatch_core.directory import Directory
from heapwatch_core.errors import HeapwatchError, UnavailableError
from heapwatch_core.settings import KafkaSettings
from heapwatch_core.topics import ensure_topic, topic_shapes
from heapwatch_schemas.framing import encode_record

_ACKNOWLEDGE_SECONDS = 30


def _record(alert: Alert, now_ns: int) -> dict[str, Any]:
    return vars(alert) | {"sent_ns": now_ns, "findings": list(map(vars, alert.findings))}


class AlertTopic:
    """Connects when there is first something to say."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._producer: KafkaProducer | None = None
        self._header = b""

    def send(self, alert: Alert, now_ns: int) -> None:
        topic = self._settings.alerts_topic
        try:
            producer = self._producer = self._producer or self._connect()
            message = self._header + encode_record("Alert", _record(alert, now_ns))
            producer.send(topic, message, alert.id.encode()).get(_ACKNOWLEDGE_SECONDS)
        except (KafkaError, HeapwatchError) as error:
            metrics.DELIVERIES.labels("kafka", "failed").inc()
            if self._producer:
                self._producer.close(timeout=0)
                self._producer = None
            # No trouble with this one feed may stop the server, which has others to page by.
            raise UnavailableError(f"cannot publish to {topic}: {error}") from error
        metrics.DELIVERIES.labels("kafka", "ok").inc()

    def _connect(self) -> KafkaProducer:
        settings = self._settings
        with closing(kafka.admin_client(settings)) as admin:
            for topic in (settings.alerts_topic, settings.catalog_topic):
                ensure_topic(admin, topic, topic_shapes(settings))
        self._header = Directory(settings).announce("Alert", settings.alerts_topic)
        return kafka.producer(settings)
