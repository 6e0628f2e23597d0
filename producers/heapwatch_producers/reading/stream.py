"""One source's bytes in, batches out: tells the format, and gives each event its identity."""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any

from heapwatch_producers.reading.lines import Lines
from heapwatch_producers.reading.reader import (
    MAGIC_BYTES,
    BinaryFormat,
    Origin,
    Output,
    Reader,
    TextFormat,
)
from heapwatch_producers.runtimes import known_formats
from heapwatch_schemas.envelope import Batch, Process, stable_id
from heapwatch_schemas.events import Event, GcCpu, ProcessInfo, Skipped

# Describes the process behind an origin, given an id that comes from the content, and its runtime.
Describe = Callable[[int, str, Origin], Process]

# Two runs can begin with the same ones of these, so they do not tell one segment from another.
_UNDISTINCTIVE = (ProcessInfo, GcCpu, Skipped)


class _Segment:
    """One file's worth of a source, known by its content up to its first distinctive event."""

    def __init__(self) -> None:
        self.lines = Lines()
        self.offset = 0
        self.batched_through = 0
        self.id: int | None = None
        self.unbatched: list[tuple[Origin, list[Event]]] = []
        self._digest = blake2b()

    def advance(self, piece: str | bytes, found: list[tuple[Origin, list[Event]]]) -> None:
        if self.id is None:
            positions = (
                e.position for _, events in found for e in events if not isinstance(e, _UNDISTINCTIVE)
            )
            distinct_at = next(positions, None)
            head = piece if distinct_at is None else piece[: distinct_at - self.offset]
            self._digest.update(head.encode() if isinstance(head, str) else head)
            if distinct_at is not None:
                self.settle()
        self.unbatched += found
        self.offset += len(piece)

    def settle(self) -> None:
        if self.id is None:
            self.id = stable_id(self._digest.hexdigest())


class Stream:
    """A file, or the files of a rotation in their order. Any cut into pieces gives the same events."""

    def __init__(self, describe: Describe) -> None:
        self.format: TextFormat | BinaryFormat | None = None
        self.output = Output()
        self._describe = describe
        self._reader: Reader[Any] | None = None
        self._head: bytes | None = b""
        self._segment = _Segment()
        self._content_ids: dict[Origin, int] = {}

    def feed(self, data: bytes) -> list[Batch]:
        self._take(data, final=False)
        return self._batches()

    def rotate(self) -> list[Batch]:
        """The file has ended, and the source goes on in another."""
        self._take(b"", final=True)
        self._segment.settle()
        batches = self._batches()
        self._segment = _Segment()
        return batches

    def finish(self) -> list[Batch]:
        self._take(b"", final=True)
        if self._reader:
            self._reader.finish(self._segment.offset + 1)
            self._segment.advance(b"", self.output.drain())
        return self.rotate()

    def _take(self, data: bytes, *, final: bool) -> None:
        if self._head is not None:
            self._head = data = self._head + data
            if len(data) < MAGIC_BYTES and not (final and data):
                return
            self._head = None
            binary = (known for known in known_formats() if isinstance(known, BinaryFormat))
            self._adopt(next((known for known in binary if known.magic.match(data[:MAGIC_BYTES])), None))
        if isinstance(self.format, BinaryFormat):
            self._read(data)
        else:
            text = self._segment.lines.feed(data, final=final)
            self._read(text if self.format else self._from_first_signature(text))

    def _from_first_signature(self, text: str) -> str:
        start, first = len(text), None
        for known in known_formats():
            if isinstance(known, TextFormat) and (match := known.signature.search(text, 0, start)):
                start, first = text.rfind("\n", 0, match.start()) + 1, known
        self._adopt(first)
        self._segment.advance(text[:start], [])
        return text[start:]

    def _adopt(self, known: TextFormat | BinaryFormat | None) -> None:
        if known:
            self.format, self._reader = known, known.reader(self.output)

    def _read(self, piece: str | bytes) -> None:
        if self._reader and piece:
            self._reader.feed(piece, self._segment.offset)
            self._segment.advance(piece, self.output.drain())

    def _batches(self) -> list[Batch]:
        segment = self._segment
        if segment.id is None or self.format is None:
            return []
        batches = []
        for origin, events in segment.unbatched:
            content_id = self._content_ids.setdefault(origin, stable_id(segment.id, origin.key))
            process = self._describe(content_id, self.format.runtime, origin)
            through = events[-1].position
            segment_id = stable_id(process.host, segment.id)
            batches.append(Batch(process, segment_id, segment.batched_through, through, events))
            segment.batched_through = through
        segment.unbatched = []
        return batches
