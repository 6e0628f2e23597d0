"""Event-time windows: which window an event joins, and when a window's rows go out."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heapwatch_core import metrics
from heapwatch_core.aggregates.rows import PROCESS_SCHEMA, WindowParts
from heapwatch_core.clock import DAY_NS, MINUTE_NS
from heapwatch_schemas.events import Skipped
from heapwatch_streams.fold import fold, placed
from heapwatch_streams.grouping import by_value
from heapwatch_streams.marks import Marks
from heapwatch_streams.tables import BatchTables, Integers, concatenated, event_table, integers

LATENESS_HORIZON_NS = 7 * DAY_NS
# Ordinary clock skew stays well inside this, and an event further ahead would hold its window open.
FUTURE_TOLERANCE_NS = MINUTE_NS
TOO_LATE = "more than 7 days late"


class OpenWindows:
    """Holds events until their window closes. An event for a closed window leaves with the next close."""

    def __init__(self, width_ns: int, marks: Marks) -> None:
        self.width_ns = width_ns
        self.marks = marks
        self.events: list[pa.Table] = []
        self.processes: list[pa.Table] = [PROCESS_SCHEMA.empty_table()]

    def add(self, batches: BatchTables, arrival_ns: Integers) -> None:
        """`arrival_ns` is when each batch arrived, by a clock that no agent controls."""
        process_ids = integers(batches.processes["id"])
        refused = np.zeros(len(process_ids), np.int64)
        for table, batch in self.marks.admit(batches):
            time_ns, arrived_ns = integers(table["time"]), arrival_ns[batch]
            future = time_ns > arrived_ns + FUTURE_TOLERANCE_NS
            if future.any():
                time_ns = np.where(future, arrived_ns, time_ns)
                table = table.set_column(table.column_names.index("time"), "time", pa.array(time_ns))
            table = self._placed(table, process_ids[batch], time_ns, future)
            too_late = time_ns < arrived_ns - LATENESS_HORIZON_NS
            if too_late.any():
                refused += np.bincount(batch[too_late], minlength=len(refused))
                table = table.filter(~too_late)
            self.events.append(table)
            metrics.EVENTS_FOLDED.inc(table.num_rows)
        self.processes.append(batches.processes)
        if (late := np.flatnonzero(refused)).size:
            metrics.DROPPED.labels(TOO_LATE).inc(int(refused.sum()))
            self.add_skips(TOO_LATE, process_ids[late], refused[late].tolist(), arrival_ns[late])

    def add_skips(
        self, reason: str, process_ids: Integers, records: Sequence[int], time_ns: Integers
    ) -> None:
        skips = [
            Skipped(0, time, "wall", reason, count)
            for time, count in zip(time_ns.tolist(), records, strict=True)
        ]
        self.events.append(self._placed(event_table(skips), process_ids, time_ns, np.zeros(len(skips), bool)))

    def held_events(self) -> int:
        return sum(table.num_rows for table in self.events)

    def close(self, until_ns: int | None = None) -> WindowParts:
        """Folds the windows that end by `until_ns`, or with no time given all of them, as far as they go."""
        return fold(*self._release(until_ns), self.width_ns)

    def discard(self, until_ns: int) -> None:
        """Forgets the windows that end by `until_ns`, because they were published before."""
        self._release(until_ns)

    def _release(self, until_ns: int | None) -> tuple[list[pa.Table], pa.Table]:
        due, held = [], []
        for table in concatenated(self.events):
            is_due = until_ns is None or integers(table["start_ns"]) + self.width_ns <= until_ns
            if np.all(is_due):
                due.append(table)
            else:
                due.append(table.filter(is_due))
                held.append(table.filter(~np.asarray(is_due)))
        processes = latest_descriptions(self.processes)
        self.events, self.processes = held, [_owners(processes, held)]
        return due, _owners(processes, due)

    def _placed(
        self, table: pa.Table, process_id: Integers, time_ns: Integers, future: np.ndarray
    ) -> pa.Table:
        return placed(table, process_id, time_ns // self.width_ns * self.width_ns, future)


def latest_descriptions(processes: Sequence[pa.Table]) -> pa.Table:
    """Each process once, as it was last described: its labels can become known while it runs."""
    joined = pa.concat_tables(processes)
    return joined.take(by_value(joined["id"]).greatest(np.arange(joined.num_rows)))


def _owners(processes: pa.Table, events: Sequence[pa.Table]) -> pa.Table:
    ids = pa.chunked_array([pc.unique(table["process_id"]) for table in events], pa.int64())
    return processes.filter(pc.is_in(processes["id"], ids))
