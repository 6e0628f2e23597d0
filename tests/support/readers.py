"""Reads bytes in the test's own process, and states what every reader must keep to."""

from contextlib import suppress
from itertools import pairwise

from hypothesis import strategies as st

from heapwatch_producers.reading.reader import UnreadableError
from heapwatch_producers.reading.stream import Stream
from heapwatch_schemas.envelope import Process


class Read:
    """What a source comes to, fed in the pieces that `cuts` make."""

    def __init__(self, data, cuts=(), written_ns=None, **options):
        def describe(content_id, runtime, origin):
            return Process(content_id, runtime, origin.service or "", "", "", origin.labels)

        data = data.encode() if isinstance(data, str) else data
        self.stream, self.batches = Stream(describe, **options), []
        for start, end in pairwise([0, *sorted(cuts), len(data)]):
            self.batches += self.stream.feed(data[start:end], written_ns)
        self.before_end = [event for batch in self.batches for event in batch.events]
        self.batches += self.stream.finish()
        self.owned = [(batch.process, event) for batch in self.batches for event in batch.events]
        self.advice = self.stream.output.advice

    def of(self, kind):
        return [event for _, event in self.owned if type(event) is kind]

    @property
    def skips(self):
        return [(e.reason, e.records) for _, e in self.owned if type(e).__name__ == "Skipped"]


def assert_any_chunking_is_alike(data, draw):
    cuts = draw(st.lists(st.integers(0, len(data)), max_size=30))
    assert Read(data, cuts).owned == Read(data).owned


def assert_damage_is_survived(data, draw):
    """It is read or refused, and what is read lies within its batch's stretch."""
    damaged = bytearray(data)
    junk = st.binary(max_size=6) | st.sampled_from([b"9" * 40, b"-", b"[", b"}", b"\n", b"\0\0", b"\xff" * 4])
    for at, removed, added in draw(
        st.lists(st.tuples(st.integers(0, len(data)), st.integers(0, 6), junk), min_size=1)
    ):
        damaged[at : at + removed] = added
    with suppress(UnreadableError):
        for batch in Read(bytes(damaged)).batches:
            assert all(batch.after < event.position <= batch.through for event in batch.events)
