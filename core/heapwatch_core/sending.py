"""Sends messages to Kafka, and waits until they are safe."""

from collections.abc import Iterable
from typing import NamedTuple

from heapwatch_core import kafka, metrics
from heapwatch_core.kafka_network import abandon
from heapwatch_core.settings import KafkaSettings

# Every caller tries again by itself, so the client gives up early and the trouble shows in /healthz.
_DELIVERY_SECONDS = 30
_OPTIONS = {
    "request_timeout_ms": 10_000,
    "max_block_ms": 10_000,
    "delivery_timeout_ms": _DELIVERY_SECONDS * 1000,
    # They are 0.1 s apart. If they lasted until the timeout, that would hide the broker's own answer.
    "retries": 50,
}


class Outgoing(NamedTuple):
    value: bytes
    key: bytes | None = None
    headers: list[tuple[str, bytes]] | None = None
    partition: int | None = None


class Sender:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._producer = kafka.producer(settings, **_OPTIONS)

    def send(self, topic: str, messages: Iterable[Outgoing]) -> None:
        """Returns once every in-sync replica has them all. If it raises, any of them may have arrived."""
        with kafka.errors_explained(self._settings, f"cannot publish to {topic}"):
            sent = [self._producer.send(topic, *message) for message in messages]
            for acknowledgement in sent:
                # The client's own timeout does not run while it waits for a producer id.
                acknowledgement.get(_DELIVERY_SECONDS)
        metrics.MESSAGES_PUBLISHED.labels(topic).inc(len(sent))

    def close(self) -> None:
        abandon(self._producer)
