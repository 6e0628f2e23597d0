"""Reads one JVM's unified log (`-Xlog`, JDK 9 and later), with any decorators or none."""

import re

from heapwatch_producers.jvm.logs.grammar import DECIMAL, Grammar, Record
from heapwatch_producers.jvm.logs.out_of_memory import OutOfMemory
from heapwatch_producers.jvm.logs.run import AGE, STOPPED, THRESHOLD, Details, NewRunError, Run
from heapwatch_producers.jvm.logs.shenandoah import ShenandoahAges, ShenandoahCycles
from heapwatch_producers.jvm.logs.start_up import StartUp, is_from_jvm
from heapwatch_producers.jvm.logs.times import line_stamp
from heapwatch_producers.jvm.logs.unified_pauses import UnifiedPauses
from heapwatch_producers.jvm.logs.unified_pools import UnifiedPools
from heapwatch_producers.jvm.logs.zgc import Zgc

# Each branch begins with a literal, so that a file of other text is passed over quickly.
SIGNATURE = re.compile(
    r"GC\(\d+\) (?:[YyO]: |Pause|Concurrent|Desired|\w+ Collection|\w+ regions:|Metaspace:|User=|- age)"
    r"|\[(?:gc[\w,]*|safepoint) *\] "
    r'|Safepoint "\w+", Time since last|Entering safepoint region: '
    r"|Initializing The Z Garbage Collector|Heap region size: \d"
    r"|Using (?<!\SUsing )(?<![^\s\]] Using )(?:G1|Serial|Parallel|Shenandoah|Concurrent Mark Sweep) *$",
    re.MULTILINE,
)
# Generational ZGC marks each line with its generation.
_NUMBERED = r"GC\((?P<gc_id>\d{1,10})\) (?:(?P<mark>[YyO]): )? *+"
_LONG = r"\d{1,18}"
_AGE = re.compile(AGE, re.ASCII)
_AGE_LINE = re.sub(r"\?P<\w+>", "?:", AGE)
# Half of a detailed log's records are ages, so one match takes a whole table.
_AGE_TABLE = rf"{_AGE_LINE}(?:, ++\d++ total\n(?:\[.{{0,300}}\])? ?GC\(\d{{1,10}}\) {_AGE_LINE})*+"


class UnifiedLog:
    ADVICE = "Add to -Xlog: {}."

    def __init__(self, run: Run) -> None:
        self._run = run
        start_up, cycles = StartUp(run), ShenandoahCycles(run)
        self._zgc = Zgc(run)
        self._pools = UnifiedPools(run, start_up)
        self._pauses = UnifiedPauses(run, self._pools, cycles)
        self._shenandoah_ages = ShenandoahAges(run)
        self._out_of_memory = OutOfMemory(run)
        self._operation: str | None = None
        self._threshold_id: int | None = None
        self.grammar = Grammar(
            [
                (
                    rf'Safepoint "(?P<operation>\w{{1,80}})", Time since last: -?\d+ ns, '
                    rf"Reaching safepoint: (?P<reaching>{_LONG}) ns, (?:[A-Za-z ]+: \d+ ns, ){{1,4}}"
                    rf"Total: (?P<total>{_LONG}) ns",
                    self._read_safepoint,
                ),
                (r"Entering safepoint region: (?P<entered>\w{1,80}) *$", self._read_operation),
                (STOPPED, self._read_stopped),
                (r"Heap *$", self._read_heap_summary),
                (r"GC(?:(?<=\[GC)|(?<=\[Full GC))(?: pause| \([A-Z]| *[\d\[])", self._read_legacy_pause),
                *self._pauses.rules(),
                *self._pools.rules(),
                *start_up.rules(),
                *cycles.rules(),
                *self._shenandoah_ages.rules(),
                *self._zgc.rules(),
                *self._out_of_memory.rules(),
            ],
            _NUMBERED,
            [
                (_AGE_TABLE, self._read_ages),
                (THRESHOLD, self._read_threshold),
                (rf"User=(?P<user>{DECIMAL})s Sys=(?P<system>{DECIMAL})s Real=(?P<real>{DECIMAL})s", run.cpu),
                *self._pauses.numbered_rules(),
                *self._pools.numbered_rules(),
                *self._zgc.numbered_rules(),
                *self._shenandoah_ages.numbered_rules(),
            ],
        )

    def finish(self, position: int) -> None:
        self._pauses.finish(position)
        self._shenandoah_ages.finish(position)
        self._out_of_memory.finish(position)

    def missing_flags(self) -> list[str]:
        run = self._run
        stops_to_collect = run.young_pauses and run.collector != "Shenandoah"
        lacks = {
            "gc* (for the pauses)": self._zgc.has_collected and not run.pauses,
            "gc* (for generations and promotion)": stops_to_collect and not self._pools.has_any,
            "gc+age=trace (for tenuring)": run.lacks_tenuring(),
            "safepoint (for other stopped time)": run.pauses > 1 and not run.has_safepoints,
            "the time decorator (for wall times)": run.last_pause and run.last_pause.clock != "wall",
        }
        return [flag for flag, is_missing in lacks.items() if is_missing]

    def _read_legacy_pause(self, record: Record) -> None:
        """Before any unified pause, it shows that only an application's line looked like a unified one."""
        if not self._run.pauses:
            raise NewRunError(record.string.rindex("[", 0, record.start()), "legacy")

    def _read_safepoint(self, record: Record) -> None:
        stamp = line_stamp(record, self._run.offset)
        self._run.safepoint(stamp, int(record["total"]), int(record["reaching"]), record["operation"])

    def _read_operation(self, record: Record) -> None:
        self._operation = record["entered"]

    def _read_stopped(self, record: Record) -> None:
        self._run.stopped(line_stamp(record, self._run.offset), record, self._operation)
        self._operation = None

    def _read_heap_summary(self, record: Record) -> None:
        if is_from_jvm(record):
            self._out_of_memory.exiting(line_stamp(record, self._run.offset))

    def _read_ages(self, record: Record) -> None:
        ages = self._run.details.ages
        for age, size in _AGE.findall(record[0]):
            ages[int(age)] = int(size)

    def _read_threshold(self, record: Record) -> None:
        run = self._run
        if run.details.tenuring and not run.pauses:
            # A log of `gc+age` alone has no pause to end a table, so the next table does.
            run.tenuring(line_stamp(record, run.offset), self._threshold_id, run.details)
            run.details = Details()
        self._threshold_id = int(record["gc_id"])
        run.read_threshold(record)
