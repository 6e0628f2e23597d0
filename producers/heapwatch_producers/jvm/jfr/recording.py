"""One JVM's flushes in, events out. A file and a live repository share it."""

import re
from collections.abc import Callable
from functools import partial

from heapwatch_core.clock import MILLISECOND_NS, SECOND_NS
from heapwatch_producers.jvm.jfr.chunk import Flush
from heapwatch_producers.jvm.jfr.collections import (
    Collection,
    Collections,
    Context,
    OpenCollections,
    Phase,
    integer,
)
from heapwatch_producers.jvm.jfr.encoding import DAMAGE, Header
from heapwatch_producers.jvm.jfr.outcomes import Outcomes
from heapwatch_producers.jvm.naming import service_of_command
from heapwatch_producers.reading.reader import Output
from heapwatch_schemas.envelope import MAX_VALUE
from heapwatch_schemas.events import GcCpu, ProcessInfo, Stall

DAMAGED = "damaged or unfinished JFR record"

_COLLECTORS = {
    "G1": "G1",
    "ConcurrentMarkSweep": "CMS",
    "Parallel": "Parallel",
    "Z": "ZGC",
    "Shenandoah": "Shenandoah",
    "DefNew": "Serial",
}
_VERSION = re.compile(r"JRE \((?:Zulu [^)]*\) \()?(\d[\w.+-]{0,80})\)")
# These safepoints are pauses, and are reported as such.
_COLLECTING = re.compile(r"G1|CGC|CMS|GenCollect|Parallel|Serial|Shenandoah|[XZ][A-Z]|CollectFor")
# A flush can fall in the middle of a collection's records, so a collection waits for the next one.
_FLUSHES_TO_END = 1
# After this many, a pause or age table is reported although its collection's own record never came.
_FLUSHES_TO_GIVE_UP = 3
# Concurrent cycles stay open for minutes, but only a few at a time.
_MAX_OPEN = 64


