"""Runs one SELECT that can change nothing, read only the documented views, and not run for long.

The history's database reaches no file or network, and its settings are locked.
"""

import json
import threading
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from heapwatch_core.aggregates.histogram import BUCKETS_PER_DOUBLING, ZERO_BUCKET
from heapwatch_core.errors import HeapwatchError

VIEWS = ("processes", "windows", "service_windows", "pauses")
DEFAULT_SECONDS = 10
MOST_SECONDS = 300
MOST_SQL_CHARACTERS = 100_000
_MOST_RESULT_BYTES = 256 << 20
_BATCH_ROWS = 8192
# Others have effects although they stand in a SELECT, such as checkpoint() and enable_logging().
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each", "json_tree"}


class QueryError(HeapwatchError):
    """The query is at fault."""


def run_query(cursor: duckdb.DuckDBPyConnection, sql: str, seconds: float) -> pa.Table:
    """The cursor is of no further use."""
    is_late = threading.Event()

    def stop() -> None:
        is_late.set()
        cursor.interrupt()

    timer = threading.Timer(seconds, stop)
    try:
        _spill_early(cursor)
        _define_views(cursor)
        _check(cursor, sql)
        cursor.execute("BEGIN TRANSACTION READ ONLY")
        timer.start()
        return _bounded(cursor.sql(sql).to_arrow_reader(_BATCH_ROWS))
    except duckdb.FatalException, duckdb.InternalException:
        raise
    # What goes wrong while rows are fetched comes through Arrow.
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        if is_late.is_set():
            raise QueryError(f"stopped after {seconds:g} s: narrow the query, or raise --timeout") from error
        if "Out of Memory Error" in str(error):
            # DuckDB's advice is to change settings that are locked.
            raise QueryError("too little memory: narrow the query, or raise history_memory_mb") from error
        raise QueryError(" ".join(str(error).partition("\n\nLINE")[0].split())) from error
    finally:
        timer.cancel()


def _spill_early(cursor: duckdb.DuckDBPyConnection) -> None:
    """A grouping by text can take five times what DuckDB allows it, and fail before it uses the disk."""
    share = "parse_formatted_bytes(current_setting('memory_limit')) // 16"
    cursor.execute(f"SET operator_memory_limit = ({share}) || 'B'")


def _define_views(cursor: duckdb.DuckDBPyConnection) -> None:
    [(database,)] = cursor.execute("SELECT current_database()").fetchall()
    views = Path(__file__).with_name("views.sql").read_text(encoding="utf-8")
    cursor.execute(
        views.format(stored=f'"{database}".main', zero_bucket=ZERO_BUCKET, per_doubling=BUCKETS_PER_DOUBLING)
    )


def _check(cursor: duckdb.DuckDBPyConnection, sql: str) -> None:
    if len(sql) > MOST_SQL_CHARACTERS or "\0" in sql or sql != sql.encode(errors="replace").decode():
        raise QueryError(f"the query must be valid text of at most {MOST_SQL_CHARACTERS} characters")
    nodes: list[dict[str, Any]] = []

    def noted(node: dict[str, Any]) -> dict[str, Any]:
        nodes.append(node)
        return node

    [(tree_text,)] = cursor.execute("SELECT json_serialize_sql($1::VARCHAR)", [sql]).fetchall()
    try:
        tree = json.loads(tree_text, object_hook=noted)
    except RecursionError:
        raise QueryError("the query is nested too deeply") from None
    if tree.get("error_type") == "parser":
        raise QueryError(tree["error_message"])
    if tree["error"] or len(tree["statements"]) != 1:
        raise QueryError("give exactly one SELECT: the history is read-only")
    own_tables = {entry["key"].lower() for node in nodes for entry in node.get("cte_map", {}).get("map", ())}
    for node in nodes:
        if node.get("type") == "TABLE_FUNCTION":
            if (name := node["function"].get("function_name")) not in _TABLE_FUNCTIONS:
                raise QueryError(f"{name}() is not allowed: a query reads the views, and no file or network")
        elif node.get("type") == "BASE_TABLE":
            name = ".".join(filter(None, (node["catalog_name"], node["schema_name"], node["table_name"])))
            if name.lower() not in {*VIEWS, *own_tables}:
                raise QueryError(f"there is no view {name}: the views are {', '.join(VIEWS)}")


def _bounded(reader: pa.RecordBatchReader) -> pa.Table:
    batches, size_bytes = [], 0
    for batch in reader:
        batches.append(batch)
        size_bytes += batch.nbytes
        if size_bytes > _MOST_RESULT_BYTES:
            raise QueryError(f"the result is over {_MOST_RESULT_BYTES >> 20} MB: add a LIMIT, or aggregate")
    table = pa.Table.from_batches(batches, reader.schema)
    # DuckDB names the machine's time zone, and a result must not depend on where it was made.
    in_utc = [
        field.with_type(pa.timestamp(field.type.unit, "UTC")) if getattr(field.type, "tz", None) else field
        for field in table.schema
    ]
    return pa.Table.from_arrays(
        [column.cast(field.type) for column, field in zip(table.columns, in_utc, strict=True)],
        schema=pa.schema(in_utc),
    )
