"""What one JVM's log has said so far, whichever kind of log it is."""

from dataclasses import dataclass, field
from typing import Literal

from heapwatch_core.clock import MILLISECOND_NS
from heapwatch_producers.jvm.ledger import HeapLedger, Pool
from heapwatch_producers.jvm.logs.grammar import DECIMAL, Record, seconds_ns
from heapwatch_producers.jvm.tenuring import OLDEST_AGE, Cohorts
from heapwatch_producers.reading.reader import Output, Stamp
from heapwatch_schemas.events import (
    GcCpu,
    GcCycle,
    GcPause,
    ProcessInfo,
    Stall,
    TenuringThreshold,
)

Dialect = Literal["unified", "legacy"]

UNREADABLE = "unreadable GC record"
UNFINISHED = "GC record without its end"

THRESHOLD = (
    r"Desired survivor size (?P<desired>\d{1,15}) bytes, "
    r"new threshold (?P<threshold>\d\d?) \(max (?:threshold )?(?P<max_threshold>\d\d?)\)"
)
AGE = r"- age +(?P<age>\d\d?): +(?P<age_bytes>\d{1,15}) bytes"
STOPPED = (
    rf"Total time for which application threads were stopped: (?P<stopped>{DECIMAL}) seconds"
    rf"(?:, Stopping threads took: (?P<took>{DECIMAL}) seconds)?"
)


class NewRunError(Exception):
    """Raised at the first record of another JVM, which is then read again by that JVM's reader."""

    def __init__(self, index: int, dialect: Dialect) -> None:
        self.index, self.dialect = index, dialect


@dataclass(slots=True)
class Details:
    """What the lines of a pause say besides its duration."""

    failure: str | None = None
    becomes_full: bool = False
    # The threshold, its ceiling and the desired survivor size.
    tenuring: tuple[int, int | None, int | None] | None = None
    ages: dict[int, int] = field(default_factory=dict)
    pools: dict[str, Pool] = field(default_factory=dict)


