"""Reads one JVM's legacy log (`-XX:+PrintGCDetails` or `-verbose:gc`, JDK 6 to 8)."""

import re

from heapwatch_core.clock import MICROSECOND_NS
from heapwatch_producers.jvm.logs.grammar import (
    DECIMAL,
    SIZE,
    Grammar,
    Record,
    ignore,
    line_before,
    milliseconds_ns,
    seconds_ns,
    size_bytes,
)
from heapwatch_producers.jvm.logs.legacy_pauses import LegacyPauses
from heapwatch_producers.jvm.logs.out_of_memory import OutOfMemory
from heapwatch_producers.jvm.logs.pause_names import pause_name
from heapwatch_producers.jvm.logs.run import AGE, STOPPED, THRESHOLD, NewRunError, Run
from heapwatch_producers.jvm.logs.shenandoah import ShenandoahCycles
from heapwatch_producers.jvm.logs.start_up import LEGACY_BANNER, USING, is_from_jvm
from heapwatch_producers.jvm.logs.times import LegacyTimes, ended
from heapwatch_schemas.events import GcPause

SIGNATURE = re.compile(
    r"\[(?:Full GC|GC)(?: pause| remark| cleanup| concurrent-|--| \([A-Z][\w .]+(?:\(\))?\)"
    r"| *\[[A-Z1]| *\d+[K.,-]| *$)"
    r"|\[CMS-concurrent-|\[ParNew \d+K->|\[Pause (?:Init|Final|Full|Degen)|\[Concurrent (?:reset|marking)"
    r"|CommandLine flags: -XX:|GC log file created "
    # A unified log has the same words after its decorators.
    r"|Total(?<!\] Total) time for which application threads were stopped"
    rf"|{LEGACY_BANNER}",
    re.MULTILINE,
)
_MAX_HEAP = re.compile(r"-XX:MaxHeapSize=(\d{1,18})\b", re.ASCII)
_COLLECTOR_FLAGS = {
    "G1GC": "G1",
    "ConcMarkSweepGC": "CMS",
    "ParallelGC": "Parallel",
    "ParallelOldGC": "Parallel",
    "SerialGC": "Serial",
    "ShenandoahGC": "Shenandoah",
}
_TIMES = rf"\[Times: user=(?P<user>{DECIMAL}) sys=(?P<system>{DECIMAL}), real=(?P<real>{DECIMAL}) secs\]"


