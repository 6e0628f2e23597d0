"""Feeds a binary file to the readers in pieces."""

from itertools import pairwise

from heapwatch_producers.reading.reader import UnreadableError
from heapwatch_producers.reading.stream import Stream
from heapwatch_schemas.envelope import MAX_VALUE, Process


def read_batches(data, cuts=()):
    stream = Stream(
        lambda content_id, runtime, origin: Process(content_id, runtime, origin.service, "", "", {})
    )
    bounds = [0, *sorted(cuts), len(data)]
    batches = [batch for start, end in pairwise(bounds) for batch in stream.feed(data[start:end])]
    return batches + stream.finish()


def read_events(data, cuts=()):
    return [event for batch in read_batches(data, cuts) for event in batch.events]


def assert_survives_damage(data, changes, refusal):
    """Only a changed version number may be refused, in these words."""
    damaged = bytearray(data)
    for offset, replacement in changes:
        damaged[offset : offset + len(replacement)] = replacement
    try:
        assert_sendable(read_batches(bytes(damaged)))
    except UnreadableError as error:
        assert refusal in str(error)


def assert_sendable(batches):
    for batch in batches:
        for event in batch.events:
            assert batch.after < event.position <= batch.through
            assert event.time is None or 0 <= event.time < 2**63
            for name, value in event._asdict().items():
                if isinstance(value, int) and name not in ("position", "time", "sample_id"):
                    assert 0 <= value <= MAX_VALUE, event
