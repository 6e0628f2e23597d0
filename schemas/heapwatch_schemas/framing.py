"""The header in front of each message's Avro body, which names the schema that wrote it."""

import io
import re
from functools import cache
from typing import Any

import fastavro

from heapwatch_schemas.catalog import Schema, message_schema

SINGLE_OBJECT_MARK = b"\xc3\x01"
CONFLUENT_MARK = b"\x00"
# The mark and an 8-byte fingerprint, or the mark and a 4-byte registry id.
_HEADER = re.compile(SINGLE_OBJECT_MARK + b".{8}|" + CONFLUENT_MARK + b".{4}", re.DOTALL)
# Half of what a broker accepts by default.
MAX_MESSAGE_BYTES = 512 * 1024


def header_of(message: bytes) -> bytes:
    """Empty if the message has none."""
    return match[0] if (match := _HEADER.match(message)) else b""


def single_object_header(schema: Schema) -> bytes:
    canonical = fastavro.schema.to_parsing_canonical_form(schema)
    return SINGLE_OBJECT_MARK + bytes.fromhex(fastavro.schema.fingerprint(canonical, "CRC-64-AVRO"))


@cache
def _parsed(name: str) -> Any:
    return fastavro.parse_schema(message_schema(name))


def encode_record(name: str, record: dict[str, Any]) -> bytes:
    """The Avro body of one record of the named schema."""
    body = io.BytesIO()
    fastavro.schemaless_writer(body, _parsed(name), record)
    return body.getvalue()
