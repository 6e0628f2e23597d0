"""Window rows in memory. `WindowRow.avsc` documents the columns."""

from typing import NamedTuple

import pyarrow as pa

PROCESS_SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "runtime": pa.string(),
        "service": pa.string(),
        "version": pa.string(),
        "host": pa.string(),
        "labels": pa.map_(pa.string(), pa.string()),
    }
)
SERIES_SCHEMA = pa.schema({"metric": pa.string(), "labels": pa.string()})
ROW_SCHEMA = pa.schema(
    {"process_id": pa.int64(), "series": pa.int32(), "start_ns": pa.int64(), "future": pa.bool_()}
    | dict.fromkeys(
        ["count", "sum", "min", "max", "last", "last_time_ns", "last_id", "max_time_ns", "max_id"], pa.int64()
    )
    | {"buckets": pa.list_(pa.int32()), "bucket_counts": pa.list_(pa.int64())}
)


class WindowParts(NamedTuple):
    """Rows, with the processes and series that they refer to."""

    width_ns: int
    processes: pa.Table
    series: pa.Table
    rows: pa.Table
