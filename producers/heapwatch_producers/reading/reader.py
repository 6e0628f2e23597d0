"""What a runtime's folder implements in order to have a format read."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from pathlib import Path
from typing import NamedTuple, Protocol

from heapwatch_core.errors import HeapwatchError
from heapwatch_schemas.events import Clock, Event, Skipped

# The position, time and clock with which every event begins.
type Stamp = tuple[int, int | None, Clock]


class UnreadableError(HeapwatchError):
    """The input is of no known format, or of one that is refused. The message need not name the file."""


@dataclass(eq=False)
class Origin:
    """A process as a reader knows it. `key` tells it from the others that first appear in one segment."""

    key: str = ""
    service: str | None = None
    labels: dict[str, str] = field(default_factory=dict)


class Output:
    """Where a reader puts what it finds."""

    def __init__(self) -> None:
        self.origin = Origin()
        self.events: list[Event] = []
        self.emit: Callable[[Event], None] = self.events.append
        # What would make this source more useful, such as a flag to set. Shown in its status.
        self.advice: str | None = None
        # Whether the runtime holds its output back, so that silence is normal.
        self.is_buffered = False
        # For times that name no year or zone: when the piece was last written, and where (None: here).
        self.written_ns: int | None = None
        self.zone: tzinfo | None = UTC
        self._earlier: list[tuple[Origin, list[Event]]] = []

    def switch(self, origin: Origin) -> None:
        """Later events belong to `origin`. Events at one position must share their origin."""
        if origin is not self.origin:
            self._set_aside()
            self.origin = origin

    def skip(self, position: int, reason: str, records: int = 1) -> None:
        """Counts damaged or repaired input. `reason` is a fixed phrase, never the input's own text."""
        self.emit(Skipped(position, None, "none", reason, records))

    def drain(self) -> list[tuple[Origin, list[Event]]]:
        self._set_aside()
        drained, self._earlier = self._earlier, []
        return drained

    def _set_aside(self) -> None:
        if self.events:
            self._earlier.append((self.origin, self.events.copy()))
            self.events.clear()


class Reader[Piece](Protocol):
    """Turns pieces of one source into events. It never blocks, and reads no clock.

    An event's position is the offset just past the record that completed it, so it lies within the piece
    being fed, and does not depend on how the source was cut into pieces. Damage is counted with
    `Output.skip`; only a source that is refused as a whole raises, with `UnreadableError`.
    """

    def feed(self, piece: Piece, offset: int) -> None:
        """`offset` is where the piece begins in its segment. It goes back to 0 when a file is rotated."""

    def finish(self, position: int) -> None:
        """The source has ended. Whatever is complete and still held is emitted at `position`."""


class TextFormat(NamedTuple):
    """Its reader is fed whole lines that end in "\\n", from the first in which `signature` is found."""

    name: str
    runtime: str
    signature: re.Pattern[str]
    reader: Callable[[Output], Reader[str]]
    # Whether a run can go on in the next file. Otherwise each file begins with its run.
    is_rotated: bool = False
    # Whether a file is a dump of a log's latest lines, so that two can overlap. Its reader drops repeats.
    is_ring_buffer: bool = False


class BinaryFormat(NamedTuple):
    """Its reader is fed every byte of a source whose first `MAGIC_BYTES` bytes `magic` matches."""

    name: str
    runtime: str
    magic: re.Pattern[bytes]
    reader: Callable[[Output], Reader[bytes]]


class Listing(NamedTuple):
    """A folder on disk or in an archive. `head` gives a file's first bytes, or none if it is unreadable."""

    name: str
    entries: Collection[str]
    head: Callable[[str], bytes]


class FolderFormat(NamedTuple):
    """A folder that is one source, and the way to turn it into the bytes of another format."""

    name: str
    recognises: Callable[[Listing], bool]
    convert: Callable[[Path], Iterator[bytes]]


MAGIC_BYTES = 16
Format = TextFormat | BinaryFormat | FolderFormat