class Recording:
    def __init__(self, output: Output, header: Header) -> None:
        self.header = header
        self.has_collections = False
        self._output = output
        self._outcomes = Outcomes(output)
        self._collections = collections = Collections(Context(header, {}))
        self._waiting_phases: list[Phase] = []
        self._position = 0
        self._version: str | None = None
        self._collector: str | None = None
        self._started_ns: int | None = None
        self._described: tuple[str | None, str | None, int | None] = None, None, None
        self._handlers: dict[str, Callable[..., None]] = {
            "GarbageCollection": collections.whole,
            "GCPhasePause": collections.pause,
            "G1GarbageCollection": collections.g1_type,
            "YoungGarbageCollection": collections.threshold,
            "ZYoungGarbageCollection": collections.threshold,
            "TenuringDistribution": collections.age,
            "GCHeapSummary": collections.heap,
            "G1HeapSummary": collections.g1_heap,
            "PSHeapSummary": collections.parallel_heap,
            "MetaspaceSummary": collections.metaspace,
            "EvacuationInformation": collections.evacuation,
            "EvacuationFailed": partial(collections.failure, "evacuation"),
            "PromotionFailed": partial(collections.failure, "promotion"),
            "ConcurrentModeFailure": partial(collections.failure, "concurrent_mode"),
            "GCCPUTime": self._cpu,
            "ZAllocationStall": partial(self._stall, "allocation", "Allocation Stall"),
            "SafepointStateSynchronization": partial(self._stall, "synchronise", None),
            "ExecuteVMOperation": self._operation,
            "GCConfiguration": self._collectors,
            "GCHeapConfiguration": self._max_heap,
            "GCSurvivorConfiguration": self._max_threshold,
            "JVMInformation": self._jvm,
            "DataLoss": self._data_loss,
        }

    def is_continued_by(self, header: Header) -> bool:
        """Ticks count from a JVM's start, so only within one JVM do they keep step with the wall clock."""
        elapsed_ns = header.start_ns - self.header.start_ns
        drift_ns = abs(self.header.wall_ns(header.start_ticks) - header.start_ns)
        return elapsed_ns >= 0 and drift_ns <= SECOND_NS + elapsed_ns // 100

    def begin_chunk(self, header: Header) -> None:
        if header.start_ns > self.header.start_ns + self.header.duration_ns + 10 * MILLISECOND_NS:
            self._outcomes.gap()
        self.header = header
        self._collections.has_pause_records = False

    def take(self, flush: Flush, position: int) -> None:
        self._position, handlers = position, self._handlers
        self._collections.context = Context(self.header, flush.constants)
        damaged_records = flush.damaged_records
        for name, fields in flush.records:
            try:
                handlers[name](*fields)
            except DAMAGE:
                damaged_records += 1
        if damaged_records:
            self._output.skip(position, DAMAGED, damaged_records)
        self._report(position, _FLUSHES_TO_END, _FLUSHES_TO_GIVE_UP)

    def end_chunk(self, position: int) -> None:
        """A chunk ends between pauses, so no collection that has ended need wait."""
        self._report(position, 0, _FLUSHES_TO_GIVE_UP)

    def finish(self, position: int) -> None:
        self._report(position, 0, 0)

    def _report(self, position: int, flushes_to_end: int, flushes_to_give_up: int) -> None:
        collections = self._collections
        phases, self._waiting_phases, collections.phases = self._waiting_phases, collections.phases, []
        if not flushes_to_end:
            phases, self._waiting_phases = phases + self._waiting_phases, []
        ripe: list[tuple[int, Collection | Phase]] = [(phase.span.end_ns, phase) for phase in phases]
        ripe += self._ripe_collections(flushes_to_end, flushes_to_give_up)
        ripe.sort(key=lambda timed: timed[0])
        self._describe(position, ripe[0][0] if ripe else self.header.start_ns)
        self.has_collections |= bool(ripe)
        for _, ended in ripe:
            if isinstance(ended, Phase):
                self._outcomes.phase(position, ended)
            else:
                self._outcomes.collection(position, ended, has_pause_records=collections.has_pause_records)

    def _ripe_collections(self, flushes_to_end: int, flushes_to_give_up: int) -> list[tuple[int, Collection]]:
        ripe, still_open = [], []
        for key, collection in self._collections.open.items():
            span, pauses = collection.span, collection.pauses
            end_ns = span.end_ns if span else pauses[-1][0].end_ns if pauses else collection.ages_ns
            if end_ns and collection.flushes_waited >= (flushes_to_end if span else flushes_to_give_up):
                ripe.append((end_ns, collection))
            else:
                collection.flushes_waited += bool(end_ns)
                still_open.append((key, collection))
        crowded_out = len(still_open) - _MAX_OPEN
        self._collections.open = OpenCollections(
            (key, collection)
            for index, (key, collection) in enumerate(still_open)
            if index >= crowded_out or collection.flushes_waited
        )
        return ripe

    def _describe(self, position: int, time_ns: int) -> None:
        known = self._version, self._collector, self._outcomes.heap.max_bytes
        if known != self._described:
            self._described = known
            uptime_ns = time_ns - self._started_ns if self._started_ns else -1
            uptime = uptime_ns if 0 <= uptime_ns <= MAX_VALUE else None
            self._output.emit(ProcessInfo(position, time_ns, "wall", *known, None, uptime))

    def _cpu(self, gc_id: bytes, start: bytes, *times: bytes) -> None:
        end_ns = self._collections.context.end_ns(start)
        user_ns, system_ns, real_ns = map(integer, times)
        self._output.emit(GcCpu(self._position, end_ns, "wall", user_ns, system_ns, real_ns, integer(gc_id)))

    def _stall(self, kind: str, cause: str | None, start: bytes, ticks: bytes) -> None:
        end_ns, duration_ns = self._collections.context.span(start, ticks)
        self._output.emit(Stall(self._position, end_ns, "wall", duration_ns, kind, cause))

    def _operation(self, start: bytes, ticks: bytes, key: bytes, is_safepoint: bytes) -> None:
        if is_safepoint == b"\1":
            operation = self._collections.context.name("VMOperationType", key)
            if operation and not _COLLECTING.match(operation):
                self._stall("safepoint", operation, start, ticks)

    def _collectors(self, young: bytes, old: bytes) -> None:
        names = [self._collections.context.name("GCName", key) for key in (young, old)]
        found = (ours for start, ours in _COLLECTORS.items() if any(name.startswith(start) for name in names))
        self._collector = next(found, None)

    def _max_heap(self, size: bytes) -> None:
        self._outcomes.heap.max_bytes = integer(size) or None

    def _max_threshold(self, threshold: bytes) -> None:
        self._outcomes.max_threshold = threshold[0]

    def _jvm(self, version: object, command: object, started_ms: object) -> None:
        found = _VERSION.search(str(version))
        self._version = found[1] if found else None
        self._started_ns = started_ms * MILLISECOND_NS if isinstance(started_ms, int) else None
        # A process is described with its first events, and must not be renamed after them.
        if command and not self.has_collections and not any(self._described):
            self._output.origin.service = service_of_command(str(command))

    def _data_loss(self, start: bytes) -> None:
        self._output.skip(self._position, "JFR dropped a buffer of events")
        self._outcomes.gap()
