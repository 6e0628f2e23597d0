"""Sends the spool's messages to the events topic."""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing

from heapwatch_core import kafka
from heapwatch_core.directory import Directory
from heapwatch_core.sending import Outgoing, Sender
from heapwatch_core.settings import KafkaSettings
from heapwatch_core.topics import TopicFacts, ensure_topic, topic_shapes
from heapwatch_producers.spool import Message, Spool
from heapwatch_schemas.envelope import stable_id

# A topic that is made anew can have another number of partitions, or lack our schema.
_CHECK_TOPICS_SECONDS = 30

_log = logging.getLogger(__name__)


class _Connection:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        with ExitStack() as clients:
            self._admin = clients.enter_context(closing(kafka.admin_client(settings)))
            self._topics, self._checked = self._described(), time.monotonic()
            directory = Directory(settings)
            self._header = directory.announce("Envelope", settings.events_topic)
            self._partitions = directory.routing_count(self._topics[1])
            self._sender = clients.enter_context(closing(Sender(settings)))
            self.close = clients.pop_all().close

    def is_outdated(self) -> bool:
        if time.monotonic() - self._checked < _CHECK_TOPICS_SECONDS:
            return False
        self._checked = time.monotonic()
        return [topic.id for topic in self._described()] != [topic.id for topic in self._topics]

    def send(self, messages: Sequence[Message]) -> None:
        outgoing = (
            Outgoing(self._header + body, host.encode(), partition=stable_id(host) % self._partitions)
            for _, host, body in messages
        )
        self._sender.send(self._settings.events_topic, outgoing)

    def _described(self) -> list[TopicFacts]:
        names = self._settings.catalog_topic, self._settings.events_topic
        return [ensure_topic(self._admin, name, topic_shapes(self._settings)) for name in names]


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
            with kafka.errors_explained(self._settings):
                self._connection = self._connection or _Connection(self._settings)
                if messages := self._spool.oldest(wait_seconds):
                    self._checked(self._connection).send(messages)
                    self._spool.remove_through(messages[-1].number)
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _checked(self, connection: _Connection) -> _Connection:
        if connection.is_outdated():
            _log.warning("the events or catalog topic was made anew: what it held is lost")
            self.close()
            connection = self._connection = _Connection(self._settings)
        return connection
