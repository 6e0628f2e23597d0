"""What a source of live events implements."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from heapwatch_schemas.envelope import Batch, Process, stable_id
from heapwatch_schemas.events import Event


class Source(Protocol):
    """A runtime's folder offers these from `live.py`, through `sources(host: Host) -> list[Source]`."""

    def poll(self, now_ns: int) -> Iterator[Batch]:
        """What is new since the last call, all on the wall clock.

        It is called about once a second, from one thread, and must not wait on a slow peer.
        """


class PolledChannel:
    """Gives identity to what is sampled and not read from a file: its position is the time of the reading."""

    def __init__(self, process: Process, channel: str, baseline_ns: int) -> None:
        self.process = process
        self._segment = stable_id(process.id, channel)
        self._through = baseline_ns

    def position(self, now_ns: int) -> int:
        """The position for the next batch's events. It rises even if the clock is set back."""
        return max(now_ns, self._through + 1)

    def batch(self, events: Sequence[Event]) -> Batch:
        after, self._through = self._through, events[-1].position
        return Batch(self.process, self._segment, after, self._through, list(events))
