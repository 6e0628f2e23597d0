"""What a batch from the wire must satisfy, beyond being Avro, before it may touch any state."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from heapwatch_schemas.envelope import MAX_LABEL_BYTES, MAX_PROCESS_LABELS, MAX_VALUE
from heapwatch_streams.tables import BatchTables, EventTable, Integers, fold_plan, integers

_WALL = 0
_LONG_LABEL = "label too long"


def faulty_batches(batches: BatchTables) -> dict[int, str]:
    """The index of each faulty batch, with one of its faults."""
    return {batch: reason for reason, faulty in _faults(batches) for batch in faulty.tolist()}


def _faults(batches: BatchTables) -> Iterator[tuple[str, Integers]]:
    yield "empty or backward stretch", np.flatnonzero(batches.after >= batches.through)
    for name in ("runtime", "service", "version", "host"):
        yield _LONG_LABEL, np.flatnonzero(_too_long(batches.processes[name]))
    labels = batches.processes["labels"].combine_chunks()
    label_counts = np.diff(np.asarray(labels.offsets))
    yield "too many labels", np.flatnonzero(label_counts > MAX_PROCESS_LABELS)
    owner = np.repeat(np.arange(len(labels)), label_counts)
    yield _LONG_LABEL, owner[_too_long(labels.keys) | _too_long(labels.items)]
    # DuckDB refuses a map that has a key twice, and Avro does not.
    keys = pc.dictionary_encode(labels.keys)
    owned_keys = np.sort(owner * len(keys.dictionary) + np.asarray(keys.indices))
    yield "label given twice", owned_keys[1:][np.diff(owned_keys) == 0] // max(len(keys.dictionary), 1)
    for events in batches.events:
        for reason, faulty in _event_faults(events, batches):
            yield reason, events.batch[faulty]


def _event_faults(events: EventTable, batches: BatchTables) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    table, batch = events
    plan = fold_plan(table)
    position = integers(table["position"])
    yield (
        "event outside its stretch",
        (position <= batches.after[batch]) | (position > batches.through[batch]),
    )
    yield (
        "event without wall time",
        (integers(table["time"]) < 0) | (integers(table["clock"]) != _WALL),
    )
    for name in plan.measures:
        if table[name].null_count < len(batch):
            # Read as unsigned, a negative value is a huge one.
            yield "value out of range", integers(table[name], null_as=0).view(np.uint64) > MAX_VALUE
    for name in plan.labels:
        if pa.types.is_string(table[name].type):
            yield _LONG_LABEL, _too_long(table[name])


def _too_long(texts: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
    return integers(pc.binary_length(texts), null_as=0) > MAX_LABEL_BYTES
