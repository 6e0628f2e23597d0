"""Folds events into window rows. The schemas' attributes say how; no event type is named here."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heapwatch_core.aggregates.histogram import ZERO_BUCKET, bucket_of
from heapwatch_core.aggregates.rows import ROW_SCHEMA, SERIES_SCHEMA, WindowParts
from heapwatch_streams.grouping import Groups, by_all, by_key, by_value
from heapwatch_streams.tables import FoldPlan, Integers, concatenated, fold_plan, integers

# Room for the bucket of any 64-bit value.
_BUCKET_SPACE = 2048
# For one event type of one process, in one part of a window. The rest are kept together, under one label.
MAX_LABEL_SETS = 500
OVERFLOW_LABELS = '{"overflow":true}'


def placed(events: pa.Table, process_id: Integers, start_ns: Integers, future: np.ndarray) -> pa.Table:
    """The events with the columns that say which window each belongs to."""
    for name, column in {"process_id": process_id, "start_ns": start_ns, "future": future}.items():
        events = events.append_column(name, pa.array(column))
    return events


def fold(placed_events: Sequence[pa.Table], processes: pa.Table, width_ns: int) -> WindowParts:
    """One row for each process, window and series. The result does not depend on the events' order."""
    series: dict[tuple[str, str], int] = {}
    rows = [part for events in concatenated(placed_events) for part in _fold_type(events, series)]
    return WindowParts(
        width_ns,
        processes,
        pa.table([[metric for metric, _ in series], [labels for _, labels in series]], schema=SERIES_SCHEMA),
        pa.Table.from_batches(rows, ROW_SCHEMA),
    )


class _Samples(NamedTuple):
    """The values of one field."""

    cells: Groups
    value: Integers
    time_ns: Integers
    id: Integers

    def only(self, rows: Integers) -> "_Samples":
        cells = by_key(self.cells.of_row[rows], self.cells.size)
        return _Samples(cells, self.value[rows], self.time_ns[rows], self.id[rows])


def _fold_type(events: pa.Table, series: dict[tuple[str, str], int]) -> Iterator[pa.RecordBatch]:
    plan = fold_plan(events)
    size = events.num_rows
    label_sets, label_texts = _label_sets(events, plan)
    places = [by_value(events[name]) for name in ("process_id", "start_ns", "future")]
    cells = by_all([*places, label_sets], size)
    if label_sets.size > MAX_LABEL_SETS:
        label_sets, label_texts = _limited(label_sets, label_texts, cells, by_all(places, size))
        cells = by_all([*places, label_sets], size)
    time_ns = integers(events["time"])
    ids = integers(events[plan.ids[0]]) if plan.ids else np.full(size, -1)
    readings = by_all([cells, by_value(time_ns), by_value(ids)], size) if plan.snapshot else None

    columns = {name: events[name] for name in plan.measures}
    if plan.counted:
        columns["events"] = pa.array(np.ones(size, np.int64))
    for name, column in columns.items():
        if column.null_count == size:
            continue
        samples = _Samples(cells, integers(column, null_as=0), time_ns, ids)
        rows = np.flatnonzero(np.asarray(column.is_valid())) if column.null_count else np.arange(size)
        if readings is not None and readings.size < size:
            # Equal labels add up within one sample, and one row then stands for them all.
            samples = samples._replace(value=readings.sums(samples.value)[readings.of_row])
            rows = rows[by_key(readings.of_row[rows], readings.size).members()]
        if len(rows) < size:
            samples = samples.only(rows)
        members = rows[samples.cells.members()]
        label_set = label_sets.of_row[members]
        series_index = np.zeros(label_sets.size, np.int32)
        for used in np.flatnonzero(np.bincount(label_set)):
            series_index[used] = series.setdefault((f"{plan.type}.{name}", label_texts[used]), len(series))
        place = events.select(["process_id", "start_ns", "future"]).take(members).to_batches()[0]
        keys = dict(zip(place.column_names, place.columns, strict=True), series=series_index[label_set])
        spread = _distribution(samples) if name in plan.histograms else _no_distribution(len(members))
        yield pa.RecordBatch.from_pydict(keys | _summary(samples) | spread, ROW_SCHEMA)


def _label_sets(events: pa.Table, plan: FoldPlan) -> tuple[Groups, list[str]]:
    columns = {name: events[name] for name in plan.labels}
    columns |= {label: events[field].is_valid() for label, field in plan.presence_labels.items()}
    label_sets = by_all([by_value(column) for column in columns.values()], events.num_rows)
    distinct = pa.table(columns).take(label_sets.members()).to_pylist() if columns else [{}]
    texts = [
        json.dumps(
            {name: value for name, value in labels.items() if value is not None},
            sort_keys=True,
            ensure_ascii=False,
            separators=(",", ":"),
        )
        for labels in distinct
    ]
    return label_sets, texts


def _limited(
    label_sets: Groups, texts: list[str], cells: Groups, windows: Groups
) -> tuple[Groups, list[str]]:
    """Each window keeps the label sets that sort first, so that the events' order does not matter."""
    members = cells.members()
    window = windows.of_row[members]
    order = np.lexsort([integers(pc.rank(pa.array(texts)))[label_sets.of_row[members]], window])
    rank = np.empty(cells.size, np.int64)
    rank[order] = np.arange(cells.size) - np.searchsorted(window[order], window[order])
    of_row = np.where(rank[cells.of_row] < MAX_LABEL_SETS, label_sets.of_row, len(texts))
    return Groups(of_row, len(texts) + 1), [*texts, OVERFLOW_LABELS]


def _summary(samples: _Samples) -> dict[str, Integers]:
    cells, value = samples.cells, samples.value
    latest = cells.greatest_rows(samples.time_ns, samples.id, value)
    return {
        "count": cells.counts(),
        "sum": cells.sums(value),
        "min": cells.least(value),
        "max": cells.greatest(value),
        "last": value[latest],
        "last_time_ns": samples.time_ns[latest],
        "last_id": samples.id[latest],
    }


def _distribution(samples: _Samples) -> dict[str, pa.Array]:
    cells = samples.cells
    greatest = cells.greatest_rows(samples.value, -samples.time_ns, -samples.id)
    keys = cells.of_row * _BUCKET_SPACE + (bucket_of(samples.value) - ZERO_BUCKET)
    occupied, counts = np.unique(keys, return_counts=True)
    offsets = np.searchsorted(occupied, np.arange(cells.size + 1) * _BUCKET_SPACE).astype(np.int32)
    buckets = (occupied % _BUCKET_SPACE + ZERO_BUCKET).astype(np.int32)
    return {
        "max_time_ns": samples.time_ns[greatest],
        "max_id": samples.id[greatest],
        "buckets": pa.ListArray.from_arrays(offsets, buckets),
        "bucket_counts": pa.ListArray.from_arrays(offsets, counts),
    }


def _no_distribution(size: int) -> dict[str, pa.Array]:
    offsets = np.zeros(size + 1, np.int32)
    return {
        "max_time_ns": pa.nulls(size, pa.int64()),
        "max_id": pa.nulls(size, pa.int64()),
        "buckets": pa.ListArray.from_arrays(offsets, np.empty(0, np.int32)),
        "bucket_counts": pa.ListArray.from_arrays(offsets, np.empty(0, np.int64)),
    }
