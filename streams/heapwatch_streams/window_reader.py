"""Reads every partition of the windows topic, giving each whole commit once."""

import json
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kafka import TopicPartition
from kafka.errors import OffsetOutOfRangeError

from heapwatch_core import kafka, metrics
from heapwatch_core.aggregates.rows import WindowParts
from heapwatch_core.clock import MILLISECOND_NS, SECOND_NS
from heapwatch_core.directory import Directory
from heapwatch_core.partition_log import offset_range
from heapwatch_core.topics import ensure_topic, topic_shapes
from heapwatch_streams.marks import Marks
from heapwatch_streams.own_losses import count_loss
from heapwatch_streams.settings import WorkerSettings
from heapwatch_streams.window_messages import WindowDecoder, WindowMessage, joined
from heapwatch_streams.windows import OpenWindows

_TOPIC_CHECK_SECONDS = 15
_MOST_BYTES_PER_READ = 64 << 20
_BAD_MESSAGE = "bad message on the windows topic"


class Place(NamedTuple):
    """How far a partition has been applied."""

    topic_id: str = ""
    offset: int = 0
    lineage: int = 0
    number: int = 0


@dataclass
class _Partition:
    place: Place
    unfinished: list[WindowMessage] = field(default_factory=list)


class WindowReader:
    """`places` is what earlier calls of `read` gave, to be stored together with the rows."""

    def __init__(self, settings: WorkerSettings, places: Mapping[str, str]) -> None:
        self._topic = settings.windows_topic
        self._shapes = topic_shapes(settings)
        self._partitions = {int(key): _Partition(Place(*json.loads(text))) for key, text in places.items()}
        self._decoder = WindowDecoder(Directory(settings).writer_schemas)
        self._losses = OpenWindows(settings.window_ns, Marks())
        self._topic_checked = float("-inf")
        self._moved: set[int] = set()
        with kafka.errors_explained(settings), ExitStack() as clients:
            self._admin = clients.enter_context(closing(kafka.admin_client(settings)))
            events = ensure_topic(self._admin, settings.events_topic, self._shapes)
            ensure_topic(self._admin, settings.catalog_topic, self._shapes)
            self._shapes[self._topic] = self._shapes[self._topic]._replace(partitions=events.partitions)
            consumer = kafka.consumer(settings, max_partition_fetch_bytes=8 << 20)
            self._consumer = clients.enter_context(closing(consumer))
            self._clients = clients.pop_all()

    def close(self) -> None:
        self._clients.close()

    def read(self, now_ns: int) -> tuple[list[WindowParts], dict[str, str]]:
        """The commits that have become whole, and the places that moved. It waits for a moment at most."""
        if time.monotonic() > self._topic_checked + _TOPIC_CHECK_SECONDS:
            self._check_topic(now_ns)
        commits: list[WindowParts] = []
        read_bytes, lag_ns = 0, 0
        while read_bytes < _MOST_BYTES_PER_READ and (fetched := self._poll(now_ns)):
            lag_ns = 0
            for partition, records in fetched.items():
                commits += filter(None, (self._take(record, now_ns) for record in records))
                read_bytes += sum(len(record.value or b"") for record in records)
                unread = max((self._consumer.highwater(partition) or 0) - records[-1].offset - 1, 0)
                metrics.LAG_MESSAGES.labels(self._topic, partition.partition).set(unread)
                lag_ns = max(lag_ns, now_ns - records[-1].timestamp * MILLISECOND_NS if unread else 0)
            if not lag_ns:
                break
        metrics.LAG_SECONDS.set(lag_ns / SECOND_NS)
        moved, self._moved = self._moved, set()
        places = {str(number): json.dumps(self._partitions[number].place) for number in moved}
        return [*commits, self._losses.close()] if places else [], places

    def _poll(self, now_ns: int) -> dict[TopicPartition, list[Any]]:
        try:
            fetched: dict[TopicPartition, list[Any]] = self._consumer.poll(timeout_ms=200)
        except OffsetOutOfRangeError:
            self._check_topic(now_ns, rewind=True)
            return {}
        return fetched

    def _check_topic(self, now_ns: int, *, rewind: bool = False) -> None:
        topic = ensure_topic(self._admin, self._topic, self._shapes)
        self._topic_checked = time.monotonic()
        assigned = [TopicPartition(self._topic, number) for number in range(topic.partitions)]
        same_topic = all(state.place.topic_id == topic.id for state in self._partitions.values())
        if same_topic and set(assigned) == self._consumer.assignment() and not rewind:
            return
        self._consumer.assign(assigned)
        self._partitions = {
            number: self._partitions.get(number, _Partition(Place())) for _, number in assigned
        }
        for partition in assigned:
            state, held = self._partitions[partition.partition], offset_range(self._consumer, partition)
            # Numbers, not offsets, say what was applied and what was lost, so reading again is harmless.
            if state.place.topic_id != topic.id or not held.start <= state.place.offset <= held.stop:
                state.place = state.place._replace(topic_id=topic.id, offset=held.start)
            state.unfinished = []
            self._consumer.seek(partition, state.place.offset)

    def _take(self, record: Any, now_ns: int) -> WindowParts | None:
        state = self._partitions[record.partition]
        message = self._decoder.decode(record.value or b"")
        commit = self._join(state, message, now_ns) if message else None
        if not state.unfinished:
            state.place = state.place._replace(offset=record.offset + 1)
            self._moved.add(record.partition)
        if not message:
            count_loss(self._losses, _BAD_MESSAGE, 1, now_ns)
        return commit

    def _join(self, state: _Partition, message: WindowMessage, now_ns: int) -> WindowParts | None:
        heading, place = message.heading, state.place
        latest = state.unfinished[-1].heading if state.unfinished else place
        if (heading.lineage, heading.number) <= (latest.lineage, latest.number):
            return None
        if heading.number == heading.first_number:
            state.unfinished = [message]
        elif state.unfinished and (heading.lineage, heading.number) == (latest.lineage, latest.number + 1):
            state.unfinished.append(message)
        else:
            return None
        if heading.number < heading.last_number:
            return None
        if place.number and heading.first_number > place.number + 1:
            count_loss(self._losses, "window messages lost", heading.first_number - place.number - 1, now_ns)
        if (commit := joined(state.unfinished)) is None:
            count_loss(self._losses, _BAD_MESSAGE, len(state.unfinished), now_ns)
        state.unfinished = []
        state.place = place._replace(lineage=heading.lineage, number=heading.number)
        return commit
