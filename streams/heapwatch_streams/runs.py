"""Windows for finished runs, sized to suit each run and not the wall clock."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from heapwatch_core.aggregates.rows import WindowParts
from heapwatch_core.clock import DAY_NS, HOUR_NS, MILLISECOND_NS, MINUTE_NS, SECOND_NS
from heapwatch_schemas.envelope import Batch
from heapwatch_streams.fold import fold
from heapwatch_streams.marks import Marks
from heapwatch_streams.samples import samples_of
from heapwatch_streams.tables import batch_tables, integers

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
        unseen = self._marks.admit(tables)
        first_ns, last_ns = np.full(len(batches), 2**63 - 1), np.full(len(batches), -(2**63))
        samples = []
        for (table, batch), kept in zip(tables.events, unseen, strict=True):
            time_ns = integers(table["time"])
            np.minimum.at(first_ns, batch, time_ns)
            np.maximum.at(last_ns, batch, time_ns)
            samples.append(samples_of(table, batch, time_ns, np.zeros(len(batch), np.bool_)).filter(kept))
        for source, first, last in zip(batches, first_ns.tolist(), last_ns.tolist(), strict=True):
            span = self._spans.setdefault(source.process.id, _Span(first, last))
            span.first_ns, span.last_ns = min(span.first_ns, first), max(span.last_ns, last)
        widths_ns = np.array([self._spans[source.process.id].width_ns for source in batches], np.int64)
        return fold(samples, tables.processes, widths_ns)

    def widths_ns(self) -> dict[int, int]:
        return {process_id: span.width_ns for process_id, span in self._spans.items()}
