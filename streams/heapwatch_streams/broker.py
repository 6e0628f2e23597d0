"""What a worker asks of Kafka, apart from the fetches that Faust makes."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from typing import Any

from kafka import TopicPartition

from heapwatch_core import kafka
from heapwatch_core.directory import Directory
from heapwatch_core.errors import HeapwatchError
from heapwatch_core.partition_log import fetches, offset_range
from heapwatch_core.sending import Outgoing, Sender
from heapwatch_core.settings import KafkaSettings
from heapwatch_core.topics import TopicFacts, ensure_topic, topic_shapes
from heapwatch_schemas.framing import MAX_MESSAGE_BYTES
from heapwatch_streams.decoding import EnvelopeDecoder, Rejected
from heapwatch_streams.window_messages import Heading, WindowDecoder, WindowEncoder


class Broker:
    """Every method blocks, and raises KafkaError or UnavailableError when Kafka does not answer."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        with ExitStack() as clients:
            self._admin = clients.enter_context(closing(kafka.admin_client(settings)))
            self._shapes = topic_shapes(settings)
            self._check_topics()
            directory = Directory(settings)
            self.envelopes = EnvelopeDecoder(directory.writer_schemas)
            self.window_encoder = WindowEncoder(directory.announce("Windows", settings.windows_topic))
            self._window_decoder = WindowDecoder(directory.writer_schemas)
            self._consumer = clients.enter_context(closing(kafka.consumer(settings)))
            self._sender = clients.enter_context(closing(Sender(settings)))
            self._clients = clients.pop_all()

    def close(self) -> None:
        self._clients.close()

    def _check_topics(self) -> None:
        settings = self._settings
        ensure_topic(self._admin, settings.catalog_topic, self._shapes)
        ensure_topic(self._admin, settings.dead_letter_topic, self._shapes)
        count = self.events_topic().partitions
        self._shapes[settings.windows_topic] = self._shapes[settings.windows_topic]._replace(partitions=count)
        if ensure_topic(self._admin, settings.windows_topic, self._shapes).partitions < count:
            raise HeapwatchError(
                f"{settings.windows_topic} has fewer partitions than {settings.events_topic}: give it {count}"
            )

    def events_topic(self) -> TopicFacts:
        return ensure_topic(self._admin, self._settings.events_topic, self._shapes)

    def event_offsets(self, partition: int) -> range:
        return offset_range(self._consumer, TopicPartition(self._settings.events_topic, partition))

    def event_fetches(self, partition: int, offsets: range) -> Iterator[list[Any]]:
        return fetches(self._consumer, TopicPartition(self._settings.events_topic, partition), offsets)

    def last_published(self, partition: int) -> Heading | None:
        """The end of the newest whole commit on a partition of the windows topic.

        A frozen worker can repeat an old commit when it wakes, so the last one need not be the newest.
        """
        windows = TopicPartition(self._settings.windows_topic, partition)
        held = offset_range(self._consumer, windows)
        ends: set[Heading] = set()
        stop = held.stop
        while stop > held.start and len(ends) < 3:
            tail = range(max(stop - 8, held.start), stop)
            for records in fetches(self._consumer, windows, tail):
                messages = filter(
                    None, (self._window_decoder.decode(record.value or b"") for record in records)
                )
                ends |= {heading for heading, _ in messages if heading.number == heading.last_number}
            stop = tail.start
        return max(ends, default=None)

    def publish_windows(self, partition: int, messages: Sequence[bytes]) -> None:
        outgoing = [Outgoing(message, partition=partition) for message in messages]
        # The last stands for the whole commit, and the client would send it even after others had failed.
        for part in (outgoing[:-1], outgoing[-1:]):
            self._sender.send(self._settings.windows_topic, part)

    def publish_dead_letters(self, partition: int, letters: Sequence[tuple[Any, Rejected]]) -> None:
        outgoing = []
        for record, rejected in letters:
            place = f"{self._settings.events_topic}:{partition}:{record.offset}"
            facts = {"reason": rejected.reason, "detail": rejected.detail, "source": place}
            headers = [(f"heapwatch.{name}", text.encode()) for name, text in facts.items()]
            outgoing.append(Outgoing((record.value or b"")[:MAX_MESSAGE_BYTES], place.encode(), headers))
        self._sender.send(self._settings.dead_letter_topic, outgoing)
