"""Events cut down to what a fold needs: the form in which open windows hold them."""

import json
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from heapwatch_streams.grouping import by_all, by_value
from heapwatch_streams.tables import FoldPlan, Integers, fold_plan, integers

# The columns that come before the measures. No event's field can have a name like these.
PROCESS, TIME, FUTURE, ID, LABELS = "@process", "@time", "@future", "@id", "@labels"
_NO_ID = -1


def samples_of(events: pa.Table, process: Integers, time_ns: Integers, future: NDArray[np.bool_]) -> pa.Table:
    """`process` has each event's row in a table of processes."""
    plan = fold_plan(events)
    columns = {
        PROCESS: process,
        TIME: time_ns,
        FUTURE: future.view(np.uint8),
        ID: integers(events[plan.ids[0]], _NO_ID) if plan.ids else np.full(events.num_rows, _NO_ID),
        LABELS: _labels(events, plan),
    }
    columns |= {name: events[name] for name in plan.measures if events[name].null_count < events.num_rows}
    return pa.table(columns, metadata=events.schema.metadata)


def _labels(events: pa.Table, plan: FoldPlan) -> pa.DictionaryArray:
    columns = {name: events[name] for name in plan.labels if events[name].null_count < events.num_rows}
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
    return pa.DictionaryArray.from_arrays(
        label_sets.of_row.astype(np.int32), pa.array(texts, pa.string()), safe=False
    )


def with_process(samples: pa.Table, process: Integers) -> pa.Table:
    return samples.set_column(0, PROCESS, pa.array(process))


def concatenated(tables: Sequence[pa.Table]) -> list[pa.Table]:
    """One table for each way of folding: agents of different versions give one type different fields."""
    by_plan: dict[bytes, list[pa.Table]] = defaultdict(list)
    for table in tables:
        if table.num_rows:
            by_plan[table.schema.metadata[b"fold"]].append(table)
    return [
        pa.concat_tables(alike, promote_options="permissive").combine_chunks() for alike in by_plan.values()
    ]
