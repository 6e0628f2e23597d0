"""Reads the repository of a running JVM, whose newest chunk grows with each flush."""

import os
from collections.abc import Iterator
from io import FileIO
from pathlib import Path

from heapwatch_producers.jvm.discovery.files import open_regular
from heapwatch_producers.jvm.jfr.chunk import Chunk
from heapwatch_producers.jvm.jfr.encoding import HEADER_BYTES, Header
from heapwatch_producers.jvm.jfr.reader import CHUNK_NAME
from heapwatch_producers.jvm.jfr.recording import DAMAGED, Recording
from heapwatch_producers.reading.reader import Output, UnreadableError
from heapwatch_producers.reading.unpacking import PIECE_BYTES
from heapwatch_schemas.envelope import Batch, Process, stable_id

# So that catching up with a day's chunks does not hold up the host's other sources.
_BYTES_PER_POLL = 16 << 20


class _ChunkFile:
    """Held open, because the JVM deletes a chunk as soon as no recording needs it."""

    def __init__(self, file: FileIO, header: Header) -> None:
        self.file, self.header = file, header
        self.offset = HEADER_BYTES
        self.batched_through = 0

    def refresh(self) -> None:
        self.header = _settled_header(self.file) or self.header


def _settled_header(file: FileIO) -> Header | None:
    """None while the JVM rewrites it."""
    first, second = (os.pread(file.fileno(), HEADER_BYTES, 0) for _ in range(2))
    if first != second or len(first) < HEADER_BYTES:
        return None
    header = Header.read(first)
    return header if header.is_valid and not header.is_being_rewritten else None


class Repository:
    """An event's identity is its chunk's start and the flush it came with, however late that is read."""

    def __init__(self, folder: Path, process: Process) -> None:
        self.folder = folder
        self._process = process
        self._output = Output()
        self._known_names: set[str] = set()
        self._waiting: list[_ChunkFile] = []
        self._last: _ChunkFile | None = None
        self._chunk: Chunk | None = None
        self._recording: Recording | None = None

    @property
    def lag_bytes(self) -> int:
        return sum(max(chunk.header.size_bytes - chunk.offset, 0) for chunk in self._waiting)

    @property
    def is_recording(self) -> bool:
        return bool(self._waiting)

    def poll(self) -> Iterator[Batch]:
        budget_bytes = _BYTES_PER_POLL
        if not self._waiting:
            self._open_new_chunks()
        while self._waiting and budget_bytes > 0:
            current = self._waiting[0]
            current.refresh()
            budget_bytes -= self._read(current, budget_bytes)
            is_done = current.header.is_finished and current.offset >= current.header.size_bytes
            if is_done:
                self._end_chunk(current)
            yield from self._batches(current)
            if not is_done:
                return
            self._open_new_chunks()

    def close(self) -> Iterator[Batch]:
        """The JVM has ended. Gives what was still held back."""
        if self._recording and self._last:
            self._recording.finish(max(self._last.offset, self._last.batched_through) + 1)
            yield from self._batches(self._last)
        for chunk in self._waiting:
            chunk.file.close()
        self._waiting, self._recording = [], None

    def _open_new_chunks(self) -> None:
        try:
            names = {name for name in os.listdir(self.folder) if CHUNK_NAME.fullmatch(name)}  # noqa: PTH208
        except OSError:
            return
        self._known_names &= names
        for name in names - self._known_names:
            try:
                file = open_regular(self.folder / name)
            except OSError:
                continue
            header = _settled_header(file)
            # Before JDK 14 a chunk is readable only when it is finished, which may be hours later.
            if header and header.is_flushed:
                self._waiting.append(_ChunkFile(file, header))
            else:
                file.close()
            if header:
                self._known_names.add(name)
        self._waiting.sort(key=lambda chunk: chunk.header.start_ns)

    def _read(self, current: _ChunkFile, budget_bytes: int) -> int:
        if self._last is not current:
            self._begin_chunk(current)
        assert self._chunk and self._recording
        start = current.offset
        while (wanted := min(current.header.size_bytes, start + budget_bytes) - current.offset) > 0:
            piece = os.pread(current.file.fileno(), min(wanted, PIECE_BYTES), current.offset)
            try:
                for flush in self._chunk.feed(piece):
                    self._recording.take(flush, flush.end)
            except UnreadableError:
                piece = b""
            if not piece:
                # The file is shorter than its header says, so the rest of the chunk is given up.
                self._chunk = Chunk(current.header)
                current.offset = current.header.size_bytes
                self._output.skip(current.offset, DAMAGED)
            current.offset += len(piece)
        return current.offset - start

    def _begin_chunk(self, current: _ChunkFile) -> None:
        if self._recording:
            self._recording.begin_chunk(current.header)
        else:
            self._recording = Recording(self._output, current.header)
        # Read as if still open, so that a second reading finds the flushes that the first did.
        self._chunk, self._last = Chunk(current.header._replace(state=1, size_bytes=2**63)), current

    def _end_chunk(self, current: _ChunkFile) -> None:
        assert self._chunk and self._recording
        self._recording.header = current.header
        if self._chunk.flushed_through < current.offset:
            self._recording.take(self._chunk.cut_short(), current.offset + 1)
        self._recording.end_chunk(current.offset + 1)
        self._waiting.pop(0).file.close()
        self._chunk = None

    def _batches(self, chunk: _ChunkFile) -> Iterator[Batch]:
        segment = stable_id(self._process.id, "jfr", chunk.header.start_ns, chunk.header.start_ticks)
        for _, events in self._output.drain():
            after, chunk.batched_through = chunk.batched_through, events[-1].position
            yield Batch(self._process, segment, after, chunk.batched_through, events)
