"""Windows for finished runs, sized to suit each run and not the wall clock."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heapwatch_core.aggregates.rows import WindowParts
from heapwatch_core.clock import DAY_NS, HOUR_NS, MILLISECOND_NS, MINUTE_NS, SECOND_NS
from heapwatch_schemas.envelope import Batch
from heapwatch_streams.fold import fold, placed
from heapwatch_streams.marks import Marks
from heapwatch_streams.tables import batch_tables, integers
from heapwatch_streams.windows import latest_descriptions

_MOST_WINDOWS = 400
# Each divides the next, so that rows folded early, when the run looked short, merge into the final width.
_WIDTHS_NS = [
    *(count * MILLISECOND_NS for count in (1, 5, 10, 50, 100, 500)),
    *(count * SECOND_NS for count in (1, 5, 10, 30)),
    *(count * MINUTE_NS for count in (1, 5, 10, 30)),
    *(count * HOUR_NS for count in (1, 3, 6, 12)),
    *(count * DAY_NS for count in (1, 7, 28, 364)),
]


@dataclass
class _Span:
    first_ns: int
    last_ns: int

    @property
    def width_ns(self) -> int:
        length_ns = self.last_ns - self.first_ns
        return next((width for width in _WIDTHS_NS if length_ns <= width * _MOST_WINDOWS), _WIDTHS_NS[-1])


class RunWindows:
    """Folds runs piece by piece. At the end, the rows are to be merged into `widths_ns()`."""

    def __init__(self) -> None:
        self._marks = Marks()
        self._spans: dict[int, _Span] = {}

    def fold(self, batches: Sequence[Batch]) -> WindowParts:
        """Every event must have a time, on one clock for each process."""
        tables = batch_tables(batches)
        events = self._marks.admit(tables)
        times_ns = [integers(table["time"]) for table, _ in events]
        first_ns, last_ns = np.full(len(batches), 2**63 - 1), np.full(len(batches), -(2**63))
        for (_, batch), time_ns in zip(events, times_ns, strict=True):
            np.minimum.at(first_ns, batch, time_ns)
            np.maximum.at(last_ns, batch, time_ns)
        for source, first, last in zip(batches, first_ns.tolist(), last_ns.tolist(), strict=True):
            span = self._spans.setdefault(source.process.id, _Span(first, last))
            span.first_ns, span.last_ns = min(span.first_ns, first), max(span.last_ns, last)

        process_ids = integers(tables.processes["id"])
        by_process = self.widths_ns()
        widths_ns = np.array([by_process[source.process.id] for source in batches], np.int64)
        windowed = [
            placed(
                table, process_ids[batch], time_ns - time_ns % widths_ns[batch], np.zeros(len(batch), bool)
            )
            for (table, batch), time_ns in zip(events, times_ns, strict=True)
        ]
        return fold(windowed, latest_descriptions([tables.processes]), _WIDTHS_NS[0])

    def widths_ns(self) -> dict[int, int]:
        return {process_id: span.width_ns for process_id, span in self._spans.items()}
