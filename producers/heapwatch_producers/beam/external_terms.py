"""Erlang's external term format, read piece by piece and within limits."""

import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

from heapwatch_producers.beam.allocators import DamagedTermError, Term

# A snapshot takes about 11 KB and 2,000 values a scheduler, and a node has at most 1,024 schedulers.
MAX_TERM_VALUES = 4_000_000
MAX_TERM_BYTES = 32 << 20
MAX_DEPTH = 64

_VERSION, _COMPRESSED, _UNKNOWN = 131, 80, -1
_SMALL_INTEGER, _INTEGER, _FLOAT, _SMALL_BIG = 97, 98, 70, 110
_SMALL_TUPLE, _LARGE_TUPLE, _NIL, _LIST, _MAP = 104, 105, 106, 108, 116
_SMALL_UTF8_ATOM, _STRING, _BINARY, _OLD_PID, _PID = 119, 107, 109, 103, 88
_ATOMS = frozenset((100, 115, 118, _SMALL_UTF8_ATOM))
# For each tag, the width of the number that follows it: a value, a length or an arity.
_WIDTHS = {
    **dict.fromkeys((_NIL, _OLD_PID, _PID), 0),
    **dict.fromkeys((_SMALL_INTEGER, _SMALL_TUPLE, _SMALL_BIG, 115, _SMALL_UTF8_ATOM), 1),
    **dict.fromkeys((_STRING, 100, 118), 2),
    **dict.fromkeys((_INTEGER, _LARGE_TUPLE, _LIST, _MAP, _BINARY), 4),
    _FLOAT: 8,
}
_CONTAINERS = frozenset((_SMALL_TUPLE, _LARGE_TUPLE, _LIST, _MAP))
_PID_BYTES = {_OLD_PID: 9, _PID: 12}


class Pid(NamedTuple):
    """The only process of a node of our own making."""

    node: str
    creation: int


def encode(term: Term) -> bytes:
    return bytes([_VERSION]) + _encoded(term)


def _encoded(term: Term) -> bytes:
    match term:
        case Pid(node, creation):
            return bytes([_PID]) + _encoded(node) + struct.pack(">III", 1, 0, creation)
        case str():
            return bytes([_SMALL_UTF8_ATOM, len(term.encode())]) + term.encode()
        case int():
            return struct.pack(">Bi", _INTEGER, term)
        case tuple():
            return bytes([_SMALL_TUPLE, len(term)]) + b"".join(map(_encoded, term))
        case []:
            return bytes([_NIL])
    return struct.pack(">BI", _LIST, len(term)) + b"".join(map(_encoded, term)) + bytes([_NIL])


