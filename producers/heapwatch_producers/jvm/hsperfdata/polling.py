"""Polls the counters of a running JVM. They are read, never mapped, so nothing can touch the JVM."""

import os
import time
from io import FileIO

from heapwatch_producers.jvm.hsperfdata.counters import PROLOGUE_BYTES, Counters, Prologue
from heapwatch_producers.jvm.hsperfdata.readings import YOUNG, AgeTables, Reading
from heapwatch_producers.live.source import PolledChannel
from heapwatch_producers.reading.reader import Stamp
from heapwatch_schemas.envelope import Batch, Process
from heapwatch_schemas.events import Event


class CounterFile:
    """Raises ValueError while the JVM is still setting its counters up, and for damaged ones."""

    def __init__(self, file: FileIO) -> None:
        self._file = file
        self.counters = self._index()

    def _index(self) -> Counters:
        prologue = Prologue.read(os.pread(self._file.fileno(), PROLOGUE_BYTES, 0))
        if not prologue.is_ready:
            raise ValueError("not ready")
        return Counters(prologue, os.pread(self._file.fileno(), prologue.used_bytes, 0))

    def work_done(self) -> tuple[int, ...]:
        """Changes with each collection, and costs far less than a reading."""
        return self.counters.work_done(self._data())

    def reading(self) -> Reading:
        if Prologue.read(data := self._data()) != self.counters.prologue:
            self.counters = self._index()
            data = self._data()
        return Reading(self.counters.numbers(data), self.counters.texts_in(data))

    def _data(self) -> bytes:
        size_bytes = self.counters.prologue.used_bytes
        if len(data := os.pread(self._file.fileno(), size_bytes, 0)) < size_bytes:
            raise ValueError("cut short")
        return data


class CounterPoller:
    """An increment's identity is its range of the JVM's own count of collections.

    The first reading is a baseline. It gives the state of the heap and the last age table, but no totals.
    """

    def __init__(self, file: CounterFile, process: Process) -> None:
        self.reading: Reading | None = None
        self._file, self._process = file, process
        self._work_done: tuple[int, ...] | None = None
        self._age_tables = AgeTables()
        self._channels: dict[str, PolledChannel] = {}

    def poll(self) -> list[Batch]:
        """Raises ValueError or OSError if the counters can no longer be read."""
        if (work_done := self._file.work_done()) == self._work_done:
            return []
        reading, earlier = self._file.reading(), self.reading
        # Not the round's time: a collection before this moment is in the totals, and one after it is not.
        now_ns = time.time_ns()
        self._work_done = work_done
        batches = []
        if earlier is None or reading.collections > earlier.collections:
            self.reading = reading
            stamp: Stamp = reading.collections + 1, now_ns, "wall"
            events = reading.heap(stamp, is_fresh=earlier is not None)
            if earlier:
                events += reading.totals(stamp, earlier) + reading.allocation(stamp, earlier)
            batches += self._batch("hsperfdata totals", events)
        # A young collection rewrites the table before it is counted as complete.
        if not (young := reading.tallies[YOUNG]).is_running:
            table = self._age_tables.events((young.completed, now_ns, "wall"), reading)
            batches += self._batch("hsperfdata ages", table)
        return batches

    def _batch(self, name: str, events: list[Event]) -> list[Batch]:
        if not events:
            return []
        if name not in self._channels:
            self._channels[name] = PolledChannel(self._process, name, events[0].position - 1)
        return [self._channels[name].batch(events)]
