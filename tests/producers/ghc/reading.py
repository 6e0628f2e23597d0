"""Reads bytes as the commands do, in this process."""

from collections import Counter
from itertools import pairwise

from heapwatch_producers.reading.limits import all_within_limits
from heapwatch_producers.reading.stream import Stream
from heapwatch_schemas.envelope import Process
from heapwatch_schemas.events import HeapCensus


def new_stream():
    return Stream(lambda content_id, runtime, origin: Process(content_id, runtime, "", "", "", {}))


def batches(data, cuts=(), *, finish=True):
    data = data.encode() if isinstance(data, str) else data
    stream = new_stream()
    edges = [0, *sorted(cuts), len(data)]
    found = [batch for start, end in pairwise(edges) for batch in stream.feed(data[start:end])]
    found += stream.finish() if finish else []
    for batch in found:
        assert all(batch.after < event.position <= batch.through for event in batch.events)
    return all_within_limits(list(found))


def read(data, cuts=(), *, finish=True):
    return [event for batch in batches(data, cuts, finish=finish) for event in batch.events]


def identified(data, cuts=()):
    return [
        (batch.process.id, batch.segment, event) for batch in batches(data, cuts) for event in batch.events
    ]


def of(kind, events):
    return [event for event in events if type(event) is kind]


def values(kind, events, *fields):
    return [tuple(getattr(event, field) for field in fields) for event in of(kind, events)]


def total(kind, events, field):
    return sum(value or 0 for (value,) in values(kind, events, field))


def samples(events):
    """Each heap sample's bytes by band, in order."""
    by_id = {}
    for event in of(HeapCensus, events):
        by_id.setdefault(event.sample_id, Counter())[event.band] += event.size_bytes
    return list(by_id.values())
