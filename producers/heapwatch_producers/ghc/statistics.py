"""Reads the runtime's text: the lines of `+RTS -S`, summaries and generation tables, in any mixture."""

import re
from collections.abc import Iterator

from heapwatch_producers.ghc import generation_table, summary
from heapwatch_producers.ghc.generation_table import Table
from heapwatch_producers.ghc.names import NONMOVING_SYNC
from heapwatch_producers.ghc.numbers import COUNT, SECONDS, nanoseconds, resolution_ns
from heapwatch_producers.ghc.summary import Figures
from heapwatch_producers.reading.reader import Origin, Output, Stamp
from heapwatch_schemas.events import (
    AllocStat,
    Event,
    GcPause,
    GenerationStat,
    HeapFloor,
    ProcessInfo,
)

COLUMN_HEADING = r"Alloc +Copied +Live "
SIGNATURE = re.compile(
    rf"{COLUMN_HEADING}|{generation_table.HEADING}|\(Gen: +\d+\)| bytes allocated in the heap"
    r'|SPARKS: +\d+ ?\(|<<ghc: \d|\("bytes allocated", ?"|Gen +\d+ +\d+ colls,|\+RTS [^\n]{0,500}-G\d'
)

_KEYWORD = re.compile(
    rf"(?P<collection>\(Gen:)|(?P<heading>{COLUMN_HEADING})|(?P<table>{generation_table.HEADING})"
    rf"|(?P<sync># sync )|(?P<command>\+RTS )|(?P<summary>{summary.KEYWORDS})"
)
_COLLECTION = re.compile(
    rf"(?<!\d)({COUNT})\s+({COUNT})\s+({COUNT})\s+{SECONDS}\s+({SECONDS})\s+{SECONDS}\s+({SECONDS})"
    rf"\s+-?\d+\s+-?\d+\s+\(Gen: *(\d\d?)\)"
)
_SYNC = re.compile(rf"# sync +({SECONDS})\s*$")
# What was allocated after the last collection.
_CLOSING_LINE = re.compile(rf"\s*({COUNT})\s+0[.,]000?\s+0[.,]000?\s*")
_GENERATIONS_FLAG = re.compile(r"[ ']-G(\d\d?)\b")
# The runtime's lines are a tenth of this, but a command line can be long and still matter.
_MAX_RECORD_CHARACTERS = 2000

_DAMAGED = "damaged line of GHC statistics"
_DAMAGED_TABLE = "damaged GHC generation table"
_ROUNDING_ADVICE = "+RTS -S rounds pauses to the millisecond, so most read 0: an eventlog has them exactly"


class _Run:
    def __init__(self) -> None:
        self.uptime_ns: int | None = None
        self.collections = self.allocated_bytes = self.tables = 0
        self.oldest_seen = 0
        self.figures: Figures = {}
        self.has_ended = False

    def stamp(self, position: int) -> Stamp:
        return position, self.uptime_ns, "none" if self.uptime_ns is None else "uptime"


