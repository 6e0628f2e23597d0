"""The layout of an hsperfdata file: a prologue, then named entries that keep their place."""

import re
import struct
import sys
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from heapwatch_producers.reading.reader import UnreadableError

MAGIC = b"\xca\xfe\xc0\xc0"
PROLOGUE_BYTES = 32
# The most that -XX:PerfDataMemorySize accepts. The default is 32 KB.
MAX_BYTES = 2 << 20
LAST_CAUSE = "sun.gc.lastCause"

_PREFIXES = ("sun.gc.", "sun.os.hrt.", "sun.rt.createVm")
_WORK = re.compile(r"sun\.gc\.collector\.\d\.(?:invocations|lastExitTime)")
_PROPERTIES = {"sun.rt.javaCommand", "java.rt.vmArgs", "java.property.java.vm.version"}
# JVMs of one version have the same layout, and share what is made from it.
_struct = lru_cache(16)(struct.Struct)


class Prologue(NamedTuple):
    byte_order: str
    is_ready: bool
    used_bytes: int
    first_entry: int
    entries: int

    @classmethod
    def read(cls, data: bytes) -> Prologue:
        """Raises ValueError for what is no prologue, or not one yet."""
        if len(data) < PROLOGUE_BYTES or not data.startswith(MAGIC):
            raise ValueError("no prologue")
        if data[5] != 2:
            raise UnreadableError(f"hsperfdata format {data[5]}.{data[6]} is not read, only 2")
        byte_order = "<" if data[4] else ">"
        used_bytes, first_entry, entries = struct.unpack_from(byte_order + "I12xII", data, 8)
        if not PROLOGUE_BYTES <= first_entry <= used_bytes <= MAX_BYTES:
            raise ValueError("out of range")
        return cls(byte_order, bool(data[7]), used_bytes, first_entry, entries)


def _text(stored: bytes) -> str:
    return stored.partition(b"\0")[0].decode(errors="replace")


class Counters:
    """Finds the counters once, so that each later reading is one unpacking.

    Raises ValueError for damaged entries. `texts` has the strings as they were at first.
    """

    def __init__(self, prologue: Prologue, data: bytes) -> None:
        self.prologue = prologue
        self.texts: dict[str, str] = {}
        offsets: dict[str, int] = {}
        self._last_cause = slice(0)
        entry = struct.Struct(prologue.byte_order + "IIIc3xI")
        offset = prologue.first_entry
        for _ in range(prologue.entries):
            if offset + entry.size > len(data):
                raise ValueError("cut short")
            length, name_at, elements, kind, value_at = entry.unpack_from(data, offset)
            whole = data[offset : offset + length]
            if not entry.size <= name_at <= value_at < length == len(whole):
                raise ValueError("not an entry")
            name = whole[name_at:value_at].partition(b"\0")[0].decode("latin-1")
            if name.startswith(_PREFIXES) or name in _PROPERTIES:
                name = sys.intern(name)
                if kind == b"B":
                    self.texts[name] = _text(whole[value_at:])
                    if name == LAST_CAUSE:
                        self._last_cause = slice(offset + value_at, offset + length)
                elif kind == b"J" and not elements and value_at + 8 <= length:
                    offsets.setdefault(name, offset + value_at)
            offset += length
        self._names, self._unpack = tuple(offsets), self._unpacker(offsets.values())
        self.work_done = self._unpacker(at for name, at in offsets.items() if _WORK.fullmatch(name))

    def _unpacker(self, offsets: Iterable[int]) -> Callable[[bytes], tuple[int, ...]]:
        layout, read_through = self.prologue.byte_order, 0
        for offset in offsets:
            layout += f"{offset - read_through}xq"
            read_through = offset + 8
        return _struct(layout).unpack_from

    def texts_in(self, data: bytes) -> dict[str, str]:
        """Of the strings that are read, only the last cause changes."""
        return self.texts | {LAST_CAUSE: _text(data[self._last_cause])}

    def numbers(self, data: bytes) -> dict[str, int]:
        return dict(zip(self._names, self._unpack(data), strict=True))
