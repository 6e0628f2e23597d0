"""The history's database: opening it, writing to it and querying it."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from heapwatch_core.aggregates.merge import VALUE_COLUMNS, merge_sql
from heapwatch_core.aggregates.rows import WindowParts
from heapwatch_core.errors import HeapwatchError

FORMAT_VERSION = 1

# Values by kind, then by key.
Progress = Mapping[str, Mapping[str, str]]
# Hears which windows of which services changed, as (service, start_ns). It must not block.
Listener = Callable[[list[tuple[str, int]]], None]

_SERVICE_KEYS = ["service", "version", "runtime", "metric", "labels", "start_ns", "width_ns"]


class History:
    """Safe to share between threads. With no path, it lives in memory."""

    def __init__(self, path: Path | None = None) -> None:
        try:
            self._database = duckdb.connect(
                path or ":memory:", config={"autoinstall_known_extensions": False}
            )
        except duckdb.IOException as error:
            raise HeapwatchError(f"cannot open the history {path}: {str(error).splitlines()[0]}") from error
        self._write_lock = threading.Lock()
        self.listeners: list[Listener] = []
        if not self.query("FROM duckdb_tables() WHERE table_name = 'format'"):
            with self.transaction() as cursor:
                cursor.execute(Path(__file__).with_name("tables.sql").read_text(encoding="utf-8"))
                cursor.execute(f"INSERT INTO format VALUES ({FORMAT_VERSION})")
        if self.query("FROM format")[0]["version"] > FORMAT_VERSION:
            raise HeapwatchError(
                f"{path} was written by a newer heapwatch: upgrade, or use another --data-dir"
            )

    def close(self) -> None:
        self._database.close()

    def query(self, sql: str, /, **parameters: Any) -> list[dict[str, Any]]:
        with self._database.cursor() as cursor:
            rows = cursor.execute(sql, parameters).fetchall()
            names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in rows]

    @contextmanager
    def transaction(self) -> Iterator[duckdb.DuckDBPyConnection]:
        # Closing the cursor rolls back what was not committed.
        with self._write_lock, self._database.cursor() as cursor:
            cursor.begin()
            yield cursor
            cursor.commit()

    def store(self, parts: Sequence[WindowParts], progress: Progress | None = None) -> None:
        """Stores the rows and the progress that they stand for: both, or after a crash neither."""
        parts = [part for part in parts if part.rows.num_rows]
        with self.transaction() as cursor:
            changed = _insert(cursor, parts) if parts else []
            for kind, values in (progress or {}).items():
                cursor.register(
                    "new_progress", pa.table({"key": list(values), "value": list(values.values())})
                )
                cursor.execute(
                    "INSERT OR REPLACE INTO progress SELECT $kind, key, value, $now_ns FROM new_progress",
                    {"kind": kind, "now_ns": time.time_ns()},
                )
        for listener in self.listeners:
            listener(changed)

    def progress(self, kind: str, keys: Sequence[str] | None = None) -> dict[str, str]:
        rows = self.query(
            """FROM progress
            WHERE kind = $kind AND ($keys IS NULL OR key IN (SELECT unnest($keys::VARCHAR[])))""",
            kind=kind,
            keys=keys,
        )
        return {row["key"]: row["value"] for row in rows}


def _insert(cursor: duckdb.DuckDBPyConnection, parts: Sequence[WindowParts]) -> list[tuple[str, int]]:
    rows = pa.concat_tables(
        part.named_rows().append_column("width_ns", pa.repeat(part.width_ns, part.rows.num_rows))
        for part in parts
    )
    processes = pa.concat_tables(part.processes for part in parts)
    cursor.register("new_rows", rows)
    cursor.register("described", processes.append_column("turn", pa.arange(0, processes.num_rows)))
    cursor.execute("""
        CREATE OR REPLACE TEMP VIEW new_processes AS
        SELECT DISTINCT ON (id) * EXCLUDE (turn) FROM described ORDER BY turn DESC;

        INSERT INTO windows BY NAME FROM new_rows;

        INSERT INTO processes BY NAME
        FROM new_processes JOIN (
            SELECT process_id AS id, min(last_time_ns) AS first_seen_ns, max(last_time_ns) AS last_seen_ns
            FROM new_rows GROUP BY ALL
        ) USING (id)
        ON CONFLICT DO UPDATE SET
            service = excluded.service, version = excluded.version, labels = excluded.labels,
            first_seen_ns = least(first_seen_ns, excluded.first_seen_ns),
            last_seen_ns = greatest(last_seen_ns, excluded.last_seen_ns)
    """)
    of_services = f"""(
        SELECT service, version, runtime, metric, new_rows.labels, start_ns, width_ns, {VALUE_COLUMNS}
        FROM new_rows JOIN new_processes ON id = process_id WHERE NOT future
    )"""
    cursor.execute(f"INSERT INTO service_windows BY NAME {merge_sql(of_services, _SERVICE_KEYS)}")
    return cursor.execute(f"SELECT DISTINCT service, start_ns FROM {of_services}").fetchall()
