"""One writer's text or bytes through its reader, with the identity that its content gives it."""

from collections.abc import Iterator
from datetime import tzinfo
from hashlib import blake2b
from typing import Any, NamedTuple

from heapwatch_producers.reading.prefixes import Passage
from heapwatch_producers.reading.reader import BinaryFormat, Origin, Output, Reader, TextFormat
from heapwatch_producers.runtimes import known_formats
from heapwatch_schemas.envelope import stable_id
from heapwatch_schemas.events import Event, GcCpu, ProcessInfo, Skipped

type Found = list[tuple[Origin, list[Event]]]

# Two runs can begin with the same ones of these, so they do not tell one segment from another.
UNDISTINCTIVE = (ProcessInfo, GcCpu, Skipped)
# A file that has given nothing else by then is known by its content up to there.
_MOST_UNDISTINCTIVE_EVENTS = 1000
# Most files show their format this early, which saves searching a whole piece for the other formats.
_LIKELY_CHARACTERS = 8192


class SegmentId(NamedTuple):
    value: int
    # Without a wall time in it, another run can begin with the very same content.
    is_dated: bool


class Writing(NamedTuple):
    """See `Output.written_ns` and `Output.zone`."""

    written_ns: int | None
    zone: tzinfo | None


class Reading:
    """A reader, from the first line that shows which one is needed."""

    def __init__(self, binary: BinaryFormat | None = None) -> None:
        self.output = Output()
        self.format: TextFormat | BinaryFormat | None = binary
        self.reader: Reader[Any] | None = binary.reader(self.output) if binary else None

    def feed(self, piece: Passage | bytes, offset: int, writing: Writing) -> Found:
        self.output.written_ns, self.output.zone = writing
        content = piece if isinstance(piece, bytes) else piece.text
        start = self._adopt(content) if self.reader is None and isinstance(content, str) else 0
        if self.reader is None:
            return []
        self.reader.feed(content[start:], offset + start)
        found = self.output.drain()
        if isinstance(piece, bytes) or not piece.times:
            return found
        return [(origin, [dated(event, piece, offset) for event in events]) for origin, events in found]

    def _adopt(self, text: str) -> int:
        for start in dict.fromkeys([text.find("\n", _LIKELY_CHARACTERS) + 1 or len(text), len(text)]):
            for known in known_formats():
                if isinstance(known, TextFormat) and (match := known.signature.search(text, 0, start)):
                    start, self.format = text.rfind("\n", 0, match.start()) + 1, known
            if self.format:
                self.reader = self.format.reader(self.output)
                break
        return start


def dated(event: Event, passage: Passage, offset: int) -> Event:
    """An event with no wall time of its own takes that of its line's prefix."""
    if event.clock == "wall" or (time_ns := passage.time_at(event.position - offset)) is None:
        return event
    return event._replace(time=time_ns, clock="wall")


class Track:
    """Each file of a track is a segment, known by its content up to its first distinctive event.

    That event is the one that a fresh reader finds, so the id does not depend on the files before it.
    """

    def __init__(self, writer: str, binary: BinaryFormat | None = None) -> None:
        self.reading = Reading(binary)
        self._writer = writer
        self.begin_segment()

    def begin_segment(self) -> None:
        self.offset = 0
        self.id: SegmentId | None = None
        self.batched_through = 0
        self._held: Found = []
        self._last_line = Passage("", "", [], [])
        self._digest = blake2b(self._writer.encode())
        self._undistinctive = 0
        self._probe = Reading() if isinstance(self.reading.format, TextFormat) else None
        self._probed: Found = []

    def feed(self, piece: Passage | bytes, writing: Writing) -> None:
        content = piece if isinstance(piece, bytes) else piece.text
        found = self.reading.feed(piece, self.offset, writing)
        self._held += found
        if self.id is None:
            if self._probe:
                found = self._probe.feed(piece, self.offset, writing)
                self._probed += found
            first = next(self._distinctive(found), None)
            head = content if first is None else content[: first.position - self.offset]
            self._digest.update(head.encode() if isinstance(head, str) else head)
            if first:
                prefix_ns = None if isinstance(piece, bytes) else piece.time_at(first.position - self.offset)
                self.settle(prefix_ns or 0, is_dated=first.clock == "wall")
        self.offset += len(content)
        if not isinstance(piece, bytes) and piece.times:
            self._last_line = Passage("", "", [0], piece.times[-1:])

    def finish(self) -> Found:
        """What the reader still holds when the source ends."""
        if self.reading.reader:
            self.reading.reader.finish(self.offset + 1)
        return [
            (origin, [dated(event, self._last_line, 0) for event in events])
            for origin, events in self.reading.output.drain()
        ]

    def settle(self, prefix_ns: int = 0, *, is_dated: bool = False) -> None:
        if self.id is not None:
            return
        self.id = SegmentId(stable_id(self._digest.hexdigest(), prefix_ns), is_dated)
        if self._probe and self._probed and self._probe.format is not self.reading.format:
            # Another version of the runtime has taken the file's name over.
            self.reading, self._held = self._probe, self._probed
        self._probe, self._probed = None, []

    def take(self) -> Found:
        """The events so far, once the segment has its id."""
        if self.id is None:
            return []
        held, self._held = self._held, []
        return held

    def _distinctive(self, found: Found) -> Iterator[Event]:
        for _, events in found:
            for event in events:
                self._undistinctive += 1
                if not isinstance(event, UNDISTINCTIVE) or self._undistinctive > _MOST_UNDISTINCTIVE_EVENTS:
                    yield event
