"""Folds samples into window rows. The schemas' attributes say how; no event type is named here."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heapwatch_core.aggregates.rows import ROW_SCHEMA, SERIES_SCHEMA, WindowParts
from heapwatch_streams.cells import Cells
from heapwatch_streams.grouping import Groups, by_all, by_key, by_range, by_run, by_value
from heapwatch_streams.samples import FUTURE, ID, LABELS, PROCESS, TIME, concatenated
from heapwatch_streams.tables import Integers, fold_plan, integers

# For one event type of one process, in one part of a window. The rest are kept together, under one label.
MAX_LABEL_SETS = 500
OVERFLOW_LABELS = '{"overflow":true}'


class _Owners(NamedTuple):
    """A process may be described many times. These are by row of the table of descriptions."""

    groups: Groups
    id: Integers
    width_ns: int | Integers


def fold(samples: Sequence[pa.Table], processes: pa.Table, width_ns: int | Integers) -> WindowParts:
    """One row for each process, window and series. The result does not depend on the events' order.

    `width_ns` is one width, or one for each row of `processes`.
    """
    owners = _Owners(by_value(processes["id"]), integers(processes["id"]), width_ns)
    series: dict[tuple[str, str], int] = {}
    tables = concatenated(samples)
    rows = [part for table in tables for part in _fold_type(table, owners, series)]
    used = np.zeros(owners.groups.size, np.bool_)
    for table in tables:
        used[owners.groups.of_row[integers(table[PROCESS])]] = True
    # A process's labels can become known while it runs, so its last description stands.
    described = processes.take(owners.groups.greatest(np.arange(processes.num_rows))[used])
    names = pa.table(
        [[metric for metric, _ in series], [labels for _, labels in series]], schema=SERIES_SCHEMA
    )
    return WindowParts(int(np.min(width_ns)), described, names, pa.Table.from_batches(rows, ROW_SCHEMA))


def _fold_type(
    table: pa.Table, owners: _Owners, series: dict[tuple[str, str], int]
) -> Iterator[pa.RecordBatch]:
    plan, size = fold_plan(table), table.num_rows
    process, time_ns, ids, future = (integers(table[name]) for name in (PROCESS, TIME, ID, FUTURE))
    width_ns = owners.width_ns if isinstance(owners.width_ns, int) else owners.width_ns[process]
    window = time_ns // width_ns
    places = [Groups(owners.groups.of_row[process], owners.groups.size), by_range(window), by_range(future)]
    label_sets, label_texts = _label_sets(table[LABELS].chunk(0), places)
    cells = Cells(by_all([*places, label_sets], size), time_ns, ids)
    readings = by_all([by_run([process, time_ns, ids]), label_sets], size) if plan.snapshot else None
    start_ns = window * width_ns

    columns = {name: table[name] for name in plan.measures if name in table.column_names}
    if plan.counted:
        columns["events"] = pa.array(np.ones(size, np.int64))
    for name, column in columns.items():
        values, rows = _values(column, readings)
        own = cells if rows is None else cells.only(rows)
        members = own.members if rows is None else rows[own.members]
        label_set = label_sets.of_row[members]
        series_index = np.zeros(label_sets.size, np.int32)
        for used in np.flatnonzero(np.bincount(label_set)):
            series_index[used] = series.setdefault((f"{plan.type}.{name}", label_texts[used]), len(series))
        keys = {
            "process_id": owners.id[process[members]],
            "series": series_index[label_set],
            "start_ns": start_ns[members],
            "future": future[members].astype(np.bool_),
        }
        yield pa.RecordBatch.from_pydict(keys | own.figures(values, name in plan.histograms), ROW_SCHEMA)


def _values(column: pa.Array | pa.ChunkedArray, readings: Groups | None) -> tuple[Integers, Integers | None]:
    """A field's values, and the rows that they stand in unless that is every row."""
    values = integers(column, null_as=0)
    rows = np.flatnonzero(np.asarray(column.is_valid())) if column.null_count else None
    if readings is not None and readings.size < len(values):
        # Equal labels add up within one sample, and one row then stands for them all.
        values = readings.sums(values)[readings.of_row]
        rows = (
            readings.members()
            if rows is None
            else rows[by_key(readings.of_row[rows], readings.size).members()]
        )
    return values if rows is None else values[rows], rows


def _label_sets(labels: pa.DictionaryArray, places: Sequence[Groups]) -> tuple[Groups, list[str]]:
    """Past the limit, each window keeps the label sets that sort first, so that order does not matter."""
    texts = labels.dictionary.to_pylist()
    label_sets = Groups(integers(labels.indices), len(texts))
    if len(texts) <= MAX_LABEL_SETS:
        return label_sets, texts
    windows = by_all(places, len(labels))
    cells = by_all([windows, label_sets], len(labels))
    members = cells.members()
    window = windows.of_row[members]
    order = np.lexsort([integers(pc.rank(labels.dictionary))[label_sets.of_row[members]], window])
    rank = np.empty(cells.size, np.int64)
    rank[order] = np.arange(cells.size) - np.searchsorted(window[order], window[order])
    of_row = np.where(rank[cells.of_row] < MAX_LABEL_SETS, label_sets.of_row, len(texts))
    return Groups(of_row, len(texts) + 1), [*texts, OVERFLOW_LABELS]
