"""On one machine, takes batches straight into the history: the worker's job, with no broker and no Redis."""

import json
import time
from collections.abc import Mapping, Sequence

import numpy as np

from heapwatch_schemas.envelope import Batch
from heapwatch_sinks.history.store import History
from heapwatch_streams.marks import Bounds, Marks
from heapwatch_streams.tables import batch_tables
from heapwatch_streams.windows import OpenWindows


class LocalIntake:
    def __init__(self, history: History, width_ns: int) -> None:
        self._history = history
        self._windows = OpenWindows(width_ns, Marks(self._stored_marks))

    def deliver(self, batches: Sequence[Batch]) -> None:
        """Stores the rows at once, as parts of their windows, in one transaction with their marks."""
        if not batches:
            return
        windows = self._windows
        try:
            windows.add(batch_tables(batches), np.full(len(batches), time.time_ns()))
            marks = {str(segment): json.dumps(bounds) for segment, bounds in windows.marks.changes().items()}
            self._history.store([windows.close()], {"marks": marks})
        except BaseException:
            # What memory holds is now ahead of the history, and would hide the batches when they come again.
            self._windows = OpenWindows(windows.width_ns, Marks(self._stored_marks))
            raise
        windows.marks.committed()

    def _stored_marks(self, segments: Sequence[int]) -> Mapping[int, Bounds]:
        stored = self._history.progress("marks", [str(segment) for segment in segments])
        return {int(segment): json.loads(bounds) for segment, bounds in stored.items()}
