"""Cuts an eventlog's data into records, and hands the wanted ones to their handlers."""

import re
import struct
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from heapwatch_producers.ghc.eventlog.header import MAGIC, VARIABLE_SIZE

_RUN_THREAD, _STOP_THREAD, _BLOCK_MARKER = 1, 2, 18
_END_MARKER = b"\xff\xff"
_TAG_BYTES, _PREFIX_BYTES = 2, 10
_TIME = struct.Struct(">2xQ")
_NEVER = 1 << 62

# The runtime writes each capability's buffer, of this size, as one block.
BLOCK_BYTES = 2 << 20
# The C library keeps a block's last few KB until the next block, so a killed program's log ends in them.
_TAIL_BYTES = 8 << 10

_BLOCK_MARKER_BYTES = 24
_LIKELY_START = re.compile(
    rb"\x00\x12\x00.{7}\x00[\x00-\x20]..\x00.{7}(?:\xff\xff|[\x00-\x03].)|%b.{16}" % MAGIC, re.DOTALL
)


class Handler(NamedTuple):
    """`call` takes the position, the uptime, and the `fields` (a struct format) or else the whole payload."""

    call: Callable[..., None]
    fields: str | None = ""


class Listener(Protocol):
    def begin_block(self, capability: int, size_bytes: int) -> None: ...

    def reach_tail(self, position: int) -> None:
        """The file may stay cut anywhere from here to the end of the block."""

    def damaged(self, position: int) -> None: ...

    def end_data(self, position: int) -> None: ...


# A record's size, or 0 where each gives its own; how its time and fields are unpacked; and its handler.
# A plain tuple, as a named one takes twice as long to take apart.
type _Layout = tuple[int, Callable[[bytes, int], tuple[Any, ...]], Callable[..., None] | None]


class Records:
    """The data that follows one header."""

    def __init__(
        self, payload_bytes: Mapping[int, int], handlers: Mapping[int, Handler], listener: Listener
    ) -> None:
        self._listener = listener
        handlers = {**handlers, _BLOCK_MARKER: Handler(self._begin_block, "I8xH")}
        self._layouts = {tag: _layout(size, handlers.get(tag)) for tag, size in payload_bytes.items()}
        self._layouts.pop(int.from_bytes(_END_MARKER), None)
        self._skip = _skipper({tag: size for tag, (size, _, call) in self._layouts.items() if not call}).match
        self._block_end = 0
        self._tail = _NEVER
        # After damage or the end marker, only a block marker or a header shows where records begin.
        self._is_lost = False
        self._has_ended = False
        self.is_at_next_header = False

    def read(self, data: bytes, at: int, offset: int) -> int:
        """Reads from index `at` of `data`, which begins at `offset`. Gives the index that it reached."""
        while not self.is_at_next_header:
            if not self._is_lost:
                at = self._read_records(data, at, offset)
            if not self._is_lost:
                break
            found = _LIKELY_START.search(data, at)
            if not found:
                return max(at, len(data) - _BLOCK_MARKER_BYTES)
            self.is_at_next_header = found[0].startswith(MAGIC)
            if self._has_ended and not self.is_at_next_header:
                self._listener.damaged(offset + found.end())
            if self.is_at_next_header or self._can_read_blocks():
                at, self._is_lost, self._has_ended = found.start(), False, False
            else:
                at = found.end()
        return at

    def _can_read_blocks(self) -> bool:
        return _BLOCK_MARKER in self._layouts and self._layouts[_BLOCK_MARKER][0] == _BLOCK_MARKER_BYTES

    def _read_records(self, data: bytes, at: int, offset: int) -> int:
        skip, layouts, length = self._skip, self._layouts, len(data)
        last_tag_at = length - _TAG_BYTES
        while at <= last_tag_at:
            try:
                size, unpack, call = layouts[data[at] * 256 + data[at + 1]]
            except KeyError:
                return self._stop(data, at, offset)
            if not call and (skipped := skip(data, at, self._tail - offset)) and skipped.end() > at:
                at = skipped.end()
                continue
            end = at + (size or _PREFIX_BYTES + 2 + int.from_bytes(data[at + 10 : at + 12]))
            if end > length:
                return at
            position = offset + end
            if call and size:
                call(position, *unpack(data, at))
            elif call:
                call(position, *unpack(data, at), data[at + _PREFIX_BYTES + 2 : end])
            at = end
            if position > self._tail:
                self._tail = _NEVER
                self._listener.reach_tail(position)
        return at

    def _stop(self, data: bytes, at: int, offset: int) -> int:
        """What stands at `at` is no declared type of record."""
        position, self._tail = offset + at + _TAG_BYTES, _NEVER
        self._is_lost = True
        tag = data[at : at + _TAG_BYTES]
        # The end marker follows the last block, or since GHC 9.2 closes it.
        self._has_ended = position >= self._block_end and tag in (_END_MARKER, MAGIC[:_TAG_BYTES])
        if not self._has_ended:
            self._listener.damaged(position)
        elif tag == _END_MARKER:
            self._listener.end_data(position)
        return at

    def _begin_block(self, position: int, time_ns: int, size_bytes: int, capability: int) -> None:
        self._block_end = position - _BLOCK_MARKER_BYTES + min(size_bytes, BLOCK_BYTES)
        self._tail = self._block_end - _TAIL_BYTES
        self._listener.begin_block(capability, size_bytes - _BLOCK_MARKER_BYTES)


def _layout(payload_bytes: int, handler: Handler | None) -> _Layout:
    """A record may grow new fields at its end. One that is too short for its handler is skipped."""
    if payload_bytes == VARIABLE_SIZE:
        return 0, _TIME.unpack_from, handler.call if handler and handler.fields is None else None
    size_bytes = _PREFIX_BYTES + payload_bytes
    if handler is None or handler.fields is None or struct.calcsize(">" + handler.fields) > payload_bytes:
        return size_bytes, _TIME.unpack_from, None
    return size_bytes, struct.Struct(">2xQ" + handler.fields).unpack_from, handler.call


def _skipper(record_bytes: Mapping[int, int]) -> re.Pattern[bytes]:
    """Matches a run of unwanted records. They are most of a log, and a Python loop is 20 times slower."""
    tags_by_size = defaultdict(list)
    for tag, size in sorted(record_bytes.items()):
        if tag < 256:
            tags_by_size[size].append(tag)

    def record(tags: list[int], size: int) -> str:
        tag = "".join(rf"\x{tag:02x}" for tag in tags)
        if size:
            return rf"[{tag}].{{{size - _TAG_BYTES}}}+"
        short_payloads = "|".join(rf"\x{length:02x}.{{{length}}}+" for length in range(256))
        return rf"[{tag}].{{8}}+\x00(?:{short_payloads})"

    choices = [record(tags, size) for size, tags in tags_by_size.items()]
    if record_bytes.get(_RUN_THREAD) and record_bytes.get(_STOP_THREAD):
        switch = (record([tag], record_bytes[tag]) for tag in (_STOP_THREAD, _RUN_THREAD))
        choices.insert(0, r"\x00".join(switch))
    return re.compile(rf"(?:\x00(?:{'|'.join(choices or ['(?!)'])}))*+".encode(), re.DOTALL)