class Run:
    def __init__(self, output: Output) -> None:
        self.output = output
        self.emit = output.emit
        # Where the text being scanned begins in its file.
        self.offset = 0
        self.heap = HeapLedger(output.emit)
        self.cohorts = Cohorts()
        self.details = Details()
        self.collector: str | None = None
        self.version: str | None = None
        self.processors: int | None = None
        self.last_pause: GcPause | None = None
        self.pauses = 0
        self.young_pauses = 0
        self.has_thresholds = self.has_age_tables = self.has_safepoints = False
        self.concurrent_ns = 0
        self.whole_heap: dict[str, Pool] = {}
        self._described: tuple[str | None, str | None, int | None, int | None] = (None, None, None, None)
        self._threshold = OLDEST_AGE
        self._paused_ns = 0
        self._awaits_cpu = False

    def position(self, record: Record) -> int:
        return self.offset + record.end()

    def last_stamp(self, position: int) -> Stamp:
        """For a record that has no time of its own."""
        pause = self.last_pause
        return (position, pause.time, pause.clock) if pause else (position, None, "none")

    def read_age(self, record: Record) -> None:
        self.details.ages[int(record["age"])] = int(record["age_bytes"])

    def read_threshold(self, record: Record) -> None:
        self.details.tenuring = int(record["threshold"]), int(record["max_threshold"]), int(record["desired"])

    def note_heap(self, heap: Pool) -> None:
        """The whole heap is a pool too, if there are no others or only its capacity hints at a limit."""
        pools = self.details.pools
        if self.heap.max_bytes is None or "old" not in pools:
            pools["heap"] = heap

    def lacks_tenuring(self) -> bool:
        """Parallel keeps no age table, and the others' first few can be empty."""
        if not self.young_pauses or self.collector == "Shenandoah":
            return False
        if not self.has_thresholds:
            return True
        return self.collector in ("G1", "Serial", "CMS") and self.young_pauses > 3 and not self.has_age_tables

    def describe(self, stamp: Stamp) -> None:
        """Emits what is known of the process, if that has changed."""
        known = self.version, self.collector, self.heap.max_bytes, self.processors
        if known != self._described:
            self._described = known
            position, time, clock = stamp
            self.emit(ProcessInfo(position, time, clock, *known, time if clock == "uptime" else None))

    def pause(self, pause: GcPause) -> None:
        """Emits a pause with the details gathered since the one before."""
        details, self.details = self.details, Details()
        if details.becomes_full and pause.failure == "degenerated":
            pause = pause._replace(kind="full")
        stamp = pause[:3]
        self.describe(stamp)
        self.heap.pause(pause, details.pools)
        if pause.kind != "phase" or details.tenuring:
            self.tenuring(stamp, pause.gc_id, details)
        if pause.kind == "full":
            self.cohorts.gap()
        elif pause.kind == "young":
            self.young_pauses += 1
        self.pauses += 1
        self._paused_ns += pause.duration_ns
        self.last_pause, self._awaits_cpu = pause, True

    def tenuring(self, stamp: Stamp, gc_id: int | None, details: Details) -> None:
        applied = self._threshold
        if details.tenuring:
            self.has_thresholds = True
            self._threshold = details.tenuring[0]
            self.emit(TenuringThreshold(*stamp, *details.tenuring, gc_id))
            # G1 chooses its threshold as a collection begins. The others choose one for the next.
            if self.collector == "G1":
                applied = self._threshold
        if details.ages or (details.tenuring and self.has_age_tables):
            self.has_age_tables = True
            self.output.events += self.cohorts.rows(*stamp, gc_id, details.ages, min(applied, OLDEST_AGE))
        else:
            self.cohorts.gap()

    def cpu(self, record: Record) -> None:
        """Only a pause's is kept: a concurrent phase sleeps, which would look like a starved host."""
        if self._awaits_cpu and (pause := self.last_pause):
            self._awaits_cpu = False
            user, system, real = map(seconds_ns, record.group("user", "system", "real"))
            self.emit(GcCpu(self.position(record), pause.time, pause.clock, user, system, real, pause.gc_id))

    def concurrent_phase(self, duration_ns: int) -> None:
        self.concurrent_ns += duration_ns
        self._awaits_cpu = False

    def end_cycle(
        self,
        stamp: Stamp,
        kind: str,
        gc_id: int | None,
        cause: str | None = None,
        heap_bytes: tuple[int, int] | tuple[None, None] = (None, None),
    ) -> None:
        """Emits the concurrent phases since the last cycle as one cycle."""
        if self.concurrent_ns:
            self.describe(stamp)
            before, after = heap_bytes
            self.emit(GcCycle(*stamp, self.concurrent_ns, kind, cause, before, after, gc_id))
            self.concurrent_ns = 0

    def safepoint(self, stamp: Stamp, total_ns: int, reaching_ns: int, operation: str | None) -> None:
        """Emits the part of a safepoint that no pause has accounted for."""
        self.has_safepoints = True
        rest_ns = total_ns - self._paused_ns
        if self._paused_ns and rest_ns > 0:
            # Beyond the wait for threads there is usually only bookkeeping, but it may be a heap dump.
            waited_ns = rest_ns if rest_ns - reaching_ns < MILLISECOND_NS else reaching_ns
            if waited_ns:
                self.emit(Stall(*stamp, waited_ns, "synchronise", operation))
            rest_ns -= waited_ns
        if rest_ns > 0:
            self.emit(Stall(*stamp, rest_ns, "safepoint", operation))
        self._paused_ns = 0

    def stopped(self, stamp: Stamp, record: Record, operation: str | None) -> None:
        """Reads a safepoint in the wording of `STOPPED`."""
        self.safepoint(stamp, seconds_ns(record["stopped"]), seconds_ns(record["took"] or "0"), operation)

    def lose_pause(self, position: int, reason: str) -> None:
        self.output.skip(position, reason)
        self.details = Details()
        self.cohorts.gap()
