"""Reads a JFR recording: a run of chunks, each with its own metadata."""

import re
from collections.abc import Iterator
from pathlib import Path

from heapwatch_producers.jvm.jfr.chunk import Chunk
from heapwatch_producers.jvm.jfr.encoding import HEADER_BYTES, MAGIC, Header
from heapwatch_producers.jvm.jfr.recording import DAMAGED, Recording
from heapwatch_producers.reading.reader import (
    BinaryFormat,
    FolderFormat,
    Listing,
    Origin,
    Output,
    UnreadableError,
)
from heapwatch_producers.reading.unpacking import PIECE_BYTES

# A repository is named after its JVM's start and pid, and a chunk after its own start.
REPOSITORY_NAME = re.compile(r"\d{4}(?:_\d\d){5}_\d+(?:_\d+)?")
CHUNK_NAME = re.compile(r"(\d{4}(?:_\d\d){5})(?:_(\d+))?\.jfr")


class RecordingReader:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._recording: Recording | None = None
        self._chunk: Chunk | None = None
        self._chunk_offset = 0
        self._between_chunks = b""
        self._has_stray_bytes = self._had_collections = False

    def feed(self, piece: bytes, offset: int) -> None:
        end = offset + len(piece)
        if offset == 0:
            self._abandon_chunk(1)
        while piece:
            if self._chunk and self._recording:
                piece = self._feed_chunk(self._chunk, self._recording, piece)
            else:
                piece = self._seek_header(self._between_chunks + piece, end)

    def finish(self, position: int) -> None:
        self._abandon_chunk(position)
        if self._recording:
            self._recording.finish(position)
            if not (self._had_collections or self._recording.has_collections or self._output.advice):
                self._output.advice = (
                    "no collections: none ran, or the recording's settings leave GC events out"
                )

    def _abandon_chunk(self, position: int) -> None:
        if self._chunk and self._recording:
            self._recording.take(self._chunk.cut_short(), position)
            if not self._chunk.has_metadata:
                self._output.advice = (
                    "the last chunk ends before its metadata, without which it cannot be read"
                )
        elif self._between_chunks.strip() or self._has_stray_bytes:
            self._output.skip(position, DAMAGED)
        self._chunk, self._between_chunks, self._has_stray_bytes = None, b"", False

    def _feed_chunk(self, chunk: Chunk, recording: Recording, piece: bytes) -> bytes:
        for flush in chunk.feed(piece):
            recording.take(flush, self._chunk_offset + flush.end)
        if chunk.rest is None:
            return b""
        if chunk.header.is_finished:
            recording.end_chunk(self._chunk_offset + chunk.header.size_bytes)
        self._chunk = None
        return bytes(chunk.rest)

    def _seek_header(self, data: bytes, end: int) -> bytes:
        """`data` ends at the offset `end`. Gives what follows the next header."""
        start = 0
        while (start := data.find(MAGIC, start)) >= 0 and len(data) - start >= HEADER_BYTES:
            header = Header.read(data[start : start + HEADER_BYTES])
            if header.is_valid:
                self._has_stray_bytes |= bool(data[:start].strip())
                self._between_chunks = b""
                self._begin_chunk(header, end - len(data) + start)
                return data[start + HEADER_BYTES :]
            if end - len(data) + start == 0:
                _refuse_version(header)
            start += 1
        kept = max(len(data) - HEADER_BYTES, 0)
        self._has_stray_bytes |= bool(data[:kept].strip())
        self._between_chunks = data[kept:]
        return b""

    def _begin_chunk(self, header: Header, offset: int) -> None:
        if self._has_stray_bytes:
            self._output.skip(offset + HEADER_BYTES, DAMAGED)
        if self._recording and self._recording.is_continued_by(header):
            self._recording.begin_chunk(header)
        else:
            if self._recording:
                self._recording.finish(offset + HEADER_BYTES)
                self._had_collections |= self._recording.has_collections
                self._output.switch(Origin(str(offset)))
            self._recording = Recording(self._output, header)
        self._chunk, self._chunk_offset, self._has_stray_bytes = Chunk(header), offset, False


def _refuse_version(header: Header) -> None:
    version = f"JFR format {header.major}.{header.minor}"
    if header.major == 0:
        raise UnreadableError(f"{version}, of Oracle JDK 7 and 8, is not read: use the JVM's GC log")
    if header.major > 2:
        raise UnreadableError(f"{version} is not read, only 1 and 2")


def _is_repository(folder: Listing) -> bool:
    names = folder.entries
    return bool(REPOSITORY_NAME.fullmatch(folder.name) and names and all(map(CHUNK_NAME.fullmatch, names)))


def _start_ns(path: Path) -> int:
    """Names are in local time, which can go back."""
    with path.open("rb") as file:
        return Header.read(file.read(HEADER_BYTES).ljust(HEADER_BYTES, b"\0")).start_ns


def _repository_bytes(folder: Path) -> Iterator[bytes]:
    for path in sorted(folder.iterdir(), key=_start_ns):
        with path.open("rb") as file:
            while piece := file.read(PIECE_BYTES):
                yield piece


FORMAT = BinaryFormat("JFR recording", "jvm", re.compile(re.escape(MAGIC)), RecordingReader)
# What a JVM that was killed leaves behind.
REPOSITORY_FORMAT = FolderFormat("JFR repository", _is_repository, _repository_bytes)
