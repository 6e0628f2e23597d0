"""Reads the pauses and concurrent phases of a unified log."""

from heapwatch_core.clock import MICROSECOND_NS
from heapwatch_producers.jvm.logs.grammar import DECIMAL, Record, Rule, milliseconds_ns, size_bytes
from heapwatch_producers.jvm.logs.nesting import Nesting
from heapwatch_producers.jvm.logs.pause_names import is_part, pause_name
from heapwatch_producers.jvm.logs.run import UNREADABLE, NewRunError, Run
from heapwatch_producers.jvm.logs.shenandoah import ShenandoahCycles
from heapwatch_producers.jvm.logs.start_up import is_from_jvm
from heapwatch_producers.jvm.logs.times import line_stamp
from heapwatch_producers.jvm.logs.unified_pools import UnifiedPools
from heapwatch_schemas.events import GcPause

# Words and qualifiers in parentheses. No word begins with a digit, so the name ends where the figures begin.
_NAME = r"[A-Za-z][\w-]{0,30}+(?: [A-Za-z][\w-]{0,30}+| \((?:[\w .,:/#-]{1,80}+|\(\)){1,3}+\)){0,10}+"
_SIZE = r"\d{1,9}[BKMG]"
_G1_CYCLES = ("Cycle", "Mark Cycle", "Undo Cycle")
_FIRST_PHASES = ("Init Mark", "Mark Start")
# CMS stops its cycle for these as well, but not because it fell behind.
_CAUSES_OF_FALLING_BEHIND = ("Allocation Failure", "GCLocker Initiated GC")


class UnifiedPauses:
    def __init__(self, run: Run, pools: UnifiedPools, shenandoah: ShenandoahCycles) -> None:
        self._run = run
        self._pools = pools
        self._shenandoah = shenandoah
        self._nesting = Nesting(run)
        self._newest_collection_id = -1
        self._is_cms_cycle_running = False

    def numbered_rules(self) -> list[Rule]:
        return [
            (
                rf"Pause (?P<pause>{_NAME})"
                rf"(?: (?:(?P<before>{_SIZE})->(?P<after>{_SIZE})\((?P<capacity>{_SIZE})\) )?"
                rf"(?:\([\d.,s ]{{1,50}}\) )?(?P<pause_ms>{DECIMAL}) ?ms| *$| \([\d.,]+s\) *$)",
                self._read_pause,
            ),
            (r"Pause ", self._read_damaged),
            (
                rf"Concurrent (?P<phase>{_NAME}) (?:(?P<phase_before>{_SIZE})->(?P<phase_after>{_SIZE})"
                rf"\((?P<phase_capacity>{_SIZE})\) )?(?P<phase_ms>{DECIMAL}) ?ms",
                self._read_concurrent,
            ),
            (r"To-space exhausted", self._read_exhaustion),
        ]

    def rules(self) -> list[Rule]:
        return [(r"Promotion failed *$", self._read_promotion_failure)]

    def finish(self, position: int) -> None:
        self._nesting.finish(position)

    def _read_exhaustion(self, record: Record) -> None:
        self._run.details.failure = "evacuation"

    def _read_promotion_failure(self, record: Record) -> None:
        if is_from_jvm(record):
            self._run.details.failure = "promotion"

    def _read_damaged(self, record: Record) -> None:
        self._nesting.lose(self._run.position(record), UNREADABLE)

    def _read_pause(self, record: Record) -> None:
        words, milliseconds, number = record.group("pause", "pause_ms", "gc_id")
        if (name := pause_name(words)) is None:
            return
        run, gc_id = self._run, int(number)
        kind, cause, failure, collector = name
        if kind != "phase" or cause in _FIRST_PHASES:
            # The young pause round a full one ends after it, with the number before.
            if gc_id < self._newest_collection_id - 1:
                raise NewRunError(record.start(), "unified")
            self._newest_collection_id = gc_id
        run.collector = run.collector or collector
        if milliseconds is None:
            self._nesting.begin(run.position(record), gc_id, kind, cause)
            return
        before = after = None
        if record["before"]:
            before, after, capacity = map(size_bytes, record.group("before", "after", "capacity"))
            if kind != "phase":
                self._pools.settle_regions(before)
                run.note_heap((before, after, capacity))
        stamp, failure = line_stamp(record, run.offset), failure or run.details.failure
        duration_ns = milliseconds_ns(milliseconds)
        pause = GcPause(*stamp, duration_ns, MICROSECOND_NS, kind, cause, before, after, gc_id, failure)
        if run.collector == "CMS":
            pause = self._follow_cms_cycle(pause)
        self._nesting.end(pause, gc_id)
        if run.collector == "Shenandoah":
            self._shenandoah.pause(words, pause)

    def _follow_cms_cycle(self, pause: GcPause) -> GcPause:
        """Only debug level names a concurrent mode failure: a full collection that a cycle did not avert."""
        if pause.kind == "full":
            if self._is_cms_cycle_running and pause.cause in _CAUSES_OF_FALLING_BEHIND:
                pause = pause._replace(failure="concurrent_mode")
            self._is_cms_cycle_running = False
            self._run.end_cycle(pause[:3], "Concurrent Cycle", None)
        elif pause.cause == "Initial Mark":
            self._is_cms_cycle_running = True
        return pause

    def _read_concurrent(self, record: Record) -> None:
        run, name, gc_id = self._run, record["phase"], int(record["gc_id"])
        is_whole_cycle = name in _G1_CYCLES
        # G1 and generational ZGC time the whole cycle, so their phases would count twice.
        if not is_whole_cycle and (record["mark"] or run.collector in ("G1", None) or is_part(name)):
            return
        run.concurrent_phase(milliseconds_ns(record["phase_ms"]))
        if is_whole_cycle:
            run.end_cycle(line_stamp(record, run.offset), f"Concurrent {name}", gc_id)
        elif run.collector == "Shenandoah":
            before, after, capacity = record.group("phase_before", "phase_after", "phase_capacity")
            change = (size_bytes(before), size_bytes(after), size_bytes(capacity)) if before else None
            self._shenandoah.concurrent(name, line_stamp(record, run.offset), gc_id, change)
        elif name == "Sweep":
            run.heap.swept()
            self._is_cms_cycle_running = False
        elif name == "Reset":
            run.end_cycle(line_stamp(record, run.offset), "Concurrent Cycle", gc_id)
