"""Window rows made in plain Python, as input for the history and as the reference for what it gives back."""

import json
from collections import Counter, defaultdict
from typing import NamedTuple

import pyarrow as pa

from heapwatch_core.aggregates.rows import PROCESS_SCHEMA, ROW_SCHEMA, SERIES_SCHEMA, WindowParts
from heapwatch_core.clock import DAY_NS, SECOND_NS
from heapwatch_schemas.envelope import Process

MIDNIGHT_NS = 20_000 * DAY_NS
PAUSE = "GcPause.duration_ns"


class Sample(NamedTuple):
    process: Process
    metric: str
    time_ns: int
    value: int
    labels: str = "{}"
    id: int = -1
    future: bool = False


def process(number, service="shop", runtime="jvm", version="1"):
    return Process(number, runtime, service, version, "host", {"pod": f"pod-{number}"})


def labels(**values):
    return json.dumps(values, sort_keys=True, separators=(",", ":"))


def exact_bucket(value):
    """The least i with value <= 2^((i + 1) / 32), in whole numbers."""
    return (value**32 - 1).bit_length() - 1 if value else -2


def summary(samples):
    values = [sample.value for sample in samples]
    latest = max(samples, key=lambda sample: (sample.time_ns, sample.id, sample.value))
    greatest = min(samples, key=lambda sample: (-sample.value, sample.time_ns, sample.id))
    has_histogram = latest.metric.endswith(".duration_ns")
    buckets = sorted(Counter(map(exact_bucket, values)).items()) if has_histogram else []
    return {
        "count": len(values),
        "sum": sum(values),
        "min": min(values),
        "max": max(values),
        "last": latest.value,
        "last_time_ns": latest.time_ns,
        "last_id": latest.id,
        "max_time_ns": greatest.time_ns if has_histogram else None,
        "max_id": greatest.id if has_histogram else None,
        "buckets": [bucket for bucket, _ in buckets],
        "bucket_counts": [count for _, count in buckets],
    }


def summaries(samples, key):
    groups = defaultdict(list)
    for sample in samples:
        groups[key(sample)].append(sample)
    return {name: summary(group) for name, group in groups.items()}


def part_of(samples, width_ns=10 * SECOND_NS):
    series = sorted({(sample.metric, sample.labels) for sample in samples})

    def place(sample):
        start_ns = sample.time_ns // width_ns * width_ns
        return sample.process.id, series.index((sample.metric, sample.labels)), start_ns, sample.future

    rows = [
        dict(zip(ROW_SCHEMA.names, key, strict=False)) | values
        for key, values in summaries(samples, place).items()
    ]
    owners = {sample.process.id: sample.process._asdict() for sample in samples}
    return WindowParts(
        width_ns,
        pa.Table.from_pylist(list(owners.values()), PROCESS_SCHEMA),
        pa.Table.from_pylist([{"metric": metric, "labels": text} for metric, text in series], SERIES_SCHEMA),
        pa.Table.from_pylist(rows, ROW_SCHEMA),
    )


def by_keys(rows, keys):
    """Merged rows in the shape that `summaries` gives."""
    return {tuple(row.pop(key) for key in keys): row for row in rows}


def named_rows(parts):
    """The rows with `metric` and `labels` in place of the series index."""
    named = parts.rows.drop_columns("series")
    for column in parts.series.column_names:
        values = parts.series[column].combine_chunks().dictionary_encode()
        named = named.append_column(column, values.take(parts.rows["series"].combine_chunks()))
    return named