class LegacyLog:
    ADVICE = "Add {}."

    def __init__(self, run: Run) -> None:
        self._run = run
        self._times = LegacyTimes(run)
        self._pauses = LegacyPauses(run, self._times)
        self._shenandoah = ShenandoahCycles(run)
        self._out_of_memory = OutOfMemory(run)
        self._is_rotating = False
        self.grammar = Grammar(
            [
                # With its times, which would otherwise pass for those of the pause that it is spliced into.
                (
                    rf"\[(?:AS)?CMS-concurrent-(?P<cms>[a-z-]{{1,30}}): "
                    rf"{DECIMAL}/(?P<cms_seconds>{DECIMAL}) secs\]"
                    r"(?: \[Times: [^\]\n]{1,100}\])?",
                    self._read_cms_phase,
                ),
                (
                    rf"\[GC concurrent-[a-z-]{{1,30}}-end, (?P<g1_seconds>{DECIMAL}) secs?\]",
                    self._read_g1_phase,
                ),
                (r"\[GC concurrent-string-deduplication[^\]\n]{0,200}\]", ignore),
                (r"\[GC concurrent-mark-abort", self._read_g1_abort),
                (
                    r"\[(?P<stops>Pause|Concurrent) (?P<name>[A-Za-z][A-Za-z ()]{1,100}?)"
                    rf"(?: (?P<used>{SIZE})->(?P<left>{SIZE})\((?P<committed>{SIZE})\))?"
                    rf", (?P<ms>{DECIMAL}) ms\]",
                    self._read_shenandoah,
                ),
                (_TIMES, self._read_times),
                (AGE, run.read_age),
                (THRESHOLD, run.read_threshold),
                (STOPPED, self._read_stopped),
                (r"GC log file created ", self._read_rotation),
                (LEGACY_BANNER, self._read_banner),
                (r"CommandLine flags: (?P<flags>-XX:.*)", self._read_flags),
                (r"Heap *$", self._read_heap_summary),
                (USING, self._read_unified_header),
                (r"Heap region size: \d", self._read_unified_header),
                (r"GC\(\d+\) Pause ", self._read_unified_header),
                *self._pauses.rules(),
                *self._shenandoah.rules(),
                *self._out_of_memory.rules(),
            ]
        )

    def finish(self, position: int) -> None:
        self._pauses.finish(position)
        self._out_of_memory.finish(position)

    def missing_flags(self) -> list[str]:
        run = self._run
        lacks = {
            "-XX:+PrintGCDetails (for generations and promotion)": run.young_pauses
            and not self._pauses.has_details,
            "-XX:+PrintTenuringDistribution (for tenuring)": run.lacks_tenuring(),
            "-XX:+PrintGCApplicationStoppedTime (for other stopped time)": run.pauses > 1
            and not run.has_safepoints,
            "-XX:+PrintGCDateStamps (for wall times)": run.last_pause and run.last_pause.clock != "wall",
        }
        return [flag for flag, is_missing in lacks.items() if is_missing]

    def _read_cms_phase(self, record: Record) -> None:
        run = self._run
        run.collector = "CMS"
        run.concurrent_phase(seconds_ns(record["cms_seconds"]))
        if record["cms"] == "sweep":
            run.heap.swept()
        elif record["cms"] == "reset":
            run.end_cycle(self._times.read(record), "Concurrent Cycle", None)

    def _read_g1_phase(self, record: Record) -> None:
        self._run.concurrent_ns += seconds_ns(record["g1_seconds"])

    def _read_g1_abort(self, record: Record) -> None:
        self._run.end_cycle(self._times.read(record), "Concurrent Cycle", None)

    def _read_shenandoah(self, record: Record) -> None:
        """Red Hat's JDK 8 has Shenandoah, with the unified log's names in brackets."""
        run, words, duration_ns = self._run, record["name"], milliseconds_ns(record["ms"])
        stamp = ended(self._times.read(record), duration_ns)
        used, left, committed = record.group("used", "left", "committed")
        change = (size_bytes(used), size_bytes(left), size_bytes(committed)) if used else None
        run.collector = "Shenandoah"
        if record["stops"] == "Concurrent":
            run.concurrent_phase(duration_ns)
            self._shenandoah.concurrent(words, stamp, None, change)
        elif name := pause_name(words):
            before, after = change[:2] if change else (None, None)
            pause = GcPause(
                *stamp, duration_ns, MICROSECOND_NS, name.kind, name.cause, before, after, None, name.failure
            )
            run.pause(pause)
            self._shenandoah.pause(words, pause)

    def _read_times(self, record: Record) -> None:
        self._pauses.release(self._run.position(record))
        self._run.cpu(record)

    def _read_stopped(self, record: Record) -> None:
        stamp = self._times.read(record)
        self._pauses.release(stamp[0])
        self._run.stopped(stamp, record, None)

    def _read_rotation(self, record: Record) -> None:
        self._is_rotating = True

    def _read_banner(self, record: Record) -> None:
        """A JVM writes its banner when it starts, and again in each new file of a rotation."""
        if (self._run.version or self._run.pauses) and not self._is_rotating:
            raise NewRunError(record.start(), "legacy")
        self._run.version, self._is_rotating = record["jre"], False

    def _read_flags(self, record: Record) -> None:
        run, flags = self._run, record["flags"]
        if max_heap := _MAX_HEAP.search(flags):
            run.heap.max_bytes = int(max_heap[1])
        chosen = (name for flag, name in _COLLECTOR_FLAGS.items() if f"-XX:+Use{flag}" in flags)
        run.collector = next(chosen, run.collector)

    def _read_heap_summary(self, record: Record) -> None:
        if not line_before(record).strip():
            self._out_of_memory.exiting(self._run.last_stamp(self._run.position(record)))

    def _read_unified_header(self, record: Record) -> None:
        if record[0].startswith("GC(") or is_from_jvm(record):
            raise NewRunError(record.start(), "unified")
