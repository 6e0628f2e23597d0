"""The content of a file that may be compressed, told by its first bytes and never by its name."""

import gzip
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from heapwatch_producers.reading.reader import UnreadableError

PIECE_BYTES = 1 << 20
# GC logs shrink about 10 to 50 times. Past both of these limits the input is a decompression bomb.
MAX_EXPANSION = 500
EXPANSION_ALLOWED_BYTES = 256 << 20

DAMAGED = "compressed data damaged or cut short"
ZIP_MAGIC = b"PK\x03\x04"
COMPRESSED_MAGIC = re.compile(rb"\x1f\x8b\x08|BZh[1-9]1AY&SY|\xfd7zXZ\x00|\x28\xb5\x2f\xfd")
MAGIC_BYTES = 10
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
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        self.read_bytes += len(data)
        return len(data)


def zip_members(file: IO[bytes]) -> list[str]:
    """The names of a zip archive's files, without those that macOS adds."""
    with _reporting_damage(), zipfile.ZipFile(file) as archive:
        names = {entry.filename for entry in archive.infolist() if not entry.is_dir()}
    return sorted(name for name in names if not name.startswith("__MACOSX/"))


def member_pieces(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    entry = archive.getinfo(name)
    if entry.flag_bits & 1:
        raise UnreadableError("it is encrypted: unpack it first")
    with _reporting_damage(), archive.open(entry) as member:
        size_bytes = 0
        for piece in pieces(member):
            size_bytes += len(piece)
            _check_expansion(size_bytes, entry.compress_size)
            yield piece


def pieces(file: IO[bytes]) -> Iterator[bytes]:
    """Raises DamagedError after the last good piece."""
    head = file.read(MAGIC_BYTES)
    if not COMPRESSED_MAGIC.match(head):
        piece = head + file.read(PIECE_BYTES)
        while piece:
            yield piece
            piece = file.read(PIECE_BYTES)
        return
    counted, gathered, size_bytes = _Counted(head, file), bytearray(), 0
    try:
        with _reporting_damage(), _decompressing(head, io.BufferedReader(counted)) as content:
            while step := content.read1(_STEP_BYTES):
                gathered += step
                size_bytes += len(step)
                if len(gathered) >= PIECE_BYTES:
                    _check_expansion(size_bytes, counted.read_bytes)
                    yield bytes(gathered)
                    gathered.clear()
    except DamagedError:
        yield bytes(gathered)
        raise
    yield bytes(gathered)


def _decompressing(head: bytes, packed: IO[bytes]) -> io.BufferedIOBase:
    # The gzip reader that xopen prefers drops the last records of a file that is cut short.
    if head.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=packed)
    # Imported here: its decompressors are a large part of a small agent.
    from xopen import xopen

    return cast(io.BufferedIOBase, xopen(packed, "rb", threads=0))


def _check_expansion(size_bytes: int, packed_bytes: int) -> None:
    if size_bytes > max(EXPANSION_ALLOWED_BYTES, packed_bytes * MAX_EXPANSION):
        raise UnreadableError(
            f"it unpacks to more than {MAX_EXPANSION} times its size: if it is genuine, unpack it first"
        )


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except UnreadableError:
        raise
    except Exception as error:
        # Each of the decompressors behind xopen and zipfile has errors of its own, with no common base.
        raise DamagedError(DAMAGED) from error
