"""Follows standard input. A pipe is copied to a nameless file, so its writer does not wait for Kafka."""

import mmap
import os
import stat
import tempfile
import threading
import time
from contextlib import suppress
from typing import IO

from heapwatch_core.errors import HeapwatchError
from heapwatch_producers.live.files.content import Content
from heapwatch_producers.live.files.followed_log import FollowedLog
from heapwatch_producers.live.files.rotation import SingleFile
from heapwatch_producers.live.files.subject import Subject
from heapwatch_producers.live.host import Host
from heapwatch_producers.reading.unpacking import COMPRESSED_MAGIC, MAGIC_BYTES, PIECE_BYTES

_NAME = "stdin"
# What was read is given back to the file system in steps of this size. The first holds the file's head.
_STEP_BYTES = 16 << 20
_WAIT_SECONDS = 0.2


class StandardInput:
    def __init__(self, host: Host, descriptor: int = 0) -> None:
        self._host = host
        self._log: FollowedLog | None = None
        self._content: Content | None = None
        self._received_bytes, self._freed_bytes = 0, _STEP_BYTES
        self._previous_bytes: int | None = None
        self._has_ended = self._is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
        if self._is_file:
            self._file: IO[bytes] = os.fdopen(os.dup(descriptor), "rb", buffering=0)
        else:
            self._file = tempfile.TemporaryFile(dir=host.state_folder, buffering=0)  # noqa: SIM115
            threading.Thread(target=self._copy, args=[descriptor], name=_NAME, daemon=True).start()

    def is_finished(self) -> bool:
        """Raises if it has ended without being of any known format."""
        if self._log is None or not self._log.is_finished:
            return False
        if problem := self._log.problem():
            raise HeapwatchError(f"standard input: {problem}")
        return True

    def prepare(self) -> None:
        """To be called before each collection."""
        if self._log is None and self._is_ready():
            self._content = Content.of(self._file)
            subject = Subject(self._host.shared, _NAME, {}, is_complete=lambda: self._has_ended)
            log = self._log = FollowedLog(SingleFile(self._content, 0), subject, None)
            self._host.files.add({_NAME: lambda state: log})
        if self._content and not (self._is_file or self._content.is_packed or self._file.closed):
            self._free(self._content)

    def _is_ready(self) -> bool:
        """A log that is poured in is awaited, since its last record tells when the others were."""
        if self._has_ended:
            return True
        previous_bytes, self._previous_bytes = self._previous_bytes, self._received_bytes
        if self._received_bytes < MAGIC_BYTES or self._is_packed():
            return False
        return bool(previous_bytes) and self._received_bytes - (previous_bytes or 0) < PIECE_BYTES

    def _is_packed(self) -> bool:
        return bool(COMPRESSED_MAGIC.match(os.pread(self._file.fileno(), MAGIC_BYTES, 0)))

    def _delivered_bytes(self) -> int:
        return self._log.progress().delivered_bytes if self._log else 0

    def _copy(self, descriptor: int) -> None:
        most_bytes = max(self._host.settings.spool_max_bytes, _STEP_BYTES)
        try:
            while data := os.read(descriptor, PIECE_BYTES):
                while data:
                    try:
                        written_bytes = os.pwrite(self._file.fileno(), data, self._received_bytes)
                        data, self._received_bytes = (
                            data[written_bytes:],
                            self._received_bytes + written_bytes,
                        )
                    except OSError:
                        time.sleep(_WAIT_SECONDS)  # The disk is full.
                while self._received_bytes - self._delivered_bytes() > most_bytes and not self._is_packed():
                    time.sleep(_WAIT_SECONDS)
        except OSError, ValueError:
            pass  # The pipe broke, or its reader refused it and closed the copy.
        finally:
            self._has_ended = True

    def _free(self, content: Content) -> None:
        while self._delivered_bytes() > self._freed_bytes + 2 * _STEP_BYTES:
            content.can_reread = False
            with (
                suppress(OSError, AttributeError),
                mmap.mmap(self._file.fileno(), _STEP_BYTES, offset=self._freed_bytes) as stretch,
            ):
                stretch.madvise(mmap.MADV_REMOVE)
            self._freed_bytes += _STEP_BYTES
