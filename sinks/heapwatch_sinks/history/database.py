"""The history's DuckDB file: creating it, opening it, and opening it again after a failed write."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from heapwatch_core.errors import DiskFullError, HeapwatchError, UnavailableError, means_full_disk
from heapwatch_core.file_modes import file_mode
from heapwatch_sinks.history.tables import FORMAT_VERSION, creation_sql

Cursor = duckdb.DuckDBPyConnection

# One process's rows are a few short runs in each stretch, and DuckDB reads whole blocks.
# With smaller ones than these, it no longer packs 64-bit columns.
_BLOCK_BYTES = 64 << 10
_DAMAGE_SIGNS = ("corrupt", "not a valid duckdb", "could not read enough", "serialization", "replaying wal")
_START_AGAIN = "move it away, with its .wal file, to start a new one"


class HistoryInUseError(HeapwatchError):
    """Another process has the file open."""


def rows_of(cursor: Cursor, sql: str, /, **parameters: Any) -> list[dict[str, Any]]:
    rows = cursor.execute(sql, parameters).fetchall()
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in rows]


class Database:
    """Safe to share between threads. With no path, it lives in memory."""

    def __init__(self, path: Path | None, memory_mb: int, read_only: bool) -> None:
        self._path, self._read_only = path, read_only
        self._config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False
        }
        if path:
            self._config |= {"memory_limit": f"{memory_mb}MB", "default_block_size": _BLOCK_BYTES}
            # Else a checkpoint amid a sweep rewrites all the rows that are about to go, and storing waits.
            self._config["max_vacuum_tasks"] = 2
        else:
            self._config |= {"temp_directory": ""}
        self._changed = threading.Condition()
        self._cursors: set[Cursor] = set()
        self._is_broken = self._is_closed = False
        self._connection = self._open()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            while self._cursors:
                for cursor in self._cursors:
                    cursor.interrupt()
                self._changed.wait(0.05)
            self._connection.close()

    @contextmanager
    def cursor(self) -> Iterator[Cursor]:
        """Leaving it rolls back what was not committed. A fault of the disk is a HeapwatchError."""
        cursor = self._new_cursor()
        try:
            yield cursor
        except (duckdb.FatalException, duckdb.InternalException) as error:
            # After these, such as a checkpoint on a full disk, DuckDB answers nothing until it is reopened.
            self._is_broken = self._path is not None
            raise self._explained(error) from error
        except (duckdb.IOException, duckdb.SerializationException, duckdb.TransactionException) as error:
            raise self._explained(error) from error
        except duckdb.OutOfMemoryException as error:
            remedy = "raise history_memory_mb" if self._path else "give fewer files at once"
            raise UnavailableError(f"the history has too little memory for this work: {remedy}") from error
        except duckdb.Error as error:
            if self._is_closed:
                raise UnavailableError("the history is closed") from error
            # A failed checksum has no class of its own.
            if type(error) is duckdb.Error and str(error).startswith("Corrupt"):
                raise self._explained(error) from error
            raise
        finally:
            with self._changed:
                self._cursors.remove(cursor)
                cursor.close()
                self._changed.notify_all()

    def outwait_cursors(self, seconds: float) -> bool:
        """Waits until the cursors that are open now have closed, and says whether they did."""
        with self._changed:
            earlier = set(self._cursors)
            return self._changed.wait_for(lambda: earlier.isdisjoint(self._cursors), seconds)

    def log_bytes(self) -> int:
        try:
            return Path(f"{self._path}.wal").stat().st_size if self._path else 0
        except FileNotFoundError:
            return 0

    def _new_cursor(self) -> Cursor:
        with self._changed:
            if not self._changed.wait_for(lambda: not (self._is_broken and self._cursors), timeout=10):
                raise UnavailableError("the history waits to be opened again after a failed write")
            if self._is_closed:
                raise UnavailableError("the history is closed")
            if self._is_broken:
                self._connection.close()
                self._connection = self._open()
                self._is_broken = False
            cursor = self._connection.cursor()
            self._cursors.add(cursor)
            return cursor

    def _open(self) -> Cursor:
        try:
            if self._path and not file_mode(self._path):
                if self._read_only:
                    raise HeapwatchError(f"there is no history in {self._path.parent}: set --data-dir")
                self._create(self._path)
            connection = duckdb.connect(self._path or ":memory:", self._read_only, config=self._config)
            try:
                self._prepare(connection)
            except BaseException:
                connection.close()
                raise
        except (duckdb.Error, OSError) as error:
            raise self._explained(error) from error
        return connection

    def _create(self, path: Path) -> None:
        """A kill or a full disk must not leave half a file under the real name."""
        draft = path.with_suffix(".new")
        # A log that lost its database would be replayed into the new one.
        for leftover in (draft, Path(f"{draft}.wal"), Path(f"{path}.wal")):
            leftover.unlink(missing_ok=True)
        with duckdb.connect(draft, config=self._config) as connection:
            connection.execute(f"{creation_sql()}; CHECKPOINT")
        draft.rename(path)

    def _prepare(self, connection: Cursor) -> None:
        if not self._path:
            connection.execute(creation_sql())
        elif not connection.execute("FROM duckdb_tables() WHERE table_name = 'format'").fetchall():
            raise HeapwatchError(f"{self._path} is not a heapwatch history: use another --data-dir")
        elif connection.execute("FROM format").fetchall() != [(FORMAT_VERSION,)]:
            raise self._newer()
        # Users' own SQL runs here too.
        connection.execute("""
            SET enable_external_access = false;
            SET allowed_configs = ['operator_memory_limit'];
            SET lock_configuration = true
        """)

    def _newer(self) -> HeapwatchError:
        return HeapwatchError(
            f"{self._path} was written by a newer heapwatch: upgrade, or use another --data-dir"
        )

    def _explained(self, error: Exception) -> HeapwatchError:
        # DuckDB's messages quote the path, which may hold any word.
        text = str(error).replace(str(self._path), "the file")
        cause, words = text.partition("\n")[0], text.lower()
        if "could not set lock" in words:
            return HistoryInUseError(
                f"{self._path} is in use by another process: stop that one, or use another --data-dir"
            )
        if "version number" in words or "newer version" in words:
            return self._newer()
        if "permission denied" in words:
            return UnavailableError(
                f"cannot use {self._path}: Permission denied; change its folder's owner, or set --data-dir"
            )
        if any(sign in words for sign in _DAMAGE_SIGNS):
            return HeapwatchError(f"the history {self._path} is damaged: {_START_AGAIN} ({cause})")
        problem = DiskFullError if means_full_disk(cause) else UnavailableError
        return problem(f"cannot use the history {self._path or 'in memory'}: {cause}")
