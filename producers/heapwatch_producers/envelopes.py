"""Encodes batches as envelopes that a broker accepts."""

from collections.abc import Iterator, Sequence

from heapwatch_core import metrics
from heapwatch_producers.envelope_encoding import encode_envelope
from heapwatch_schemas.envelope import Batch
from heapwatch_schemas.events import Skipped
from heapwatch_schemas.framing import MAX_MESSAGE_BYTES

TOO_LARGE = "record too large for one message"
# Leaves room for the longest header.
_MAX_BODY_BYTES = MAX_MESSAGE_BYTES - 16


def envelopes(batches: Sequence[Batch]) -> Iterator[bytes]:
    """Avro bodies, without a header. The events of one position stay together: they share an identity."""
    body = encode_envelope(batches)
    if len(body) <= _MAX_BODY_BYTES:
        yield body
        return
    parts = list(batches) if len(batches) > 1 else _divided(batches[0])
    for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :]):
        if half:
            yield from envelopes(half)


def _divided(batch: Batch) -> list[Batch]:
    positions = sorted({event.position for event in batch.events})
    if len(positions) == 1:
        metrics.DROPPED.labels(TOO_LARGE).inc(len(batch.events))
        first = batch.events[0]
        return [
            batch._replace(events=[Skipped(first.position, first.time, "wall", TOO_LARGE, len(batch.events))])
        ]
    cut = positions[len(positions) // 2 - 1]
    return [
        batch._replace(through=cut, events=[event for event in batch.events if event.position <= cut]),
        batch._replace(after=cut, events=[event for event in batch.events if event.position > cut]),
    ]