class Decoder:
    """Reads terms that follow one another. After a DamagedTermError it is of no more use."""

    def __init__(self) -> None:
        self._unread = bytearray()
        # The containers that are open, outermost first: each one's tag, size and items so far.
        self._open: list[tuple[int, int, list[Term]]] = []
        self._inflater: zlib._Decompress | None = None
        self._inflated = bytearray()
        self._fed_bytes = self._term_start = self._values = 0

    @property
    def is_within_term(self) -> bool:
        return bool(self._unread or self._open or self._inflater)

    @property
    def offset(self) -> int:
        """Just past the last term, or past the byte that showed the damage, however the input was cut."""
        return min(self._fed_bytes - len(self._unread), self._term_start + MAX_TERM_BYTES + 1)

    def feed(self, piece: bytes) -> Iterator[Term]:
        """Each term that `piece` completes."""
        self._unread += piece
        self._fed_bytes += len(piece)
        while self._unread:
            before = len(self._unread)
            finished = self._step()
            is_waiting = not finished and len(self._unread) == before
            needed_bytes = self._fed_bytes if is_waiting else self.offset
            if needed_bytes > self._term_start + MAX_TERM_BYTES:
                self._fail(len(self._unread))
            if is_waiting:
                return
            if finished:
                self._term_start, self._values = self.offset, 0
                yield finished[0]

    def _fail(self, read_bytes: int) -> NoReturn:
        del self._unread[:read_bytes]
        raise DamagedTermError

    def _step(self) -> list[Term]:
        if self._inflater:
            return self._inflate(self._inflater)
        if self._open:
            return self._read_items()
        if self._unread[0] != _VERSION:
            self._fail(1)
        if self._unread[1:2] not in (b"", bytes([_COMPRESSED])):
            del self._unread[:1]
            self._open.append((_VERSION, 1, []))
        elif len(self._unread) >= 6:
            del self._unread[:6]
            self._inflater, self._inflated = zlib.decompressobj(), bytearray([_VERSION])
        return []

    def _inflate(self, inflater: zlib._Decompress) -> list[Term]:
        """A byte at a time, as zlib does not say where it met damage."""
        try:
            while self._unread and not inflater.eof:
                byte = self._unread[:1]
                del self._unread[:1]
                self._inflated += inflater.decompress(byte)
                if len(self._inflated) > MAX_TERM_BYTES:
                    raise DamagedTermError
        except zlib.error as error:
            raise DamagedTermError from error
        if not inflater.eof:
            return []
        self._inflater = None
        if self._inflated[1:2] == bytes([_COMPRESSED]):
            raise DamagedTermError
        return decode(bytes(self._inflated))[:1]

    def _read_items(self) -> list[Term]:
        data, at, opened = self._unread, 0, self._open
        while True:
            tag, size, items = opened[-1]
            if len(items) == size:
                opened.pop()
                if not opened:
                    del data[:at]
                    return items
                opened[-1][2].append(_closed(tag, items))
                continue
            end, tag, value = _item(data, at)
            if end > len(data):
                del data[:at]
                return []
            at = end
            self._values += 1
            if tag == _UNKNOWN or self._values > MAX_TERM_VALUES or len(opened) > MAX_DEPTH:
                self._fail(end)
            if tag not in _CONTAINERS:
                items.append(value)
            else:
                opened.append((tag, value * 2 if tag == _MAP else value + (tag == _LIST), []))


def _closed(tag: int, items: list[Term]) -> Term:
    if tag == _LIST:
        return items[:-1]
    return list(zip(items[::2], items[1::2], strict=True)) if tag == _MAP else tuple(items)


def _item(data: bytearray, at: int) -> tuple[int, int, Term]:
    """Where an item ends, its tag, and its value or a container's size. The end may lie past the data."""
    if at + 1 > len(data):
        return at + 1, _NIL, None
    tag = data[at]
    if tag not in _WIDTHS:
        return at + 1, _UNKNOWN, None
    start = at + 1 + _WIDTHS[tag]
    number = int.from_bytes(data[at + 1 : start], signed=tag == _INTEGER)
    if start > len(data) or tag in _CONTAINERS or tag in (_SMALL_INTEGER, _INTEGER):
        return start, tag, number
    end = start + number
    if tag in _ATOMS:
        return end, tag, data[start:end].decode(errors="replace")
    if tag in (_STRING, _BINARY):
        return end, tag, bytes(data[start:end]) if end <= len(data) else None
    if tag == _SMALL_BIG:
        magnitude = int.from_bytes(data[start + 1 : end + 1], "little")
        return end + 1, tag, -magnitude if any(data[start : start + 1]) else magnitude
    if tag in _PID_BYTES:
        if not _ATOMS.issuperset(data[start : start + 1]):
            return start + 1, _UNKNOWN, None
        return _item(data, start)[0] + _PID_BYTES[tag], tag, None
    return start, tag, [] if tag == _NIL else struct.unpack(">d", data[at + 1 : start])[0]


def decode(data: bytes) -> list[Term]:
    """The one or more whole terms that `data` consists of."""
    decoder = Decoder()
    terms = list(decoder.feed(data))
    if decoder.is_within_term or not terms:
        raise DamagedTermError
    return terms
