"""Puts all of a finished run's events on one clock."""

from dataclasses import dataclass

from heapwatch_core.clock import SECOND_NS
from heapwatch_schemas.envelope import Batch
from heapwatch_schemas.events import Clock, Event, GcPause, ProcessInfo, Skipped

# Names the clock of a run that has no wall time. With "none", a second stands for one pause.
CLOCK_LABEL = "heapwatch.clock"


@dataclass
class _Run:
    clock: Clock
    time_ns: int


class Timelines:
    """A run takes the clock of its first measurement. An event on another takes its neighbour's time."""

    def __init__(self) -> None:
        self._runs: dict[int, _Run] = {}

    def place(self, batch: Batch) -> Batch:
        run = self._runs.get(batch.process.id)
        if run is None:
            measured = (event for event in batch.events if not isinstance(event, ProcessInfo | Skipped))
            first = next(measured, batch.events[0])
            run = self._runs[batch.process.id] = _Run(first.clock, first.time or 0)
        events = batch.events
        if run.clock != "none" and {event.clock for event in events} == {run.clock}:
            run.time_ns = events[-1].time or 0
        else:
            events = _timed(events, run)
        labels = batch.process.labels | {CLOCK_LABEL: run.clock}
        return batch._replace(process=batch.process._replace(labels=labels), events=events)


def _timed(events: list[Event], run: _Run) -> list[Event]:
    timed = []
    for event in events:
        if event.clock == run.clock and event.time is not None:
            run.time_ns = event.time
        elif run.clock == "none" and isinstance(event, GcPause):
            run.time_ns += SECOND_NS
        timed.append(event._replace(time=run.time_ns))
    return timed
