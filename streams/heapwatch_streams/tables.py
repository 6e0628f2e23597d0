"""Events as Arrow tables. A table's schema carries the attributes that say how its fields fold."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from heapwatch_core.aggregates.rows import PROCESS_SCHEMA
from heapwatch_schemas.catalog import Schema, event_schemas
from heapwatch_schemas.envelope import Batch
from heapwatch_schemas.events import Event

type Integers = NDArray[np.int64]

_ARROW_TYPES = {"boolean": pa.bool_(), "int": pa.int32(), "long": pa.int64(), "string": pa.string()}


class EventTable(NamedTuple):
    """Events of one type, and the index of the batch that each came in."""

    table: pa.Table
    batch: Integers


class BatchTables(NamedTuple):
    """Many batches, column by column."""

    processes: pa.Table
    segment: Integers
    after: Integers
    through: Integers
    events: list[EventTable]


def _arrow_type(avro_type: Any) -> pa.DataType:
    if isinstance(avro_type, list):
        return _arrow_type(avro_type[-1])
    # All that is not a primitive is an enum.
    return _ARROW_TYPES.get(avro_type, pa.string()) if isinstance(avro_type, str) else pa.string()


def arrow_schema(event: Schema) -> pa.Schema:
    fields = event["fields"]

    def folded_as(*folds: str) -> list[str]:
        return [field["name"] for field in fields if field.get("fold") in folds]

    plan = {
        "type": event["name"],
        "labels": folded_as("label"),
        "presence_labels": {
            field["presence_label"]: field["name"] for field in fields if "presence_label" in field
        },
        "measures": folded_as("summary", "histogram"),
        "histograms": folded_as("histogram"),
        "ids": folded_as("id"),
        "snapshot": event.get("snapshot", False),
        "counted": event.get("counted", False),
    }
    columns = {field["name"]: _arrow_type(field["type"]) for field in fields}
    return pa.schema(columns, metadata={"fold": json.dumps(plan)})


class FoldPlan(NamedTuple):
    type: str
    labels: list[str]
    presence_labels: dict[str, str]
    measures: list[str]
    histograms: list[str]
    ids: list[str]
    snapshot: bool
    counted: bool


def fold_plan(table: pa.Table) -> FoldPlan:
    return FoldPlan(**json.loads(table.schema.metadata[b"fold"]))


@cache
def _own_schema(event_type: str) -> pa.Schema:
    return arrow_schema(event_schemas()[event_type])


def event_table(events: Sequence[Event]) -> pa.Table:
    """A table of events that are all of one type."""
    schema = _own_schema(type(events[0]).__name__)
    return pa.Table.from_arrays(pa.array(events, pa.struct(schema)).flatten(), schema=schema)


def batch_tables(batches: Sequence[Batch]) -> BatchTables:
    events: dict[str, list[Event]] = defaultdict(list)
    indexes: dict[str, list[int]] = defaultdict(list)
    for index, batch in enumerate(batches):
        for name, of_type in batch.events_by_type().items():
            events[name] += of_type
            indexes[name] += [index] * len(of_type)
    return BatchTables(
        pa.Table.from_pylist([batch.process._asdict() for batch in batches], PROCESS_SCHEMA),
        np.array([batch.segment for batch in batches], np.int64),
        np.array([batch.after for batch in batches], np.int64),
        np.array([batch.through for batch in batches], np.int64),
        [EventTable(event_table(events[name]), np.array(indexes[name], np.int64)) for name in events],
    )


def integers(column: pa.Array | pa.ChunkedArray, null_as: int = -1) -> Integers:
    filled = column.fill_null(null_as) if column.null_count else column
    return np.asarray(filled).astype(np.int64, copy=False)
