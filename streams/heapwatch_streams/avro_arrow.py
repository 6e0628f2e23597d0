"""Avro to Arrow and back. All use of pyruhvro is here, because it needs watching."""

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyruhvro

from heapwatch_schemas.catalog import Schema

_END_FIELD = "heapwatch_end_of_message"
# An Avro long of nine bytes. A decoder that stops early or runs on reads some other number.
_END_VALUE = 0x2B7E151628AED2A6
_END_BYTES = bytes.fromhex("cccaf68ac5c58afe56")


class BadAvroError(ValueError):
    """At least one of the bodies is not one whole, valid record."""


def _without_docs(node: Any) -> Any:
    """pyruhvro copies docs into the Arrow schema, where every slice and take would carry them."""
    if isinstance(node, dict):
        return {key: _without_docs(value) for key, value in node.items() if key != "doc"}
    return [_without_docs(item) for item in node] if isinstance(node, list) else node


class AvroCodec:
    def __init__(self, schema: Schema) -> None:
        bare = _without_docs(schema)
        self._schema_text = json.dumps(bare)
        # pyruhvro ignores bytes after a record, so each body is read with a known field after it.
        self._checked_text = json.dumps(
            bare | {"fields": [*bare["fields"], {"name": _END_FIELD, "type": "long"}]}
        )
        self.arrow_schema: pa.Schema = pyruhvro.avro_to_arrow_schema(self._schema_text)

    def decode(self, messages: Sequence[bytes], header_bytes: int) -> pa.RecordBatch:
        bodies = [message[header_bytes:] + _END_BYTES for message in messages]
        try:
            records = pyruhvro.deserialize_array(bodies, self._checked_text)
            # pyruhvro does not check that strings are UTF-8.
            records.validate(full=True)
        except KeyboardInterrupt, SystemExit:
            raise
        except BaseException as error:  # A panic in Rust is no Exception.
            raise BadAvroError(str(error).partition("\n")[0][:200]) from error
        if records[_END_FIELD].unique().to_pylist() != [_END_VALUE]:
            raise BadAvroError("the message is longer or shorter than its record")
        return records

    def encode(self, records: pa.RecordBatch) -> list[bytes]:
        chunks = pyruhvro.serialize_record_batch(records, self._schema_text, 1)
        return [body for chunk in chunks for body in chunk.to_pylist()]
