"""Reads the tables and summaries of ZGC, with one generation or two."""

import re

from heapwatch_producers.jvm.ledger import Pool, left_by_cycle
from heapwatch_producers.jvm.logs.grammar import (
    DECIMAL,
    Record,
    Rule,
    milliseconds_ns,
    seconds_ns,
    size_bytes,
)
from heapwatch_producers.jvm.logs.run import Run
from heapwatch_producers.jvm.logs.times import line_stamp
from heapwatch_producers.jvm.tenuring import OLDEST_AGE
from heapwatch_producers.reading.reader import Stamp
from heapwatch_schemas.events import AllocStat, GcCycle, GcTotals, HeapFloor, Stall, TenuringThreshold

_CELL = re.compile(r"(\d{1,9}M) \(", re.ASCII)
_MEGABYTES = r"\d{1,9}M"
_SHARE = r"\(\d+%\)"
_RELOCATE_END = 3
# From here up, a share rounded to a whole number is within 2%.
_PERCENT_TO_JUDGE_BY = 25
_MARKS: dict[str, list[str | None]] = {"Garbage": [None], "Major": ["Y", "O"], "Minor": ["y"]}


class Zgc:
    """A minor collection may run in the middle of a major one, so tables are kept by their line's mark."""

    def __init__(self, run: Run) -> None:
        self.has_collected = False
        self._run = run
        self._tables: dict[str | None, dict[str, list[int]]] = {}
        self._metaspace: dict[str, Pool] = {}
        self._ages: dict[int, int] = {}
        self._threshold = self._earlier_threshold = OLDEST_AGE
        self._used_bytes: int | None = None
        self._fullest = 0, 0

    def numbered_rules(self) -> list[Rule]:
        return [
            (
                rf"(?P<z_kind>Garbage|Major|Minor) Collection \((?P<z_cause>[\w .()]{{1,60}})\) (?:Aborted|"
                rf"(?P<z_before>{_MEGABYTES})\((?P<z_percent>\d{{1,3}})%\)->(?P<z_after>{_MEGABYTES}){_SHARE}"
                rf"(?: (?P<z_seconds>{DECIMAL})s)?)",
                self._read_collection,
            ),
            (
                rf"(?P<z_generation>Young|Old) Generation(?: \([\w ]+\))? "
                rf"{_MEGABYTES}{_SHARE}->(?P<z_heap>{_MEGABYTES})",
                self._read_generation,
            ),
            (r"(?P<z_row>Used|Live|Allocated|Promoted): (?P<z_cells>[ \dM()%-]{1,300})$", self._read_row),
            (rf"(?:Eden|Survivor (?P<z_age>\d\d?))  +(?P<z_live>{_MEGABYTES}|-) ", self._read_age),
            (r"Using tenuring threshold: (?P<z_threshold>\d\d?)", self._read_threshold),
            (
                rf"Metaspace: (?P<z_meta>{_MEGABYTES}) used, (?:\d+M capacity, )?"
                rf"(?P<z_committed>{_MEGABYTES})",
                self._read_metaspace,
            ),
        ]

    def rules(self) -> list[Rule]:
        # Anchored at its second word, which both kinds share. The thread's name is the application's.
        return [
            (
                rf"Stall (?<=(?P<z_stall>Allocation|Relocation) Stall )\(.{{0,300}}\) (?P<z_ms>{DECIMAL})ms",
                self._read_stall,
            )
        ]

    def _read_stall(self, record: Record) -> None:
        duration_ns, cause = milliseconds_ns(record["z_ms"]), record["z_stall"] + " Stall"
        self._run.emit(Stall(*line_stamp(record, self._run.offset), duration_ns, "allocation", cause))

    def _read_row(self, record: Record) -> None:
        """The whole heap has a "Used" row too, which the generation's own then replaces."""
        if cells := [size_bytes(cell) for cell in _CELL.findall(record["z_cells"])]:
            self._tables.setdefault(record["mark"], {})[record["z_row"]] = cells

    def _read_age(self, record: Record) -> None:
        """What is live of a page's age has survived one collection more."""
        if record["z_live"] not in ("-", "0M"):
            self._ages[int(record["z_age"] or 0) + 1] = size_bytes(record["z_live"])

    def _read_threshold(self, record: Record) -> None:
        self._earlier_threshold, self._threshold = self._threshold, int(record["z_threshold"])
        stamp = line_stamp(record, self._run.offset)
        self._run.emit(TenuringThreshold(*stamp, self._threshold, None, None, int(record["gc_id"])))

    def _read_metaspace(self, record: Record) -> None:
        used_bytes = size_bytes(record["z_meta"])
        self._metaspace = {"metaspace": (used_bytes, used_bytes, size_bytes(record["z_committed"]))}

    def _read_generation(self, record: Record) -> None:
        stamp = line_stamp(record, self._run.offset)
        table = self._tables.get(record["mark"], {})
        is_young = record["z_generation"] == "Young"
        if used := table.get("Used"):
            rest_bytes = max(size_bytes(record["z_heap"]) - used[-1], 0)
            young, old = (used[-1], rest_bytes) if is_young else (rest_bytes, used[-1])
            pools = {"young": (young, young, None), "old": (old, old, None)}
            self._run.heap.generations(stamp, {**pools, **self._metaspace})
        if is_young:
            self._allocation(stamp, int(record["gc_id"]), table, 0)
            ages, self._ages = self._ages, {}
            # The table lists what this collection promotes too, so a cohort leaves it one collection later.
            kept_below = self._earlier_threshold + 1
            self._run.output.events += self._run.cohorts.rows(*stamp, int(record["gc_id"]), ages, kept_below)

    def _allocation(self, stamp: Stamp, gc_id: int, table: dict[str, list[int]], collections: int) -> None:
        """What came since the last collection ended, and what came while this one ran."""
        used, during = table.get("Used", []), table.get("Allocated")
        earlier_bytes = 0 if gc_id == 0 and self._used_bytes is None else self._used_bytes
        self._used_bytes = used[_RELOCATE_END] if len(used) > _RELOCATE_END else None
        allocated = None
        if used and during and earlier_bytes is not None:
            allocated = max(used[0] - earlier_bytes, 0) + during[-1]
        promoted = table["Promoted"][-1] if "Promoted" in table else None
        self._run.emit(AllocStat(*stamp, allocated, None, promoted, collections))

    def _read_collection(self, record: Record) -> None:
        run, kind, gc_id = self._run, record["z_kind"], int(record["gc_id"])
        run.collector, self.has_collected = "ZGC", True
        tables = [self._tables.pop(mark, {}) for mark in _MARKS[kind]]
        stamp = line_stamp(record, run.offset)
        name, cause = f"{kind} Collection", record["z_cause"]
        if not record["z_after"]:
            run.end_cycle(stamp, name, gc_id, cause)
            return
        before, after = size_bytes(record["z_before"]), size_bytes(record["z_after"])
        run.describe(stamp)
        if record["z_seconds"]:
            run.emit(GcCycle(*stamp, seconds_ns(record["z_seconds"]), name, cause, before, after, gc_id))
        elif not run.concurrent_ns:
            # A bare `-Xlog:gc` has no duration here, but the cause is worth having.
            run.emit(GcTotals(*stamp, "concurrent", False, 1, None, None, cause))
        if kind == "Garbage":
            run.end_cycle(stamp, name, gc_id, cause, (before, after))
            self._allocation(stamp, gc_id, tables[0], 1)
            run.heap.generations(stamp, {"heap": (before, after, None), **self._metaspace})
        else:
            run.emit(AllocStat(*stamp, gc_count=1))
        floor_bytes = left_by_cycle(before, after)
        if kind != "Minor" and all("Live" in table for table in tables):
            floor_bytes = sum(table["Live"][0] for table in tables)
        max_bytes = run.heap.max_bytes or self._judge_max_heap(before, int(record["z_percent"]))
        run.emit(HeapFloor(*stamp, floor_bytes, max_bytes, "upper_bound" if kind == "Minor" else "live"))

    def _judge_max_heap(self, used_bytes: int, percent: int) -> int | None:
        """A bare `-Xlog:gc` has only shares of the maximum. The largest so far is rounded least."""
        self._fullest = max(self._fullest, (percent, used_bytes))
        percent, used_bytes = self._fullest
        return used_bytes * 100 // percent if percent >= _PERCENT_TO_JUDGE_BY else None
