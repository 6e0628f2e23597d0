"""The partitions that one worker owns. Faust says which they are, and fetches their records."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from typing import Any, NamedTuple

from heapwatch_core import metrics
from heapwatch_core.clock import SECOND_NS
from heapwatch_core.kafka import errors_explained
from heapwatch_core.redis import redis_client, redis_errors_explained
from heapwatch_streams.broker import Broker
from heapwatch_streams.partition import Partition
from heapwatch_streams.redis_state import FencedError, RedisState
from heapwatch_streams.settings import WorkerSettings

_log = logging.getLogger(__name__)
_INPUT_CHECK_SECONDS = 15


class Fetched(NamedTuple):
    from_offset: int
    records: Sequence[Any]
    end_offset: int | None


class Worker:
    """Its methods block. One that raises has dropped what it was working on, and may be called again."""

    def __init__(self, settings: WorkerSettings) -> None:
        self._settings = settings
        self.redis = redis_client(settings)
        self.broker = Broker(settings)
        self._partitions: dict[int, Partition] = {}
        self._input_checked = 0.0

    def close(self) -> None:
        self.broker.close()

    def read_offsets(self) -> dict[int, int]:
        return {number: partition.head.offset for number, partition in self._partitions.items()}

    def committed_offsets(self) -> dict[int, int]:
        return {number: partition.state.head.offset for number, partition in self._partitions.items()}

    def claim(self, number: int) -> Partition:
        state = RedisState(self.redis, self._settings.redis_prefix, number)
        return Partition(number, state, self.broker, self._settings)

    def step(self, assigned: Set[int], fetched: Mapping[int, Fetched]) -> None:
        for number in self._partitions.keys() - assigned:
            # What was not committed is read again by the next owner.
            del self._partitions[number]
            metrics.LAG_MESSAGES.remove(self._settings.events_topic, number)
        check_due = time.monotonic() > self._input_checked + _INPUT_CHECK_SECONDS
        lags_ns = [0]
        for number in sorted(assigned):
            with self._dropped_on_error(number):
                if number not in self._partitions:
                    self._take_over(number)
                elif number in fetched:
                    lags_ns.append(self._advance(self._partitions[number], fetched[number], check_due))
        metrics.LAG_SECONDS.set(max(lags_ns) / SECOND_NS)
        if check_due:
            self._input_checked = time.monotonic()

    def _take_over(self, number: int) -> None:
        partition = self.claim(number)
        partition.resume()
        partition.check_input(self.broker.events_topic().id)
        self._partitions[number] = partition
        _log.info("took over partition %d at offset %d", number, partition.head.offset)

    def _advance(self, partition: Partition, fetched: Fetched, check_due: bool) -> int:
        """Gives how far the partition is behind, in nanoseconds."""
        from_offset, records, end_offset = fetched
        if check_due or (records and records[0].offset != partition.head.offset):
            partition.check_input(self.broker.events_topic().id)
        # A gap that the check let stand is a transaction's marker. If the offset moved, we fetch again.
        if records and (partition.head.offset != from_offset or records[0].offset < from_offset):
            records = []
        if records:
            self.broker.publish_dead_letters(partition.number, partition.take(records))
        lag_messages = max((end_offset or 0) - partition.head.offset, 0)
        metrics.LAG_MESSAGES.labels(self._settings.events_topic, partition.number).set(lag_messages)
        partition.close_due(caught_up=not records or not lag_messages)
        return max(time.time_ns() - partition.head.broker_time_ns, 0) if records and lag_messages else 0

    @contextmanager
    def _dropped_on_error(self, number: int) -> Iterator[None]:
        try:
            with errors_explained(self._settings), redis_errors_explained(self.redis):
                yield
        except FencedError:
            _log.info("partition %d was claimed elsewhere", number)
            self._partitions.pop(number, None)
        except BaseException:
            self._partitions.pop(number, None)
            raise
