"""A query's result as JSON, CSV, Parquet or Arrow."""

import csv
import io
import json
import math
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from typing import Any, Literal

import pyarrow as pa
lazy from pyarrow import parquet

from heapwatch.sql.sandbox import QueryError

Format = Literal["json", "csv", "parquet", "arrow"]
MEDIA_TYPES: dict[Format, str] = {
    "json": "application/json",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.stream",
}
# A spreadsheet runs a cell that begins with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def encoded(table: pa.Table, result_format: Format) -> bytes:
    try:
        return {"json": _json, "csv": _csv, "parquet": _parquet, "arrow": _arrow}[result_format](table)
    except pa.ArrowException as error:
        raise QueryError(f"the result cannot be written as {result_format}: {error}") from error


def plain_rows(table: pa.Table) -> Iterator[list[Any]]:
    """Each row, as values that JSON has."""
    for batch in table.to_batches():
        try:
            columns = [column.to_pylist(maps_as_pydicts="lossy") for column in batch.columns]
        except (OverflowError, ValueError, TypeError) as error:
            raise QueryError(f"a value cannot be shown ({error}): cast it to VARCHAR") from error
        yield from ([_plain(value) for value in row] for row in zip(*columns, strict=True))


def cell_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _plain(value: Any) -> Any:
    match value:
        case None | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else None
        case Decimal():
            # DuckDB's sums have 128 bits, which Arrow holds as decimals.
            return int(value) if value.as_tuple().exponent == 0 else float(value)
        case dict():
            return {str(key): _plain(each) for key, each in value.items()}
        case list():
            return [_plain(each) for each in value]
        case date() | time():
            return value.isoformat()
    return str(value)


def _json(table: pa.Table) -> bytes:
    names = table.column_names
    if len(set(names)) < len(names):
        raise QueryError("two columns have one name: rename one with AS")
    rows = [dict(zip(names, row, strict=True)) for row in plain_rows(table)]
    return json.dumps(rows).encode() + b"\n"


def _csv(table: pa.Table) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_spreadsheet_cell, table.column_names))
    writer.writerows(map(_spreadsheet_cell, row) for row in plain_rows(table))
    return text.getvalue().encode()


def _spreadsheet_cell(value: Any) -> str:
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else cell_text(value)


def _parquet(table: pa.Table) -> bytes:
    sink = io.BytesIO()
    parquet.write_table(table, sink)
    return sink.getvalue()


def _arrow(table: pa.Table) -> bytes:
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()
