"""The content of a file that may be compressed, told by its first bytes and never by its name."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

# Lazy: its decompressors are a large part of a small agent.
lazy from xopen import xopen

from heapwatch_producers.reading.reader import UnreadableError

PIECE_BYTES = 1 << 20
# GC logs shrink about 10 to 50 times. Past both of these limits the input is a decompression bomb.
MAX_EXPANSION = 500
EXPANSION_ALLOWED_BYTES = 256 << 20

DAMAGED = "compressed data damaged or cut short"
ZIP_MAGIC = b"PK\x03\x04"
COMPRESSED_MAGIC = re.compile(rb"\x1f\x8b\x08|BZh[1-9]1AY&SY|\xfd7zXZ\x00|\x28\xb5\x2f\xfd")
MAGIC_BYTES = 10
_TAR_MAGICS, _TAR_MAGIC_AT = (b"ustar\0", b"ustar  \0"), 257
# A decompressor that meets damage gives up what it made in that call, so the calls are small.
_STEP_BYTES = 8192


class DamagedError(UnreadableError):
    """What came before the damage is good."""


class _Counted(io.RawIOBase):
    """Puts back the bytes that told the compression, counts what is read, and has no name to guess from."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest
        self.read_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(min(len(buffer), _STEP_BYTES))
        buffer[: len(data)] = data
        self.read_bytes += len(data)
        return len(data)


def is_tar(head: bytes) -> bool:
    return head.startswith(_TAR_MAGICS, _TAR_MAGIC_AT)


def pieces(file: IO[bytes]) -> Iterator[bytes]:
    """Raises DamagedError after the last good piece."""
    head = file.read(MAGIC_BYTES)
    if COMPRESSED_MAGIC.match(head):
        packed = _Counted(head, file)
        # The last step that was read is not yet unpacked.
        yield from within_expansion(_decompressed(head, packed), lambda: packed.read_bytes - _STEP_BYTES)
        return
    piece = head + file.read(PIECE_BYTES)
    while piece:
        yield piece
        piece = file.read(PIECE_BYTES)


def within_expansion(
    unpacked: Iterator[bytes], packed_bytes: Callable[[], int], share: float = 1
) -> Iterator[bytes]:
    """Pieces wait while they may be part of a bomb: unpacking one takes a second, but reading it minutes."""
    size_bytes, waiting = 0, list[bytes]()
    try:
        for piece in unpacked:
            size_bytes += len(piece)
            check_expansion(size_bytes / share, packed_bytes())
            if size_bytes / share > packed_bytes() * MAX_EXPANSION:
                waiting.append(zlib.compress(piece, 1))
            else:
                yield from map(zlib.decompress, waiting)
                waiting.clear()
                yield piece
    except DamagedError:
        yield from map(zlib.decompress, waiting)
        raise
    yield from map(zlib.decompress, waiting)


def _decompressed(head: bytes, packed: _Counted) -> Iterator[bytes]:
    gathered = bytearray()
    try:
        with reporting_damage(), _decompressing(head, packed) as content:
            while step := content.read1(_STEP_BYTES):
                gathered += step
                if len(gathered) >= PIECE_BYTES:
                    yield bytes(gathered)
                    gathered.clear()
    except DamagedError:
        yield bytes(gathered)
        raise
    yield bytes(gathered)


def _decompressing(head: bytes, packed: _Counted) -> io.BufferedIOBase:
    # The gzip reader that xopen prefers drops the last records of a file that is cut short.
    if head.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=packed)
    return cast(io.BufferedIOBase, xopen(io.BufferedReader(packed), "rb", threads=0))


def check_expansion(size_bytes: float, packed_bytes: int) -> None:
    if size_bytes > max(EXPANSION_ALLOWED_BYTES, packed_bytes * MAX_EXPANSION):
        raise UnreadableError(
            f"it unpacks to more than {MAX_EXPANSION} times its size: if it is genuine, unpack it first"
        )


@contextmanager
def reporting_damage() -> Iterator[None]:
    try:
        yield
    except UnreadableError:
        raise
    except Exception as error:
        # The decompressors behind xopen, zipfile and tarfile have errors with no common base.
        raise DamagedError(DAMAGED) from error
