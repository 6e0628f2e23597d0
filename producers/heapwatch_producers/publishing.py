"""Publishes one host's batches to the events topic."""

from collections.abc import Sequence
from contextlib import closing

from heapwatch_core import kafka, metrics
from heapwatch_core.directory import Directory
from heapwatch_core.settings import KafkaSettings
from heapwatch_core.topics import ensure_topic, topic_shapes
from heapwatch_schemas.envelope import Batch, stable_id
from heapwatch_schemas.framing import encode_record


class Publisher:
    def __init__(self, settings: KafkaSettings, host: str) -> None:
        self._topic, self._key = settings.events_topic, host.encode()
        with closing(kafka.admin_client(settings)) as admin:
            ensure_topic(admin, settings.catalog_topic, topic_shapes(settings))
            events_topic = ensure_topic(admin, self._topic, topic_shapes(settings))
        directory = Directory(settings)
        self._header = directory.announce("Envelope", self._topic)
        self._partition = stable_id(host) % directory.routing_count(events_topic)
        self._producer = kafka.producer(settings)

    def publish(self, batches: Sequence[Batch]) -> None:
        """Returns once Kafka has acknowledged them all."""
        for batch in batches:
            body = encode_record("Envelope", {"batches": [batch.as_record()]})
            self._producer.send(self._topic, self._header + body, self._key, partition=self._partition).get()
            metrics.MESSAGES_PUBLISHED.labels(self._topic).inc()

    def close(self) -> None:
        self._producer.close()
