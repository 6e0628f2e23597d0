"""Encodes an envelope value by value, and remembers the encodings: most values repeat within a second.

Whole envelopes through fastavro took half of the agent's time, most of it in choosing union branches.
"""

import io
import json
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from operator import call
from typing import Any

import fastavro

from heapwatch_schemas.catalog import event_schemas
from heapwatch_schemas.envelope import Batch, Process
from heapwatch_schemas.framing import encode_record

type _Encode = Callable[[Any], bytes]
_REMEMBERED = 256
_NULL_BRANCH, _VALUE_BRANCH, _END_OF_ARRAY = b"\x00", b"\x02", b"\x00"


def encode_envelope(batches: Sequence[Batch]) -> bytes:
    """The same bytes as `encode_record("Envelope", ...)` gives."""
    return _array(list(map(_batch, batches)))


def _batch(batch: Batch) -> bytes:
    process, by_type = batch.process, batch.events_by_type()
    parts = [_process(process[:-1], tuple(process.labels.items())), *map(_long, batch[1:4])]
    for name, encoders in _field_encoders().items():
        if events := by_type.get(name):
            parts.append(_array([b"".join(map(call, encoders, event, strict=True)) for event in events]))
        else:
            parts.append(_END_OF_ARRAY)
    return b"".join(parts)


def _array(items: list[bytes]) -> bytes:
    return b"".join([_long(len(items)), *items, _END_OF_ARRAY]) if items else _END_OF_ARRAY


@lru_cache(_REMEMBERED)
def _long(value: int) -> bytes:
    value = (value << 1) ^ (value >> 63)
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


@lru_cache(_REMEMBERED)
def _process(fields: tuple[Any, ...], labels: tuple[tuple[str, str], ...]) -> bytes:
    return encode_record("Process", dict(zip(Process._fields, [*fields, dict(labels)], strict=True)))


@cache
def _field_encoders() -> dict[str, list[_Encode]]:
    return {
        name: [_encoder(json.dumps(field["type"])) for field in schema["fields"]]
        for name, schema in event_schemas().items()
    }


@cache
def _encoder(avro_type_json: str) -> _Encode:
    avro_type = json.loads(avro_type_json)

    def optional_number(value: int | None) -> bytes:
        return _NULL_BRANCH if value is None else _VALUE_BRANCH + _long.__wrapped__(value)

    def any_other(value: Any) -> bytes:
        encoded = io.BytesIO()
        fastavro.schemaless_writer(encoded, avro_type, value)
        return encoded.getvalue()

    if avro_type in ("int", "long"):
        return _long
    return lru_cache(_REMEMBERED)(
        optional_number if avro_type in (["null", "int"], ["null", "long"]) else any_other
    )
