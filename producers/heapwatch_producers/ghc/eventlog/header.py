"""The eventlog's header, which declares the size of every type of record."""

import struct
from typing import NamedTuple

from heapwatch_producers.reading.reader import UnreadableError

MAGIC = b"hdrbhetb"
# The size declared for a type whose records each give their own.
VARIABLE_SIZE = 0xFFFF
# GHC 9.12 writes 3 KB.
MAX_HEADER_BYTES = 1 << 18

_TYPE_BEGIN, _TYPE_END = b"etb\0", b"ete\0"
_HEADER_END = b"hetehdredatb"
# GHC 6.12 declares 8 bytes for a thread's number, and writes 4.
_CREATE_THREAD, _MISDECLARED_THREAD_BYTES = 0, 8
_TYPE = struct.Struct(">4sHHI")
_LENGTH = struct.Struct(">I")


class Header(NamedTuple):
    payload_bytes: dict[int, int]
    end: int


def parse_header(data: bytes, start: int) -> Header | None:
    """None while `data` holds only a part of it. Raises UnreadableError if it is damaged."""
    payload_bytes: dict[int, int] = {}
    at = start + len(MAGIC)
    while at + _TYPE.size <= len(data):
        if data.startswith(_HEADER_END, at):
            if payload_bytes.get(_CREATE_THREAD) == _MISDECLARED_THREAD_BYTES:
                raise UnreadableError("an eventlog of GHC 6, whose header is wrong: 7.0 and later are read")
            return Header(payload_bytes, at + len(_HEADER_END))
        marker, tag, size, description_bytes = _TYPE.unpack_from(data, at)
        at += _TYPE.size + description_bytes
        _require(marker == _TYPE_BEGIN and at - start <= MAX_HEADER_BYTES)
        if at + _LENGTH.size > len(data):
            break
        at += _LENGTH.size + _LENGTH.unpack_from(data, at)[0] + len(_TYPE_END)
        _require(at - start <= MAX_HEADER_BYTES and (at > len(data) or data.endswith(_TYPE_END, 0, at)))
        payload_bytes[tag] = size
    return None


def _require(is_sound: bool) -> None:
    if not is_sound:
        raise UnreadableError("the eventlog's header is damaged: was it copied or saved as text?")
