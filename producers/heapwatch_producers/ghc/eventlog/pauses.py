"""Finds each collection's pause, and the state of the heap after it.

Every capability that takes part logs its own start and end, and their union overstates the pause. The one
that leads logs the statistics too, and its start and end are the ones that `+RTS -s` adds up.
"""

from collections import defaultdict
from dataclasses import dataclass

from heapwatch_producers.ghc.eventlog.counters import Counters
from heapwatch_producers.ghc.eventlog.log import DAMAGED, Log, next_report_ns
from heapwatch_producers.ghc.eventlog.records import Handler
from heapwatch_schemas.events import GcPause, GenerationStat, HeapFloor, Stall

_GC_START, _GC_END, _REQUEST_SEQUENTIAL_GC, _REQUEST_PARALLEL_GC = 9, 10, 11, 12
_HEAP_SIZE, _HEAP_LIVE, GC_STATS = 50, 51, 53

# A threaded runtime would have logged a request or a second capability within this many collections.
_MAX_UNCLAIMED = 50_000


@dataclass(slots=True)
class _Collection:
    """One capability's part in a collection."""

    requested_ns: int | None
    start_ns: int
    end_ns: int | None = None
    # The uptime, the generation, and the bytes of slop and fragmentation.
    statistics: tuple[int, int, int, int] | None = None
    live_bytes: int | None = None
    heap_bytes: int | None = None


class _Pauses:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._requested_ns: dict[int, int] = {}
        self._open: dict[int, _Collection] = {}
        self.handlers = {
            _REQUEST_SEQUENTIAL_GC: Handler(self._request),
            _REQUEST_PARALLEL_GC: Handler(self._request),
            _GC_START: Handler(self._start),
        }

    def forget_open_collection(self) -> None:
        """Records were lost, so its start must not be paired with a later collection's end."""
        self._requested_ns.pop(self._log.capability, None)
        self._open.pop(self._log.capability, None)

    def _request(self, position: int, uptime_ns: int) -> None:
        self._requested_ns[self._log.capability] = uptime_ns

    def _start(self, position: int, uptime_ns: int) -> None:
        capability = self._log.capability
        self._open[capability] = _Collection(self._requested_ns.pop(capability, None), uptime_ns)

    def _emit_pause(
        self, position: int, collection: _Collection, end_ns: int, kind: str, generation: int | None
    ) -> None:
        log, start_ns, requested_ns = self._log, collection.start_ns, collection.requested_ns
        if requested_ns is not None and requested_ns <= start_ns:
            wait_ns = start_ns - requested_ns
            log.emit(Stall(position, log.epoch_ns + start_ns, log.clock, wait_ns, "synchronise", "GC"))
        time, duration_ns, live_bytes = log.epoch_ns + end_ns, end_ns - start_ns, collection.live_bytes
        log.emit(
            GcPause(
                position,
                time,
                log.clock,
                duration_ns,
                1,
                kind,
                None,
                None,
                live_bytes,
                None,
                None,
                generation,
            )
        )


class Pauses(_Pauses):
    """GHC 7.6 and later. Only a major collection logs the live bytes, which is how it is told."""

    def __init__(self, log: Log, counters: Counters, *, heap_size_comes_last: bool) -> None:
        super().__init__(log)
        self._counters = counters
        self._heap_size_comes_last = heap_size_comes_last
        self._heap_due_ns: dict[int, int] = defaultdict(int)
        self._reported_heap_bytes: int | None = None
        self.handlers |= {
            GC_STATS: Handler(self._statistics, "4xH3Q"),
            _GC_END: Handler(self._end),
            _HEAP_LIVE: Handler(self._live, "4xQ"),
            _HEAP_SIZE: Handler(self._heap_size, "4xQ"),
        }

    def flush(self, position: int) -> None:
        for capability in list(self._open):
            self._settle(position, capability, is_whole=False)

    def _start(self, position: int, uptime_ns: int) -> None:
        capability = self._log.capability
        earlier = self._open.get(capability)
        if earlier and earlier.statistics:
            self._settle(position, capability, is_whole=True)
        self._open[capability] = _Collection(self._requested_ns.pop(capability, None), uptime_ns)

    def _statistics(
        self, position: int, uptime_ns: int, generation: int, copied: int, slop: int, fragmentation: int
    ) -> None:
        if collection := self._open.get(self._log.capability):
            collection.statistics = uptime_ns, generation, slop, fragmentation
            self._counters.count_collection(position, uptime_ns, copied)
        else:
            self._log.output.skip(position, DAMAGED)

    def _end(self, position: int, uptime_ns: int) -> None:
        if (collection := self._open.get(self._log.capability)) and collection.end_ns is None:
            collection.end_ns = uptime_ns

    def _live(self, position: int, uptime_ns: int, live_bytes: int) -> None:
        if collection := self._open.get(self._log.capability):
            collection.live_bytes = live_bytes

    def _heap_size(self, position: int, uptime_ns: int, heap_bytes: int) -> None:
        if collection := self._open.get(self._log.capability):
            collection.heap_bytes = heap_bytes
            if self._heap_size_comes_last:
                self._settle(position, self._log.capability, is_whole=True)

    def _settle(self, position: int, capability: int, *, is_whole: bool) -> None:
        collection = self._open.pop(capability)
        live_bytes, heap_bytes = collection.live_bytes, collection.heap_bytes
        if collection.statistics is None:
            return
        logged_ns, generation, slop_bytes, fragmentation_bytes = collection.statistics
        # The statistics are logged within microseconds of the end, which a cut may have taken.
        end_ns = collection.end_ns or logged_ns
        is_major = live_bytes is not None or (generation > 0 and not is_whole)
        kind = "full" if is_major else "mixed" if generation else "young"
        self._emit_pause(position, collection, end_ns, kind, generation)
        log = self._log
        time = log.epoch_ns + end_ns
        if live_bytes is not None:
            log.emit(HeapFloor(position, time, log.clock, live_bytes, log.max_heap_bytes, "live"))
        if is_major or heap_bytes != self._reported_heap_bytes or end_ns >= self._heap_due_ns[capability]:
            self._reported_heap_bytes, self._heap_due_ns[capability] = heap_bytes, next_report_ns(end_ns)
            sizes = live_bytes, slop_bytes, heap_bytes, log.max_heap_bytes, fragmentation_bytes
            log.emit(GenerationStat(position, time, log.clock, end_ns, "heap", *sizes))


class RequestedPauses(_Pauses):
    """GHC before 7.6 logs no statistics. The capability that asked for a collection leads it.

    Without `-threaded` nothing asks, which shows only when no request and no second capability ever come.
    """

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._is_threaded = False
        self._unclaimed: list[tuple[_Collection, int]] = []
        self.handlers[_GC_END] = Handler(self._end)

    def flush(self, position: int) -> None:
        for collection, end_ns in self._unclaimed:
            self._emit_pause(position, collection, end_ns, "unknown", None)
        self._unclaimed.clear()

    def _end(self, position: int, uptime_ns: int) -> None:
        collection = self._open.pop(self._log.capability, None)
        if collection is None:
            return
        if collection.requested_ns is not None or self._log.capability > 0:
            self._is_threaded = True
            self._unclaimed.clear()
        if collection.requested_ns is not None:
            self._emit_pause(position, collection, uptime_ns, "unknown", None)
        elif not self._is_threaded:
            self._unclaimed.append((collection, uptime_ns))
            if len(self._unclaimed) == _MAX_UNCLAIMED:
                self.flush(position)
