"""The history as the rest of heapwatch sees it: store parts, and query the views."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from heapwatch_core import metrics
from heapwatch_core.aggregates.rows import WindowParts
from heapwatch_sinks.defaults import DEFAULT_MEMORY_MB
from heapwatch_sinks.history import intake
from heapwatch_sinks.history.database import Cursor, Database, rows_of
from heapwatch_sinks.history.intake import Progress

# Hears which windows of which services may have changed, as (service, start_ns). It must not block.
type Listener = Callable[[list[tuple[str, int]]], None]

_LEAST_PATIENCE_SECONDS = 1.0
_MOST_PATIENCE_SECONDS = 16.0
# Twice the length at which DuckDB checkpoints by itself, when nothing is in its way.
LONG_LOG_BYTES = 32 << 20


class History:
    """Safe to share between threads. With no path it lives in memory, and has no limit on that."""

    def __init__(
        self, path: Path | None = None, memory_mb: int = DEFAULT_MEMORY_MB, *, read_only: bool = False
    ) -> None:
        self._database = Database(path, memory_mb, read_only)
        self._write_lock = threading.Lock()
        self._patience_seconds = _LEAST_PATIENCE_SECONDS
        self.listeners: list[Listener] = []
        # How often rows were stored since it was opened.
        self.stores = 0

    def close(self) -> None:
        """Interrupts whatever is still running."""
        self._database.close()

    def cursor(self) -> AbstractContextManager[Cursor]:
        """A connection of the caller's own. It reaches no file or network, and sets nothing shared."""
        return self._database.cursor()

    def query(self, sql: str, /, **parameters: Any) -> list[dict[str, Any]]:
        with self.cursor() as cursor:
            return rows_of(cursor, sql, **parameters)

    @contextmanager
    def transaction(self) -> Iterator[Cursor]:
        """For changes to rows that `store` may change too. It holds `store` up, so keep it short."""
        with self._write_lock, self.cursor() as cursor:
            cursor.begin()
            yield cursor
            cursor.commit()

    def store(self, parts: Sequence[WindowParts], progress: Progress | None = None) -> None:
        """Stores the rows and the progress that they stand for: both, or neither.

        After an error only the stored progress tells which: a commit can hold though its checkpoint failed.
        """
        parts = [part for part in parts if part.rows.num_rows]
        if not parts:
            with self.transaction() as cursor:
                intake.write_progress(cursor, progress or {}, time.time_ns())
            return
        rows, descriptions = intake.described_rows(parts)
        try:
            with self.transaction() as cursor:
                intake.write_rows(cursor, rows, descriptions)
                intake.write_progress(cursor, progress or {}, time.time_ns())
            metrics.ROWS_STORED.inc(rows.num_rows)
        finally:
            self.stores += 1
            for listener in self.listeners:
                listener(intake.changed_windows(rows))

    def checkpoint(self, least_log_bytes: int = 0) -> bool:
        """Empties the write-ahead log if it is that long, frees deleted rows, and says if that is done.

        DuckDB's own checkpoints free nothing while a query from before the last commit still runs, which
        on a busy server is always. So this holds `store` up until those queries end. New ones go ahead.
        """
        if self._database.log_bytes() < least_log_bytes:
            return True
        with self._write_lock:
            if not self._database.outwait_cursors(self._patience_seconds):
                self._patience_seconds = min(2 * self._patience_seconds, _MOST_PATIENCE_SECONDS)
                return False
            self._patience_seconds = _LEAST_PATIENCE_SECONDS
            with self.cursor() as cursor:
                cursor.execute("CHECKPOINT")
        return True

    def progress(self, kind: str, keys: Sequence[str] | None = None) -> dict[str, str]:
        rows = self.query(
            """SELECT key, value FROM progress
            WHERE kind = $kind AND ($keys IS NULL OR key IN (SELECT unnest($keys::VARCHAR[])))""",
            kind=kind,
            keys=keys,
        )
        return {row["key"]: row["value"] for row in rows}
