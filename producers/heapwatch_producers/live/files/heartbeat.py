"""Says how a followed log is doing."""

from collections.abc import Iterator
from typing import NamedTuple

from heapwatch_core.clock import SECOND_NS
from heapwatch_producers.live.source import PolledChannel
from heapwatch_schemas.envelope import Batch, Process
from heapwatch_schemas.events import SourceStatus

HEARTBEAT_NS = 30 * SECOND_NS


class Status(NamedTuple):
    channel: str
    state: str
    advice: str | None


class Heartbeat:
    """All logs beat in the same second, so that an idle agent seldom has anything to send."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._channel: PolledChannel | None = None
        self._status: Status | None = None
        self._time_ns = 0

    def is_due(self, process: Process, status: Status, now_ns: int) -> bool:
        if self._channel is None or (self._channel.process.id, self._status) != (process.id, status):
            return True
        return status.state != "ended" and now_ns // HEARTBEAT_NS != self._time_ns // HEARTBEAT_NS

    def beat(
        self, process: Process, status: Status, lag_bytes: int, time_ns: int, now_ns: int
    ) -> Iterator[Batch]:
        if self._channel and self._channel.process.id != process.id:
            if self._status and self._status.state != "ended":
                yield self._batch(self._channel, self._status._replace(state="ended"), 0, now_ns, now_ns)
            self._channel, self._time_ns = None, 0
        self._channel = self._channel or PolledChannel(process, f"status:{self._source}", now_ns - 1)
        self._channel.process = process
        self._status, self._time_ns = status, max(time_ns, self._time_ns + 1)
        yield self._batch(self._channel, status, lag_bytes, self._time_ns, now_ns)

    def _batch(
        self, channel: PolledChannel, status: Status, lag_bytes: int, time_ns: int, now_ns: int
    ) -> Batch:
        stamp = channel.position(now_ns), time_ns
        return channel.batch(
            [
                SourceStatus(
                    *stamp, "wall", self._source, status.channel, status.state, lag_bytes, status.advice
                )
            ]
        )
