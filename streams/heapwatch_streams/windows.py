"""Event-time windows: which window an event joins, and when a window's rows go out."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from heapwatch_core import metrics
from heapwatch_core.aggregates.rows import PROCESS_SCHEMA, WindowParts
from heapwatch_core.clock import DAY_NS, MINUTE_NS
from heapwatch_schemas.events import Skipped
from heapwatch_streams.fold import fold
from heapwatch_streams.marks import Marks
from heapwatch_streams.samples import PROCESS, TIME, concatenated, samples_of, with_process
from heapwatch_streams.tables import BatchTables, Integers, event_table, integers

LATENESS_HORIZON_NS = 7 * DAY_NS
# Ordinary clock skew stays well inside this, and an event further ahead would hold its window open.
FUTURE_TOLERANCE_NS = MINUTE_NS
TOO_LATE = "more than 7 days late"


class OpenWindows:
    """Holds events until their window closes. An event for a closed window leaves with the next close."""

    def __init__(self, width_ns: int, marks: Marks) -> None:
        self.width_ns = width_ns
        self.marks = marks
        self.samples: list[pa.Table] = []
        self.processes = PROCESS_SCHEMA.empty_table()

    def add(self, batches: BatchTables, arrival_ns: Integers) -> None:
        """`arrival_ns` is when each batch arrived, by a clock that no agent controls."""
        first_process = self._describe(batches.processes)
        refused = np.zeros(len(arrival_ns), np.int64)
        for (table, batch), unseen in zip(batches.events, self.marks.admit(batches), strict=True):
            time_ns, arrived_ns = integers(table["time"]), arrival_ns[batch]
            lateness_ns = arrived_ns - time_ns
            future = lateness_ns < -FUTURE_TOLERANCE_NS
            if future.any():
                time_ns = np.where(future, arrived_ns, time_ns)
            samples = samples_of(table, batch + first_process, time_ns, future)
            too_late = unseen & (lateness_ns > LATENESS_HORIZON_NS)
            refused += np.bincount(batch[too_late], minlength=len(refused))
            if not (kept := unseen & ~too_late).all():
                samples = samples.filter(kept)
            self.samples.append(samples)
            metrics.EVENTS_FOLDED.inc(samples.num_rows)
        if (late := np.flatnonzero(refused)).size:
            self.add_skips(TOO_LATE, batches.processes.take(late), refused[late].tolist(), arrival_ns[late])

    def add_skips(self, reason: str, processes: pa.Table, records: Sequence[int], time_ns: Integers) -> None:
        """Counts, for each of the processes, records that were refused or lost."""
        metrics.DROPPED.labels(reason).inc(sum(records))
        skips = event_table([Skipped(0, 0, "wall", reason, count) for count in records])
        process = np.arange(len(records)) + self._describe(processes)
        self.samples.append(samples_of(skips, process, time_ns, np.zeros(len(records), np.bool_)))

    def held_events(self) -> int:
        return sum(table.num_rows for table in self.samples)

    def due_events(self, until_ns: int) -> int:
        return sum(int(np.count_nonzero(self._is_due(table, until_ns))) for table in self.samples)

    def close(self, until_ns: int | None = None) -> WindowParts:
        """Folds the windows that end by `until_ns`, or with no time given all of them, as far as they go."""
        return fold(*self._release(until_ns), self.width_ns)

    def discard(self, until_ns: int) -> None:
        """Forgets the windows that end by `until_ns`, because they were published before."""
        self._release(until_ns)

    def _describe(self, processes: pa.Table) -> int:
        """Gives the row at which they now begin."""
        self.processes = pa.concat_tables([self.processes, processes])
        return int(self.processes.num_rows - processes.num_rows)

    def _is_due(self, samples: pa.Table, until_ns: int) -> NDArray[np.bool_]:
        return integers(samples[TIME]) < until_ns - until_ns % self.width_ns

    def _release(self, until_ns: int | None) -> tuple[list[pa.Table], pa.Table]:
        due, held = [], []
        for table in self.samples:
            is_due = until_ns is None or self._is_due(table, until_ns)
            if np.all(is_due):
                due.append(table)
            elif not np.any(is_due):
                held.append(table)
            else:
                due.append(table.filter(is_due))
                held.append(table.filter(~np.asarray(is_due)))
        processes = self.processes
        self._hold(concatenated(held))
        return due, processes

    def _hold(self, samples: list[pa.Table]) -> None:
        """Keeps these samples, and only the descriptions that they point to."""
        pointers = [integers(table[PROCESS]) for table in samples]
        used = np.unique(np.concatenate([np.empty(0, np.int64), *pointers]))
        self.processes = self.processes.take(used) if samples else PROCESS_SCHEMA.empty_table()
        self.samples = [
            with_process(table, np.searchsorted(used, rows))
            for table, rows in zip(samples, pointers, strict=True)
        ]
