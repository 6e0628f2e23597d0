"""Merges stored rows into wider windows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from heapwatch_core.aggregates.merge import merge_sql
from heapwatch_sinks.history.database import Cursor
from heapwatch_sinks.history.store import LONG_LOG_BYTES, History
from heapwatch_sinks.history.tables import (
    FRESH,
    OF_PROCESSES,
    OF_SERVICES,
    TOTAL_KEYS,
    Family,
    Tier,
    as_totals,
)

# A wide histogram takes as much memory to merge as many rows.
_ROWS = "count(*) + sum(len(buckets)) // 8"


class Slice(NamedTuple):
    """The rows of a table that meet a condition."""

    condition: str
    parameters: dict[str, Any]

    def narrowed(self, expression: str, first: Any, last: Any) -> Slice:
        number = len(self.parameters)
        return Slice(
            f"{self.condition} AND {expression} BETWEEN $first_{number} AND $last_{number}",
            self.parameters | {f"first_{number}": first, f"last_{number}": last},
        )


def move_rows(
    history: History, family: Family, source: Tier, target: Tier, until_ns: int, most_rows: int
) -> None:
    """Moves the rows that start before `until_ns`, merged and sorted, about `most_rows` to a transaction.

    It runs beside `store`, which only ever appends to these tables. Only one caller may move rows.
    """
    table = family.table(source)
    stretch_start = _floored("start_ns", target.stretch_ns)
    stretches = history.query(
        f"""SELECT {stretch_start} AS value, {_ROWS} AS rows FROM {table}
        WHERE start_ns < {until_ns} GROUP BY ALL ORDER BY ALL"""
    )
    for first_ns, last_ns, rows in _runs(stretches, most_rows):
        end_ns = min(last_ns + target.stretch_ns, until_ns)
        whole = Slice("true", {}).narrowed("start_ns", first_ns, end_ns - 1)
        for part in _slices(history, table, whole, rows, list(family.series)[:3], most_rows):
            with history.cursor() as cursor:
                cursor.begin()
                _move(cursor, family, source, target, part)
                cursor.commit()
            history.checkpoint(LONG_LOG_BYTES)


def _floored(column: str, step_ns: int) -> str:
    return f"({column} - ({column} % {step_ns} + {step_ns}) % {step_ns})"


def _runs(counts: Sequence[Mapping[str, Any]], most_rows: int) -> Iterator[tuple[Any, Any, int]]:
    """Runs of neighbouring values, as (first, last, rows). Only a run of one value exceeds `most_rows`."""
    first, rows = 0, 0
    for index, count in enumerate(counts):
        rows += count["rows"]
        if index + 1 == len(counts) or rows + counts[index + 1]["rows"] > most_rows:
            yield counts[first]["value"], count["value"], rows
            first, rows = index + 1, 0


def _slices(
    history: History, table: str, whole: Slice, rows: int, columns: Sequence[str], most_rows: int
) -> Iterator[Slice]:
    """Cuts along the sort order, so that the slices add up to one sorted stretch."""
    if rows <= most_rows or not columns:
        yield whole
        return
    counts = history.query(
        f"""SELECT {columns[0]} AS value, {_ROWS} AS rows FROM {table}
        WHERE {whole.condition} GROUP BY ALL ORDER BY ALL""",
        **whole.parameters,
    )
    for first, last, run_rows in _runs(counts, most_rows):
        yield from _slices(
            history, table, whole.narrowed(columns[0], first, last), run_rows, columns[1:], most_rows
        )


def _move(cursor: Cursor, family: Family, source: Tier, target: Tier, part: Slice) -> None:
    chosen = f"{family.table(source)} WHERE {part.condition}"
    widened = "*"
    if target.width_ns:
        start_ns = _floored("start_ns", target.width_ns)
        widened = f"* REPLACE ({start_ns} AS start_ns, {target.width_ns}::BIGINT AS width_ns)"
    cursor.execute(
        f"""INSERT INTO {family.table(target)} BY NAME
        FROM ({merge_sql(f"(SELECT {widened} FROM {chosen})", family.keys)})
        ORDER BY {_floored("start_ns", target.stretch_ns)}, {", ".join(family.keys)}""",
        part.parameters,
    )
    if (family, source) == (OF_SERVICES, FRESH):
        # Every row leaves this table exactly once.
        added = f"(FROM stored.totals UNION ALL {as_totals(chosen)})"
        merged = merge_sql(added, TOTAL_KEYS, wide_sum=True)
        _replace(cursor, "stored.totals", merged, part.parameters)
    cursor.execute(f"DELETE FROM {chosen}", part.parameters)


def _replace(cursor: Cursor, table: str, select: str, parameters: Mapping[str, Any]) -> None:
    cursor.execute(f"CREATE TEMP TABLE replacement AS {select}", parameters)
    cursor.execute(f"DELETE FROM {table}; INSERT INTO {table} BY NAME FROM replacement")


def set_process_widths(history: History, widths_ns: Mapping[int, int]) -> None:
    """Merges these processes' rows into windows of their own widths, which the stored widths must divide.

    It is for a history that holds finished runs, and gets no upkeep.
    """
    widths = pa.table([list(widths_ns), list(widths_ns.values())], names=["process_id", "new_width_ns"])
    table = OF_PROCESSES.table(FRESH)
    widened = f"""(
        SELECT parts.* REPLACE (
            start_ns // new_width_ns * new_width_ns AS start_ns, new_width_ns AS width_ns,
            processes.service AS service
        )
        FROM {table} AS parts JOIN widths USING (process_id) JOIN processes ON id = process_id
    )"""
    with history.transaction() as cursor:
        cursor.register("widths", widths)
        cursor.execute(f"""
            CREATE TEMP TABLE widened AS {merge_sql(widened, OF_PROCESSES.keys)};
            DELETE FROM {table} WHERE process_id IN (SELECT process_id FROM widths);
            INSERT INTO {table} BY NAME FROM widened
        """)
