"""Messages of the events topic to tables. A bad message is set aside, and its neighbours are kept."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heapwatch_core.aggregates.rows import PROCESS_SCHEMA
from heapwatch_schemas.catalog import Schema, events_in, message_schema
from heapwatch_schemas.compatibility import envelope_fault
from heapwatch_schemas.framing import MAX_MESSAGE_BYTES, header_of, single_object_header
from heapwatch_streams.avro_arrow import AvroCodec, BadAvroError
from heapwatch_streams.tables import BatchTables, EventTable, Integers, arrow_schema, integers
from heapwatch_streams.validation import faulty_batches

type WriterSchemas = Callable[[set[bytes]], Mapping[bytes, Schema]]


class Decoded(NamedTuple):
    """Batches, and the index of the message that each came in."""

    batches: BatchTables
    message: Integers


class Rejected(NamedTuple):
    message: int
    reason: str
    detail: str = ""


class _Version:
    """Reads the envelopes of one writer schema."""

    def __init__(self, schema: Schema, header_bytes: int) -> None:
        schema = _with_numbered_clocks(schema)
        self._codec, self._header_bytes = AvroCodec(schema), header_bytes
        self._events = {name: arrow_schema(event) for name, event in events_in(schema).items()}

    def decode(self, messages: Sequence[bytes], indexes: Sequence[int]) -> Iterator[Decoded | Rejected]:
        try:
            envelopes = self._codec.decode([messages[index] for index in indexes], self._header_bytes)[
                "batches"
            ]
        except BadAvroError as error:
            if len(indexes) == 1:
                yield Rejected(indexes[0], "not valid Avro", str(error))
            else:
                yield from self.decode(messages, indexes[: len(indexes) // 2])
                yield from self.decode(messages, indexes[len(indexes) // 2 :])
            return
        batches = self._tables(envelopes.flatten())
        message = np.asarray(indexes)[integers(pc.list_parent_indices(envelopes))]
        faults = {int(message[batch]): reason for batch, reason in faulty_batches(batches).items()}
        if not faults:
            yield Decoded(batches, message)
            return
        yield from (Rejected(index, reason) for index, reason in faults.items())
        if sound := [index for index in indexes if index not in faults]:
            yield from self.decode(messages, sound)

    def _tables(self, batches: pa.StructArray) -> BatchTables:
        events = [
            EventTable(_table(lists.flatten(), schema), integers(pc.list_parent_indices(lists)))
            for name, schema in self._events.items()
            if len((lists := batches.field(name)).values)
        ]
        segment, after, through = (integers(batches.field(name)) for name in ("segment", "after", "through"))
        return BatchTables(_table(batches.field("process"), PROCESS_SCHEMA), segment, after, through, events)


def _with_numbered_clocks(schema: Schema) -> Schema:
    """An enum is an int on the wire, and reading it as one saves making a string for every event."""
    schema = copy.deepcopy(schema)
    for event in events_in(schema).values():
        next(field for field in event["fields"] if field["name"] == "clock")["type"] = "int"
    return schema


def _table(records: pa.StructArray, schema: pa.Schema) -> pa.Table:
    return pa.Table.from_arrays([records.field(name) for name in schema.names], schema=schema)


class EnvelopeDecoder:
    def __init__(self, writer_schemas: WriterSchemas) -> None:
        self._writer_schemas = writer_schemas
        # The reader for a header, or the reason why there is none.
        self._versions: dict[bytes | None, _Version | str] = {
            None: "message too large",
            b"": "no Avro header",
        }
        own = message_schema("Envelope")
        header = single_object_header(own)
        self._versions[header] = _Version(own, len(header))

    def decode(self, messages: Sequence[bytes]) -> Iterator[Decoded | Rejected]:
        """May block, to look up schemas that it has not met."""
        by_header = _by_header(messages)
        if unmet := {header for header in by_header if header and header not in self._versions}:
            for known, schema in self._writer_schemas(unmet).items():
                self._versions[known] = _version(schema, len(known))
        for header, indexes in by_header.items():
            version = self._versions.get(header, "unknown schema")
            if isinstance(version, str):
                yield from (Rejected(index, version) for index in indexes)
            else:
                yield from version.decode(messages, indexes)


def _version(schema: Schema, header_bytes: int) -> _Version | str:
    if fault := envelope_fault(schema):
        return f"unusable schema: {fault}"
    return _Version(schema, header_bytes)


def _by_header(messages: Sequence[bytes]) -> Mapping[bytes | None, Sequence[int]]:
    """The header None stands for messages that are over the size limit."""
    usual = header_of(messages[0])
    fits = np.fromiter(map(len, messages), np.int64) <= MAX_MESSAGE_BYTES
    is_usual = fits & np.fromiter(map(bytes.startswith, messages, repeat(usual)), np.bool_) & bool(usual)
    indexes: dict[bytes | None, list[int]] = defaultdict(list)
    if is_usual.any():
        indexes[usual] = np.flatnonzero(is_usual).tolist()
    for index in np.flatnonzero(~is_usual).tolist():
        indexes[header_of(messages[index]) if fits[index] else None].append(index)
    return indexes
