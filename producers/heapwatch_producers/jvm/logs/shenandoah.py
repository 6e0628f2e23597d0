"""Finds where Shenandoah's cycles end, which its log does not say, and what they leave."""

from heapwatch_producers.jvm.ledger import Pool
from heapwatch_producers.jvm.logs.grammar import SIZE, Record, Rule, size_bytes
from heapwatch_producers.jvm.logs.run import AGE, Run
from heapwatch_producers.jvm.logs.times import line_stamp
from heapwatch_producers.reading.reader import Stamp
from heapwatch_schemas.events import GcPause, TenuringThreshold

_PACER_SAMPLES = 5


class _Pacer:
    """As a cycle begins, it logs the mean of what the last five found live.

    The heap after a cycle is a poorer floor, as it holds all that was allocated while the cycle ran.
    """

    def __init__(self, run: Run) -> None:
        # Then the mean mixes markings of the young generation with those of the whole heap.
        self.is_generational = False
        self._run = run
        self._is_logged = False
        self._cycle_end: Stamp | None = None
        self._spoilt_means = 0

    def takes_over(self, cycle_end: Stamp) -> bool:
        """Whether this cycle's floor is left to the next one's line."""
        self._cycle_end = cycle_end if self._is_logged and not self.is_generational else None
        return self._cycle_end is not None

    def marked_unpaced(self) -> None:
        """A collection that stops the world adds its own marking to the cycle's before it."""
        self._spoilt_means = _PACER_SAMPLES

    def read(self, record: Record) -> None:
        if self._cycle_end and not self._spoilt_means and not self.is_generational:
            stamp = self._run.position(record), *self._cycle_end[1:]
            self._run.heap.floor(stamp, size_bytes(record["marked"]), is_live=True)
        self._is_logged, self._cycle_end = True, None
        self._spoilt_means = max(self._spoilt_means - 1, 0)


class ShenandoahCycles:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._kind = "Concurrent Cycle"
        self._cause: str | None = None
        self._has_updated_references = False
        self._cleaned_bytes: tuple[int, int] | None = None
        self._pacer = _Pacer(run)

    def rules(self) -> list[Rule]:
        return [
            (r"GC request \((?P<request>[\w .]{1,60}(?:\(\))?)\) *$", self._read_request),
            (r"Upgrade To Full GC", self._read_upgrade),
            (rf"Pacer for Mark\. Expected Live: (?P<marked>{SIZE})", self._pacer.read),
        ]

    def pause(self, name: str, pause: GcPause) -> None:
        stamp = pause[:3]
        if name.startswith("Init Mark"):
            self._kind = "Young Cycle" if "(Young)" in name else "Concurrent Cycle"
            self._has_updated_references, self._cleaned_bytes = False, None
        elif name.startswith("Final Mark (Old)"):
            self._run.end_cycle(stamp, "Old Marking", pause.gc_id)
        elif name.startswith("Final Update Refs"):
            self._has_updated_references = True
        elif name.startswith("Final Roots"):
            self._end(stamp, pause.gc_id)
        elif pause.kind != "phase":
            if name.startswith("Full") or "(Outside of Cycle)" in name:
                self._pacer.marked_unpaced()
            self._cleaned_bytes = None
            self._end(stamp, pause.gc_id)

    def concurrent(self, name: str, stamp: Stamp, gc_id: int | None, change: Pool | None) -> None:
        if "(Young)" in name or "(Old)" in name:
            self._kind = "Young Cycle"
        if change and name.startswith("cleanup"):
            self._run.heap.heap_change(stamp, *change[:2], int(self._cleaned_bytes is None))
            self._cleaned_bytes, self._run.whole_heap = change[:2], {"heap": change}
            if self._has_updated_references:
                self._end(stamp, gc_id)
            else:
                self._run.heap.floor(stamp, change[1], is_live=False)
        elif name.startswith("Final Roots"):
            self._end(stamp, gc_id)

    def _read_request(self, record: Record) -> None:
        self._cause = record["request"]

    def _read_upgrade(self, record: Record) -> None:
        self._run.details.becomes_full = True
        self._pacer.marked_unpaced()

    def _end(self, stamp: Stamp, gc_id: int | None) -> None:
        """After the second cleanup, or at "Final Roots" when marking alone freed enough."""
        is_whole = self._kind == "Concurrent Cycle"
        self._pacer.is_generational |= not is_whole
        if self._cleaned_bytes:
            is_live = is_whole and not self._pacer.takes_over(stamp)
            self._run.heap.floor(stamp, self._cleaned_bytes[1], is_live=is_live)
            self._run.heap.generations(stamp, self._run.whole_heap)
        self._run.end_cycle(stamp, self._kind, gc_id, self._cause, self._cleaned_bytes or (None, None))
        self._has_updated_references, self._cleaned_bytes, self._cause = False, None, None


class ShenandoahAges:
    """The generational mode's age table has no collection number, and no line that ends it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._sizes: dict[int, int] = {}
        self._stamp: Stamp | None = None
        self._latest: TenuringThreshold | None = None

    def numbered_rules(self) -> list[Rule]:
        return [
            (
                r"New tenuring threshold (?P<cycle_threshold>\d\d?) \(min \d+, max (?P<cycle_max>\d\d?)\)",
                self._read_threshold,
            )
        ]

    def rules(self) -> list[Rule]:
        return [
            (r"Young regions: Age table", self._read_heading),
            (AGE.replace("?P<", "?P<cycle_"), self._read_age),
        ]

    def finish(self, position: int) -> None:
        if self._stamp:
            gc_id, threshold = (self._latest.gc_id, self._latest.threshold) if self._latest else (None, 0)
            rows = self._run.cohorts.rows(position, *self._stamp[1:], gc_id, self._sizes, threshold)
            self._run.output.events += rows
        self._sizes, self._stamp = {}, None

    def _read_heading(self, record: Record) -> None:
        self.finish(self._run.position(record))
        self._stamp = line_stamp(record, self._run.offset)

    def _read_age(self, record: Record) -> None:
        self._sizes[int(record["cycle_age"])] = int(record["cycle_age_bytes"])

    def _read_threshold(self, record: Record) -> None:
        stamp = line_stamp(record, self._run.offset)
        self.finish(stamp[0])
        threshold, ceiling = int(record["cycle_threshold"]), int(record["cycle_max"])
        self._latest = TenuringThreshold(*stamp, threshold, ceiling, None, int(record["gc_id"]))
        self._run.emit(self._latest)
