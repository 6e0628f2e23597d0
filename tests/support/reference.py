"""A plain-Python fold that shares no code with the product's, and seeded events to give both."""

import json
from collections import Counter, defaultdict

from heapwatch_schemas.envelope import Batch, Process
from heapwatch_schemas.events import AllocStat, GcPause, HeapCensus, ProcessExit, TenuringDistribution

FIGURES = ["count", "sum", "min", "max", "last", "last_time_ns", "last_id", "max_time_ns", "max_id"]


def exact_bucket(value):
    """The least i for which value <= 2^((i+1)/32), in whole numbers only."""
    return -2 if value == 0 else (value**32 - 1).bit_length() - 1


def _samples(event):
    """(field, labels, id, value) for each thing that an event measures."""
    match event:
        case GcPause():
            labels = {"kind": event.kind, "cause": event.cause, "resolution_ns": event.resolution_ns}
            fields, event_id = ["duration_ns", "heap_before_bytes", "heap_after_bytes"], event.gc_id
        case TenuringDistribution():
            labels = {"age": event.age, "paired": event.previous_size_bytes is not None}
            fields, event_id = ["size_bytes", "previous_size_bytes"], event.gc_id
        case AllocStat():
            labels, fields, event_id = {}, ["allocated_bytes", "promoted_bytes"], None
        case HeapCensus():
            labels, fields, event_id = {"band": event.band}, ["size_bytes"], event.sample_id
        case ProcessExit():
            return [("events", {"reason": event.reason}, -1, 1)]
    values = {field: getattr(event, field) for field in fields}
    event_id = -1 if event_id is None else event_id
    return [(field, labels, event_id, value) for field, value in values.items() if value is not None]


def reference_fold(batches, width_ns):
    """Rows by (process id, metric, labels, start). Every batch must be distinct."""
    cells = defaultdict(list)
    for batch in batches:
        for event in batch.events:
            for field, labels, event_id, value in _samples(event):
                named = tuple(sorted((name, text) for name, text in labels.items() if text is not None))
                key = (
                    batch.process.id,
                    f"{type(event).__name__}.{field}",
                    named,
                    event.time // width_ns * width_ns,
                )
                cells[key].append((event.time, event_id, value))
    return {key: _row(key[1], samples) for key, samples in cells.items()}


def _row(metric, samples):
    if metric.startswith("HeapCensus"):
        totals = Counter()
        for time, sample_id, value in samples:
            totals[time, sample_id] += value
        samples = [(*sample, total) for sample, total in totals.items()]
    values = [value for _, _, value in samples]
    last_time, last_id, last = max(samples)
    row = [len(values), sum(values), min(values), max(values), last, last_time, last_id]
    if metric != "GcPause.duration_ns":
        return [*row, None, None, {}]
    max_time, max_id, _ = min(sample for sample in samples if sample[2] == max(values))
    return [*row, max_time, max_id, dict(Counter(map(exact_bucket, values)))]


def comparable(merged_rows):
    """The product's merged rows, in the shape that reference_fold gives."""
    return {
        (
            row["process_id"],
            row["metric"],
            tuple(sorted(json.loads(row["labels"]).items())),
            row["start_ns"],
        ): [
            *(row[name] for name in FIGURES),
            dict(zip(row["buckets"], row["bucket_counts"], strict=True)),
        ]
        for row in merged_rows
    }


def random_record(random, position, time):
    """The events that one record of a source might give."""
    stamp = position, time, "wall"

    def size():
        return random.choice([0, 1, 2, 4096, random.randrange(10**4), random.randrange(10**12)])

    def maybe(value):
        return random.choice([value, value, None])

    kind, cause = random.choice(["young", "full"]), maybe(random.choice(['Système "gc"', "G1\n"]))
    return random.choice(
        [
            [GcPause(*stamp, size(), 1000, kind, cause, maybe(size()), maybe(size()), maybe(position))],
            [TenuringDistribution(*stamp, position, age, size(), maybe(size())) for age in (1, 2)],
            [AllocStat(*stamp, size(), None, maybe(size()))],
            [HeapCensus(*stamp, position, random.choice("ABC"), size()) for _ in range(4)],
            [ProcessExit(*stamp, "clean")],
        ]
    )


def random_batches(random, now_ns, processes=3, records=60, span_ns=5 * 10**9):
    """One batch a record, each process's in order. Times repeat, and are not in order."""
    batches = []
    for _ in range(processes):
        process_id = random.getrandbits(63)
        process = Process(process_id, "jvm", f"service-{process_id % 2}", "1", "host", {"pod": "p"})
        for position in range(1, records + 1):
            events = random_record(random, position, now_ns - random.randrange(20) * span_ns // 20)
            batches.append(Batch(process, process_id, position - 1, position, events))
    return batches


def rebatched(random, batches):
    """The same events, in stretches of other lengths."""
    joined = []
    for batch in batches:
        if joined and joined[-1].segment == batch.segment and random.random() < 0.7:
            joined[-1] = joined[-1]._replace(through=batch.through, events=joined[-1].events + batch.events)
        else:
            joined.append(batch)
    return joined
