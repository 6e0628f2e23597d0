"""Sends the spool's messages to the events topic."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing, suppress

from kafka.errors import KafkaError

from heapwatch_core import kafka, metrics
from heapwatch_core.directory import Directory
from heapwatch_core.errors import UnavailableError
from heapwatch_core.settings import KafkaSettings
from heapwatch_core.topics import TopicFacts, ensure_topic, topic_shapes
from heapwatch_producers.spool import Message, Spool
from heapwatch_schemas.envelope import stable_id

# A topic that is made anew can have another number of partitions, or lack our schema.
_CHECK_TOPICS_SECONDS = 30
# The spool does the waiting, so the client gives up early and the trouble shows in /healthz.
_TIMEOUTS = {"request_timeout_ms": 10_000, "delivery_timeout_ms": 15_000, "max_block_ms": 10_000}

_log = logging.getLogger(__name__)


def _topics(settings: KafkaSettings) -> list[TopicFacts]:
    with closing(kafka.admin_client(settings)) as admin:
        names = settings.catalog_topic, settings.events_topic
        return [ensure_topic(admin, name, topic_shapes(settings)) for name in names]


class _Connection:
    def __init__(self, settings: KafkaSettings) -> None:
        self._topic = settings.events_topic
        self.topics, self.checked = _topics(settings), time.monotonic()
        directory = Directory(settings)
        self._header = directory.announce("Envelope", self._topic)
        self._partitions = directory.routing_count(self.topics[1])
        self._producer = kafka.producer(settings, **_TIMEOUTS)

    def send(self, messages: Sequence[Message]) -> None:
        """Returns once every in-sync replica has them all."""
        sent = [
            self._producer.send(
                self._topic, self._header + body, host.encode(), partition=stable_id(host) % self._partitions
            )
            for _, host, body in messages
        ]
        for acknowledgement in sent:
            acknowledgement.get(timeout=2 * _TIMEOUTS["delivery_timeout_ms"] / 1000)
        metrics.MESSAGES_PUBLISHED.labels(self._topic).inc(len(sent))

    def close(self) -> None:
        with suppress(KafkaError):
            self._producer.close(timeout=0)


class Publisher:
    """It connects when it is first run, and again after any error."""

    def __init__(self, settings: KafkaSettings, spool: Spool) -> None:
        # A mistake in these is reported at once, and not taken for an outage.
        kafka.bootstrap_servers(settings)
        kafka.security(settings)
        self._settings, self._spool = settings, spool
        self._connection: _Connection | None = None

    def publish(self, wait_seconds: float = 1) -> None:
        """Sends the oldest messages, or waits a little for some."""
        try:
            self._connection = self._connection or _Connection(self._settings)
            if messages := self._spool.oldest(wait_seconds):
                self._checked(self._connection).send(messages)
                self._spool.remove_through(messages[-1].number)
        except Exception as error:
            self.close()
            if isinstance(error, KafkaError):
                raise UnavailableError(f"cannot publish to {self._settings.events_topic}: {error}") from error
            raise

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _checked(self, connection: _Connection) -> _Connection:
        if time.monotonic() - connection.checked > _CHECK_TOPICS_SECONDS:
            connection.checked = time.monotonic()
            if [topic.id for topic in _topics(self._settings)] != [topic.id for topic in connection.topics]:
                _log.warning("the events or catalog topic was made anew: what it held is lost")
                self.close()
                connection = self._connection = _Connection(self._settings)
        return connection
