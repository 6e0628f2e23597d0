"""Messages of the events topic to tables. A bad message is set aside, and its neighbours are kept."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heapwatch_core.aggregates.rows import PROCESS_SCHEMA
from heapwatch_schemas.catalog import Schema, events_in
from heapwatch_schemas.framing import HEADER_BYTES, MAX_MESSAGE_BYTES
from heapwatch_streams.avro_arrow import AvroCodec, BadAvroError
from heapwatch_streams.tables import BatchTables, EventTable, Integers, arrow_schema, integers
from heapwatch_streams.validation import faulty_batches

WriterSchema = Callable[[bytes], Schema | None]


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
        self._codec, self._header_bytes = AvroCodec(schema), header_bytes
        self._events = {name: arrow_schema(event) for name, event in events_in(schema).items()}
        self._tables(pa.nulls(0, self._codec.arrow_schema.field("batches").type.value_type))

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


def _table(records: pa.StructArray, schema: pa.Schema) -> pa.Table:
    return pa.Table.from_arrays([records.field(name) for name in schema.names], schema=schema)


class EnvelopeDecoder:
    def __init__(self, writer_schema: WriterSchema) -> None:
        self._writer_schema = writer_schema
        self._versions: dict[bytes, _Version] = {}

    def decode(self, messages: Sequence[bytes]) -> Iterator[Decoded | Rejected]:
        """May block, to look up a schema that it has not met."""
        for header, indexes in _by_header(messages).items():
            version = self._version(header)
            if isinstance(version, str):
                yield from (Rejected(index, version) for index in indexes)
            else:
                yield from version.decode(messages, indexes)

    def _version(self, header: bytes | None) -> _Version | str:
        """The reader for a header, or the reason why there is none."""
        if header is None:
            return "message too large"
        if len(header) != HEADER_BYTES.get(header[:1]):
            return "no Avro header"
        if header not in self._versions:
            if (schema := self._writer_schema(header)) is None:
                return "unknown schema"
            try:
                self._versions[header] = _Version(schema, len(header))
            except (KeyError, TypeError, ValueError, StopIteration, AttributeError, pa.ArrowException):
                return "schema is not an envelope"
        return self._versions[header]


def _by_header(messages: Sequence[bytes]) -> dict[bytes | None, Sequence[int]]:
    """The header None stands for messages that are over the size limit."""
    indexes: dict[bytes | None, list[int]] = defaultdict(list)
    for index, message in enumerate(messages):
        header = message[: HEADER_BYTES.get(message[:1], 0)] if len(message) <= MAX_MESSAGE_BYTES else None
        indexes[header].append(index)
    return dict(indexes)
