"""One file of a followed log. It is known by its content: names and inodes are reused."""

import os
from dataclasses import dataclass, field
from typing import Any
from zlib import compress, crc32, decompress

from heapwatch_producers.live.files.content import Content

# Reaches past a JVM's header and first collection, which is as far as two runs are ever alike.
HEAD_BYTES = 16 << 10
_TAIL_BYTES = 256
_SAVED = (
    "inode",
    "head_bytes",
    "head_crc",
    "delivered",
    "tail_crc",
    "is_done",
    "is_passed_over",
    "written_ns",
    "segments",
)

type Signature = tuple[int, int, int]


def signature(stat: os.stat_result) -> Signature:
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


@dataclass(eq=False)
class LogFile:
    inode: int = 0
    head_bytes: int = 0
    head_crc: int = 0
    # The bytes whose events were handed on, and a checksum of the last of them.
    delivered: int = 0
    tail_crc: int = 0
    # Whether what its end completes was handed on as well.
    is_done: bool = False
    # Too old to be read.
    is_passed_over: bool = False
    written_ns: int = 0
    # The id that each undated segment was given, by the id that its content alone gives.
    segments: dict[str, int] = field(default_factory=dict)

    # Where it was last seen, and how it looked there. None if it is nowhere.
    name: str | None = None
    seen: Signature | None = None
    content: Content | None = None
    # The bytes that the present reader was fed.
    cursor: int = 0
    # Whether bytes that were never read may have gone with it.
    may_hold_more: bool = False
    has_copy: bool = False
    # Packed, since it is seldom wanted and would be most of what a log costs in memory.
    _packed_head: bytes = b""
    _tail: bytes = b""
    _idle_at: Signature | None = None

    @classmethod
    def restored(cls, state: dict[str, Any]) -> LogFile:
        return cls(**state, may_hold_more=not state["is_done"])

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SAVED}

    @property
    def head(self) -> bytes:
        return self._packed_head and decompress(self._packed_head)

    def finish(self) -> None:
        self.is_done, self._packed_head = True, b""
        self.close()

    def attach(self, content: Content, name: str | None) -> None:
        self.close()
        self.content, self.name, self._idle_at = content, name, None
        if stat := content.stat():
            self.inode, self.seen = stat.st_ino, signature(stat)
            self.written_ns = stat.st_mtime_ns
        self._set_head(content.read(0, HEAD_BYTES))

    def close(self) -> None:
        if self.content:
            self.content.close()
        self.content = None

    def is_in(self, content: Content) -> bool:
        """Whether `content` has all that is known of this file."""
        return self.begins(content.read(0, self.head_bytes)) and self._has_tail(content)

    def shrink_to(self, content: Content, size_bytes: int) -> None:
        """All that is left is a copy from before its last lines."""
        if size_bytes < self.delivered:
            start = max(size_bytes - _TAIL_BYTES, 0)
            self.delivered, self.tail_crc = size_bytes, crc32(content.read(start, size_bytes - start))
            self.cursor = min(self.cursor, size_bytes)

    def check(self) -> bool:
        """Lets go of an open file that was truncated or written over. Says whether it still has one."""
        content = self.content
        if content and not content.is_packed:
            head = content.read(0, HEAD_BYTES)
            if self.begins(head[: self.head_bytes]) and self._has_tail(content):
                if len(head) > self.head_bytes:
                    self._set_head(head)
            else:
                self.close()
                self.name = self.seen = None
        return self.content is not None

    def is_idle(self) -> bool:
        """Whether it is as it was when a read last reached its end."""
        stat = self.content.stat() if self.content else None
        return stat is not None and signature(stat) == self._idle_at

    def read(self, size_bytes: int) -> bytes | None:
        """The bytes at the cursor. None says that the file has just turned out to be another."""
        if not self.content:
            return b""
        before = self.content.stat()
        if before and signature(before) == self._idle_at:
            return b""
        data = self.content.read(self.cursor, size_bytes)
        after = self.content.stat()
        # After the read, so that bytes from behind a truncation are never taken for this file's.
        if not self.check():
            return None
        self.cursor += len(data)
        self._tail = (self._tail + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        self.may_hold_more = len(data) == size_bytes and bool(self.content.read(self.cursor, 1))
        if before and after:
            self.written_ns = after.st_mtime_ns
            self._idle_at = signature(before) if len(data) < size_bytes else None
        return data

    def rewind(self) -> None:
        self.cursor, self._tail, self._idle_at = 0, b"", None

    def mark_delivered(self) -> None:
        self.delivered, self.tail_crc = self.cursor, crc32(self._tail)

    def begins(self, head: bytes) -> bool:
        return len(head) == self.head_bytes and crc32(head) == self.head_crc

    def _has_tail(self, content: Content) -> bool:
        start = max(self.delivered - _TAIL_BYTES, 0)
        return crc32(content.read(start, self.delivered - start)) == self.tail_crc

    def _set_head(self, head: bytes) -> None:
        self._packed_head, self.head_bytes, self.head_crc = compress(head, 1), len(head), crc32(head)
