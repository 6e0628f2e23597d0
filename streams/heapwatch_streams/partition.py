"""One partition of the events topic, from its messages to its committed and published windows."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from heapwatch_core.clock import MILLISECOND_NS, SECOND_NS
from heapwatch_core.errors import HeapwatchError
from heapwatch_streams.broker import Broker
from heapwatch_streams.decoding import Rejected
from heapwatch_streams.marks import Marks
from heapwatch_streams.own_losses import count_loss
from heapwatch_streams.redis_state import Held, RedisState
from heapwatch_streams.settings import WindowSettings
from heapwatch_streams.windows import OpenWindows

_LOG_APPEND_TIME = 1
# A flood of late events is committed early, to bound memory and the size of a commit.
_MOST_LATE_EVENTS = 150_000


class Partition:
    """After any error it is to be thrown away: its memory may be ahead of Redis."""

    def __init__(self, number: int, state: RedisState, broker: Broker, settings: WindowSettings) -> None:
        self.number, self.state, self._broker = number, state, broker
        self._grace_ns = round(settings.grace_seconds * SECOND_NS)
        held = state.claim()
        self.head = state.head
        self.windows = OpenWindows(settings.window_ns, Marks(state.load_marks))
        self.windows.samples, self.windows.processes, self._outbox = held
        self._last_heard = time.monotonic_ns()

    def resume(self) -> None:
        """Makes sure that Redis has not lost commits, and finishes publishing the last one."""
        published = self._broker.last_published(self.number)
        if published and (published.lineage, published.number) > (self.head.lineage, self.head.last_number):
            self.state.confirm_owner()
            raise HeapwatchError(
                f"Redis has lost commits of partition {self.number}, so events would be counted twice: "
                "stop every worker, run `heapwatch worker --recover`, and start them again"
            )
        if not published or (published.lineage, published.number) != (
            self.head.lineage,
            self.head.last_number,
        ):
            self._broker.publish_windows(self.number, self._outbox)
        self._outbox = []

    def check_input(self, topic_id: str) -> None:
        """Moves the offset if the log no longer has it. Reading again is safe: the marks see to that."""
        head, held = self.head, self._broker.event_offsets(self.number)
        if head.topic_id == topic_id and held.start <= head.offset <= held.stop:
            return
        if head.topic_id == topic_id and head.offset < held.start:
            self._count_loss("messages lost to retention", held.start - head.offset)
        elif head.topic_id:
            self._count_loss("events topic recreated or truncated", 1)
        self.head = head._replace(topic_id=topic_id, offset=held.start)

    def take(self, records: Sequence[Any]) -> list[tuple[Any, Rejected]]:
        """Adds records, which follow on from the offset, to their windows. Gives back the bad ones."""
        if records[-1].timestamp_type == _LOG_APPEND_TIME:
            arrival_ns = np.array([record.timestamp for record in records], np.int64) * MILLISECOND_NS
        else:
            # The timestamps are the agents' own, and one wrong clock would close everyone's windows.
            arrival_ns = np.full(len(records), time.time_ns())
        broker_time_ns = max(self.head.broker_time_ns, int(arrival_ns[-1]))
        self.head = self.head._replace(offset=records[-1].offset + 1, broker_time_ns=broker_time_ns)
        self._last_heard = time.monotonic_ns()
        letters = []
        for outcome in self._broker.envelopes.decode([record.value or b"" for record in records]):
            if isinstance(outcome, Rejected):
                letters.append((records[outcome.message], outcome))
            else:
                self.windows.add(outcome.batches, arrival_ns[outcome.message])
        for reason, count in Counter(rejected.reason for _, rejected in letters).items():
            self._count_loss(f"bad message: {reason}", count)
        return letters

    def close_due(self, *, caught_up: bool) -> None:
        """Commits once a window has ended by the broker's clock. With nothing to read, that clock runs on."""
        quiet_ns = time.monotonic_ns() - self._last_heard if caught_up else 0
        until_ns = self.head.broker_time_ns + quiet_ns - self._grace_ns
        until_ns -= until_ns % self.windows.width_ns
        if not self.windows.held_events() and self.head == self.state.head:
            return
        # After a restart the clock runs on from the last message, so it can be behind the last close.
        ended = until_ns > self.head.closed_until_ns or quiet_ns > self.windows.width_ns + self._grace_ns
        if ended or self.windows.due_events(until_ns) > _MOST_LATE_EVENTS:
            self._commit(max(until_ns, self.head.closed_until_ns))

    def save(self, outbox: list[bytes]) -> None:
        held = Held(self.windows.samples, self.windows.processes, outbox)
        self.state.commit(self.head, held, self.windows.marks.changes())
        self.windows.marks.committed()
        self.head = self.state.head

    def _commit(self, until_ns: int) -> None:
        head = self.head._replace(closed_until_ns=until_ns, lineage=self.head.lineage or time.time_ns())
        if head == self.state.head:
            return
        parts = self.windows.close(until_ns)
        outbox = self._broker.window_encoder.encode(
            parts, head.lineage, head.last_number + 1, head.offset, until_ns
        )
        self.head = head._replace(last_number=head.last_number + len(outbox))
        self.save(outbox)
        # A crash here leaves the messages in Redis, and the next owner publishes them.
        self._broker.publish_windows(self.number, outbox)

    def _count_loss(self, reason: str, records: int) -> None:
        if not self.head.broker_time_ns:
            self.head = self.head._replace(broker_time_ns=time.time_ns())
        count_loss(self.windows, reason, records, self.head.broker_time_ns)
