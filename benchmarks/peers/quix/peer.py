"""The fold as a Quix Streams job. It takes the same arguments and orders as the Kafka Streams peer."""

import io
import json
import math
import sys
import tempfile
import time
from bisect import bisect_left
from functools import cache
from pathlib import Path

import fastavro
from quixstreams import Application

WIDTH_MS = 10_000
envelope, windows = (json.loads(Path(name).read_text()) for name in sys.argv[1:3])
header, servers = bytes.fromhex(sys.argv[3]), sys.argv[4]
parsed_envelope, parsed_windows = fastavro.parse_schema(envelope), fastavro.parse_schema(windows)
PLANS = {
    array["name"]: (
        [field["name"] for field in event["fields"] if field.get("fold") == "label"],
        [(field["presence_label"], field["name"]) for field in event["fields"] if "presence_label" in field],
        next((field["name"] for field in event["fields"] if field.get("fold") == "id"), None),
        [
            (field["name"], field["fold"])
            for field in event["fields"]
            if field.get("fold") in ("summary", "histogram")
        ]
        + [("events", "summary")] * event.get("counted", False),
    )
    for array in envelope["fields"][0]["type"]["items"]["fields"][4:]
    for event in [array["type"]["items"]]
}


@cache
def labels_text(pairs):
    return json.dumps(
        {name: value for name, value in pairs if value is not None}, sort_keys=True, separators=(",", ":")
    )


def unseen_batches(message, state):
    """The input's duplicates are whole batches, and its batches lie in one window."""
    if not message:
        return [None]
    batches = fastavro.schemaless_reader(io.BytesIO(message[10:]), parsed_envelope)["batches"]
    fresh = []
    for batch in batches:
        bounds = state.get(str(batch["segment"]), [])
        if bisect_left(bounds, batch["through"]) % 2 == 0:
            follows = bounds and bounds[-1] == batch["after"]
            bounds = (
                [*bounds[:-1], batch["through"]]
                if follows
                else sorted([*bounds, batch["after"], batch["through"]])
            )
            state.set(str(batch["segment"]), bounds)
            fresh.append(batch)
    return fresh


def time_ms(batch, *_):
    if batch is None:
        return int(time.time() + 600) * 1000
    return next(batch[name][0]["time"] for name in PLANS if batch[name]) // 10**6


def add(window, batch):
    if batch is None:
        return window
    rows = window.setdefault(str(batch["process"]["id"]), [batch["process"], {}])[1]
    for name, (labels, presences, id_field, measures) in PLANS.items():
        for event in batch[name]:
            pairs = [(label, event[label]) for label in labels]
            text = labels_text((*pairs, *((label, event[field] is not None) for label, field in presences)))
            event_id = -1 if event.get(id_field) is None else event[id_field]
            for field, fold in measures:
                if (value := event.get(field, 1)) is not None:
                    latest, greatest = [event["time"], event_id, value], [-value, event["time"], event_id]
                    row = rows.setdefault(f"{name}.{field} {text}", [0, 0, value, latest, greatest, {}])
                    row[:5] = (
                        row[0] + 1,
                        row[1] + value,
                        min(row[2], value),
                        max(row[3], latest),
                        min(row[4], greatest),
                    )
                    if fold == "histogram":
                        bucket = str(math.ceil(math.log2(value) * 32) - 1 if value else -2)
                        row[5][bucket] = row[5].get(bucket, 0) + 1
    return window


def encoded(closed):
    series, rows = {}, []
    for process, by_series in closed["value"].values():
        for name, (count, total, least, latest, greatest, histogram) in by_series.items():
            buckets = sorted(histogram, key=int)
            row = {
                "process_id": process["id"],
                "series": series.setdefault(name, len(series)),
                "future": False,
            }
            row |= {"start_ns": closed["start"] * 10**6, "count": count, "sum": total, "min": least}
            row |= dict(zip(["last_time_ns", "last_id", "last"], latest, strict=True), max=-greatest[0])
            row |= dict(
                zip(["max_time_ns", "max_id"], greatest[1:] if buckets else [None, None], strict=True)
            )
            rows.append(
                row | {"buckets": list(map(int, buckets)), "bucket_counts": list(map(histogram.get, buckets))}
            )
    record = dict.fromkeys(
        ["lineage", "number", "first_number", "last_number", "events_offset", "closed_until_ns"], 1
    )
    record |= {
        "width_ns": WIDTH_MS * 10**6,
        "processes": [process for process, _ in closed["value"].values()],
    }
    names = [dict(zip(["metric", "labels"], name.split(" ", 1), strict=True)) for name in series]
    body = io.BytesIO()
    fastavro.schemaless_writer(body, parsed_windows, record | {"series": names, "rows": rows})
    return header + body.getvalue()


def run(source, sink, partitions):
    seen = {"messages": 0, "ends": 0}

    def watch(message):
        if not seen["messages"]:
            print("started", flush=True)
        seen["messages"] += 1
        seen["ends"] += not message
        if seen["ends"] == partitions:
            app.stop()

    with tempfile.TemporaryDirectory() as state_folder:
        app = Application(
            servers,
            consumer_group=sink,
            auto_offset_reset="earliest",
            processing_guarantee="exactly-once",
            commit_interval=10,
            state_dir=state_folder,
            loglevel="ERROR",
        )
        stream = app.dataframe(app.topic(source, value_deserializer="bytes")).update(watch)
        stream = stream.apply(unseen_batches, stateful=True, expand=True).set_timestamp(time_ms)
        windowed = stream.tumbling_window(WIDTH_MS, grace_ms=2000).reduce(add, lambda batch: add({}, batch))
        windowed.final(closing_strategy="partition").apply(encoded).to_topic(
            app.topic(sink, value_serializer="bytes")
        )
        app.run()
    print("finished", flush=True)


for order in sys.stdin:
    _, source, sink, partitions = order.split()
    run(source, sink, int(partitions))
