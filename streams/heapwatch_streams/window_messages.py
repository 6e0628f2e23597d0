"""A commit's window rows as messages of the windows topic, and back."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heapwatch_core.aggregates.rows import PROCESS_SCHEMA, ROW_SCHEMA, SERIES_SCHEMA, WindowParts
from heapwatch_core.errors import HeapwatchError
from heapwatch_schemas.catalog import message_schema
from heapwatch_schemas.framing import MAX_MESSAGE_BYTES, header_of
from heapwatch_streams.avro_arrow import AvroCodec, BadAvroError
from heapwatch_streams.decoding import WriterSchemas

_TABLES = {"processes": PROCESS_SCHEMA, "series": SERIES_SCHEMA, "rows": ROW_SCHEMA}


class Heading(NamedTuple):
    """A message's place in its partition. `Windows.avsc` documents the fields."""

    lineage: int
    number: int
    first_number: int
    last_number: int
    events_offset: int
    closed_until_ns: int
    width_ns: int


class WindowMessage(NamedTuple):
    heading: Heading
    tables: dict[str, pa.Table]


class WindowEncoder:
    def __init__(self, header: bytes) -> None:
        self._header = header
        self._codec = AvroCodec(message_schema("Windows"))

    def encode(
        self, parts: WindowParts, lineage: int, first_number: int, offset: int, until_ns: int
    ) -> list[bytes]:
        """Each message gets an even share of the processes, the series and the rows."""
        if not parts.rows.num_rows:
            return []
        tables = {name: getattr(parts, name) for name in _TABLES}
        # Avro takes about two thirds of the room that Arrow does.
        count = math.ceil(sum(table.nbytes for table in tables.values()) / MAX_MESSAGE_BYTES)
        while True:
            last_number = first_number + count - 1
            heading = Heading(lineage, 0, first_number, last_number, offset, until_ns, parts.width_ns)
            columns = {name: np.full(count, value) for name, value in heading._asdict().items()}
            columns["number"] = np.arange(first_number, last_number + 1)
            columns |= {name: self._shares(name, table, count) for name, table in tables.items()}
            bodies = self._codec.encode(pa.RecordBatch.from_pydict(columns, self._codec.arrow_schema))
            if len(self._header) + max(map(len, bodies)) <= MAX_MESSAGE_BYTES:
                return [self._header + body for body in bodies]
            count *= 2

    def _shares(self, name: str, table: pa.Table, count: int) -> pa.ListArray:
        list_type = self._codec.arrow_schema.field(name).type
        fields = list(list_type.value_type)
        columns = [table[field.name].combine_chunks().cast(field.type) for field in fields]
        offsets = (np.arange(count + 1) * table.num_rows // count).astype(np.int32)
        return pa.ListArray.from_arrays(
            offsets, pa.StructArray.from_arrays(columns, fields=fields), list_type
        )


class WindowDecoder:
    def __init__(self, writer_schemas: WriterSchemas) -> None:
        self._writer_schemas = writer_schemas
        self._codecs: dict[bytes, AvroCodec] = {}

    def decode(self, message: bytes) -> WindowMessage | None:
        """None for what no worker can have written."""
        header = header_of(message)
        if header not in self._codecs:
            schema = self._writer_schemas({header}).get(header) if header else None
            if schema is None or schema.get("name") != "Windows":
                return None
            self._codecs[header] = AvroCodec(schema)
        try:
            record = self._codecs[header].decode([message], len(header))
        except BadAvroError:
            return None
        try:
            heading = Heading(*(record[name][0].as_py() for name in Heading._fields))
            tables = {
                name: pa.Table.from_struct_array(record[name].flatten()).select(schema.names).cast(schema)
                for name, schema in _TABLES.items()
            }
        except KeyError as error:
            raise HeapwatchError(
                f"a worker writes windows that this release cannot read ({error})"
            ) from error
        return WindowMessage(heading, tables)


def joined(commit: Sequence[WindowMessage]) -> WindowParts | None:
    """None if a row refers to a process or a series that the commit lacks, which could never be stored."""
    processes, series, rows = (
        pa.concat_tables(message.tables[name] for message in commit) for name in _TABLES
    )
    if pc.index_in(rows["process_id"], processes["id"]).null_count:
        return None
    if np.any(np.asarray(rows["series"]).view(np.uint32) >= series.num_rows):
        return None
    return WindowParts(commit[0].heading.width_ns, processes, series, rows)
