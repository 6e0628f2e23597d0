"""The header, integers and strings of a JFR chunk."""

import struct
from typing import NamedTuple

from heapwatch_core.clock import SECOND_NS

MAGIC = b"FLR\0"
HEADER_BYTES = 68
# Seven bits a byte, lowest first. A ninth byte has eight.
INTEGER_PATTERN = rb"[\x80-\xff]{0,8}+."
# What reading past the end of a record, or a value that cannot be, raises.
DAMAGE = (ValueError, LookupError)

Buffer = bytes | bytearray

_HEADER = struct.Struct(">4sHHq8xqqqqqB3x")
_BEING_REWRITTEN = 255
_UTF8, _CHARACTERS, _LATIN1 = 3, 4, 5


class Header(NamedTuple):
    magic: bytes
    major: int
    minor: int
    size_bytes: int
    metadata_offset: int
    start_ns: int
    duration_ns: int
    start_ticks: int
    ticks_per_second: int
    state: int

    @classmethod
    def read(cls, data: Buffer) -> Header:
        return cls(*_HEADER.unpack_from(data))

    @property
    def is_valid(self) -> bool:
        known = self.magic == MAGIC and self.major in (1, 2)
        return known and self.size_bytes >= 0 and self.start_ns >= 0 and self.ticks_per_second > 0

    @property
    def is_finished(self) -> bool:
        return self.state == 0 and self.size_bytes > HEADER_BYTES

    @property
    def is_being_rewritten(self) -> bool:
        return self.state == _BEING_REWRITTEN

    @property
    def is_flushed(self) -> bool:
        """From JDK 14 on, a chunk can be read before it is finished."""
        return (self.major, self.minor) >= (2, 1)

    def span_ns(self, ticks: int) -> int:
        return ticks * SECOND_NS // self.ticks_per_second

    def wall_ns(self, ticks: int) -> int:
        return self.start_ns + (ticks - self.start_ticks) * SECOND_NS // self.ticks_per_second


def read_integer(data: Buffer, offset: int) -> tuple[int, int]:
    """The value, and the offset after it."""
    value = data[offset]
    if value < 0x80:
        return value, offset + 1
    value &= 0x7F
    for shift in (7, 14, 21, 28, 35, 42, 49):
        offset += 1
        byte = data[offset]
        if byte < 0x80:
            return value | byte << shift, offset + 1
        value |= (byte & 0x7F) << shift
    return value | data[offset + 1] << 56, offset + 2


def read_string(data: Buffer, offset: int) -> tuple[str, int]:
    """Null, and a reference to the pool that only Java's own events use, both read as empty."""
    encoding = data[offset]
    if encoding < 2:
        return "", offset + 1
    length, offset = read_integer(data, offset + 1)
    if encoding == 2:
        return "", offset
    end = offset + length
    if encoding > _LATIN1 or end > len(data):
        raise ValueError("not a string")
    raw = data[offset:end]
    if encoding != _CHARACTERS or raw.isascii():
        return raw.decode("utf-8" if encoding == _UTF8 else "latin-1", "replace"), end
    units = bytearray()
    for _ in range(length):
        unit, offset = read_integer(data, offset)
        units += (unit & 0xFFFF).to_bytes(2)
    return units.decode("utf-16-be", "replace"), offset