class StatisticsReader:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._run = _Run()
        self._runs = 0
        self._oldest_generation = 1
        self._table: Table | None = None
        self._readers = {
            "collection": self._read_collection,
            "heading": self._read_heading,
            "table": self._begin_table,
            "sync": self._read_sync,
            "command": self._read_command,
            "summary": self._read_summary,
        }

    def feed(self, piece: str, offset: int) -> None:
        for line in piece[:-1].split("\n"):
            offset += len(line) + 1
            if self._table and self._table.take(line):
                if self._table.is_complete:
                    self._end_table(offset, self._table)
            elif keyword := _KEYWORD.search(line):
                start = max(keyword.start() - _MAX_RECORD_CHARACTERS // 2, 0)
                self._readers[keyword.lastgroup or ""](offset, line[start : start + _MAX_RECORD_CHARACTERS])
            elif (
                self._run.collections and not self._run.has_ended and (last := _CLOSING_LINE.fullmatch(line))
            ):
                self._run.allocated_bytes += int(last[1])
                self._emit(AllocStat(*self._run.stamp(offset), int(last[1])))

    def finish(self, position: int) -> None:
        if not self._run.has_ended:
            self._run.has_ended = True
            self._emit(*self._summary_events(position))

    def _emit(self, *events: Event) -> None:
        for event in events:
            self._output.emit(event)

    def _current_run(self, position: int, *, is_another: bool = False) -> _Run:
        if is_another or self._run.has_ended:
            # Events at one position share their process.
            self.finish(position - 1)
            self._runs += 1
            self._run = _Run()
            self._output.switch(Origin(str(self._runs)))
        return self._run

    def _read_command(self, position: int, line: str) -> None:
        """A statistics file begins with the command line. Only that says which generation is the oldest."""
        flags = _GENERATIONS_FLAG.findall(line)
        self._oldest_generation = int(flags[-1]) - 1 if flags else 1

    def _read_heading(self, position: int, line: str) -> None:
        run = self._current_run(position, is_another=bool(self._run.collections or self._run.figures))
        run.uptime_ns = 0

    def _read_collection(self, position: int, line: str) -> None:
        found = _COLLECTION.search(line)
        if not found:
            self._output.skip(position, _DAMAGED)
            return
        allocated_bytes, copied_bytes, live_bytes, generation = map(int, found.group(1, 2, 3, 6))
        pause, uptime_ns = found[4], nanoseconds(found[5])
        is_another = bool(self._run.figures) or uptime_ns < (self._run.uptime_ns or 0) // 2
        run = self._current_run(position, is_another=is_another)
        run.uptime_ns = uptime_ns
        run.collections += 1
        run.allocated_bytes += allocated_bytes
        run.oldest_seen = max(run.oldest_seen, generation)
        kind = summary.pause_kind(generation, max(run.oldest_seen, self._oldest_generation))
        stamp, times = run.stamp(position), (nanoseconds(pause), resolution_ns(pause))
        self._output.advice = _ROUNDING_ADVICE
        self._emit(
            GcPause(*stamp, *times, kind, heap_after_bytes=live_bytes, generation=generation),
            AllocStat(*stamp, allocated_bytes, gc_count=1, copied_bytes=copied_bytes),
            *([HeapFloor(*stamp, live_bytes, None, "live")] if kind == "full" else []),
        )

    def _read_sync(self, position: int, line: str) -> None:
        if self._run.collections and not self._run.has_ended and (found := _SYNC.search(line)):
            times = nanoseconds(found[1]), resolution_ns(found[1])
            self._emit(GcPause(*self._run.stamp(position), *times, "phase", NONMOVING_SYNC))

    def _begin_table(self, position: int, line: str) -> None:
        if self._table:
            self._output.skip(position, _DAMAGED_TABLE)
        self._table = Table(line)

    def _end_table(self, position: int, table: Table) -> None:
        self._table = None
        if not table.adds_up:
            self._output.skip(position, _DAMAGED_TABLE)
            return
        run = self._current_run(position)
        run.tables += 1
        rows = (
            GenerationStat(
                *run.stamp(position),
                run.tables,
                f"gen {row.generation}",
                row.live_bytes,
                row.slop_bytes,
                row.live_bytes + row.slop_bytes,
                blocks=row.blocks,
                large_objects=row.large_objects,
                mutable_list_bytes=row.mutable_list_bytes,
            )
            for row in table.rows
        )
        self._emit(*rows)

    def _read_summary(self, position: int, line: str) -> None:
        if found := summary.figures_in(line):
            is_another = summary.begins_another(line, found, self._run.figures)
            self._current_run(position, is_another=is_another).figures |= found
        elif "SPARKS: " in line or "<<ghc: " in line:
            self._output.skip(position, _DAMAGED)
        if summary.is_last_line(line, self._run.figures):
            self.finish(position)

    def _summary_events(self, position: int) -> Iterator[Event]:
        """What the run's lines and tables have not reported already."""
        run, figures = self._run, self._run.figures
        run.uptime_ns = figures.get("total_wall_seconds", run.uptime_ns)
        stamp = run.stamp(position)
        if "n_capabilities" in figures:
            yield ProcessInfo(*stamp, processors=figures["n_capabilities"], uptime_ns=run.uptime_ns)
        yield from summary.spark_totals(stamp, figures)
        if run.collections:
            if (unreported_bytes := figures.get("allocated_bytes", 0) - run.allocated_bytes) > 0:
                yield AllocStat(*stamp, unreported_bytes)
            return
        yield from summary.whole_run(stamp, figures, with_heap=not run.tables)
