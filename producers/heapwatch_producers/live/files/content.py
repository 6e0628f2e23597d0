"""An open file's bytes by offset, whether it is plain or compressed."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO

from heapwatch_producers.reading.unpacking import COMPRESSED_MAGIC, MAGIC_BYTES, DamagedError, pieces

_HOLE_STEP_BYTES = 64 << 10


class Content:
    """Offsets count from the first byte that is not zero.

    Truncating a file under a writer that does not append leaves a hole as long as the old content.
    """

    def __init__(self, file: IO[bytes] | None, unpack: Callable[[], Iterator[bytes]] | None = None) -> None:
        self.file, self._unpack = file, unpack
        self.is_damaged = False
        self.can_reread = True
        self._pieces: Iterator[bytes] | None = None
        self._held, self._held_offset = b"", 0
        self._start = 0

    @classmethod
    def of(cls, file: IO[bytes]) -> Content:
        def unpack() -> Iterator[bytes]:
            file.seek(0)
            return pieces(file)

        is_packed = COMPRESSED_MAGIC.match(os.pread(file.fileno(), MAGIC_BYTES, 0))
        content = cls(file, unpack if is_packed else None)
        content._skip_hole()
        return content

    @property
    def is_packed(self) -> bool:
        return self._unpack is not None

    def read(self, offset: int, size_bytes: int) -> bytes:
        """Fewer bytes than asked for mean the end."""
        if self._unpack:
            return self._unpacked(self._unpack, self._start + offset, size_bytes)
        return os.pread(self.file.fileno(), size_bytes, self._start + offset) if self.file else b""

    def stat(self) -> os.stat_result | None:
        return os.fstat(self.file.fileno()) if self.file else None

    def is_deleted(self) -> bool:
        stat = self.stat()
        return stat is not None and not stat.st_nlink

    def unread_bytes(self, offset: int) -> int:
        stat = self.stat()
        if self.is_packed:
            return max(stat.st_size - self.file.tell(), 0) if stat and self.file else 0
        return max(stat.st_size - self._start - offset, 0) if stat else 0

    def close(self) -> None:
        self._pieces, self._held = None, b""
        if self.file:
            self.file.close()

    def _skip_hole(self) -> None:
        if self.file and not self.is_packed:
            with suppress(OSError):
                self._start = os.lseek(self.file.fileno(), 0, os.SEEK_DATA)
        while step := self.read(0, _HOLE_STEP_BYTES):
            rest = step.lstrip(b"\0")
            self._start += len(step) - len(rest)
            if rest:
                return

    def _unpacked(self, unpack: Callable[[], Iterator[bytes]], offset: int, size_bytes: int) -> bytes:
        if self._pieces is None or offset < self._held_offset:
            self._pieces, self._held, self._held_offset = unpack(), b"", 0
        try:
            while self._held_offset + len(self._held) < offset + size_bytes:
                passed_bytes = min(offset - self._held_offset, len(self._held))
                self._held_offset += passed_bytes
                self._held = self._held[passed_bytes:]
                self._held += next(self._pieces)
        except StopIteration:
            pass
        except DamagedError:
            self.is_damaged = True
        return self._held[offset - self._held_offset :][:size_bytes]
