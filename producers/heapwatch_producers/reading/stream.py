"""One source's bytes in, batches out: tells the format, and gives each event its identity."""

from collections.abc import Callable
from datetime import UTC, tzinfo
from weakref import WeakKeyDictionary

from heapwatch_producers.reading.lines import Lines
from heapwatch_producers.reading.prefixes import Prefixes
from heapwatch_producers.reading.reader import (
    MAGIC_BYTES,
    BinaryFormat,
    Origin,
    Output,
    TextFormat,
    UnreadableError,
)
from heapwatch_producers.reading.track import Found, SegmentId, Track, Writing
from heapwatch_producers.reading.unpacking import is_tar
from heapwatch_producers.runtimes import known_formats
from heapwatch_schemas.envelope import Batch, Process, stable_id

# Describes the process behind an origin, given an id that comes from the content, and its runtime.
type Describe = Callable[[int, str, Origin], Process]
# Gives a segment that has no wall time another id, if a different file is known to begin the same way.
type Distinguish = Callable[[int], int]

# A journal has lines of countless short-lived writers. The oldest that wrote no record are forgotten.
_MOST_WRITERS = 1000


class Stream:
    """A file, or the files of a rotation in their order. Any cut into pieces gives the same events."""

    def __init__(self, describe: Describe, distinguish: Distinguish = int, zone: tzinfo | None = UTC) -> None:
        self._writing = Writing(None, zone)
        self._describe, self._distinguish = describe, distinguish
        self._tracks: dict[str, Track] = {}
        self._content_ids: WeakKeyDictionary[Origin, int] = WeakKeyDictionary()
        self._process_ids: WeakKeyDictionary[Origin, int] = WeakKeyDictionary()
        self._begin_file()

    @property
    def format(self) -> TextFormat | BinaryFormat | None:
        return next((track.reading.format for track in self._known_tracks()), None)

    @property
    def output(self) -> Output:
        return next((track.reading.output for track in self._known_tracks()), None) or Output()

    @property
    def can_rotate(self) -> bool:
        """Whether the next file of a rotation goes on with this source, or needs a Stream of its own."""
        known = self.format
        return isinstance(known, TextFormat) and (known.is_rotated or self._prefixes.found)

    @property
    def has_one_writer(self) -> bool:
        return len(self._known_tracks()) <= 1

    def is_current(self, process_id: int) -> bool:
        """Whether a process is the one that its reader is at, and no later run has begun."""
        origins = (track.reading.output.origin for track in self._known_tracks())
        return any(self._process_ids.get(origin) == process_id for origin in origins)

    def feed(self, data: bytes, written_ns: int | None = None) -> list[Batch]:
        self._writing = Writing(written_ns, self._writing.zone)
        return [batch for track in self._take(data, final=False) for batch in self._new_batches(track)]

    def rotate(self) -> list[Batch]:
        """The file has ended, and the source goes on in another."""
        batches = self._end_file()
        self._begin_file()
        return batches

    def finish(self) -> list[Batch]:
        batches = self._end_file()
        for track in self._known_tracks():
            # In a segment of their own: if the file grows after all, its next positions are still free.
            batches += self._batches(track, track.finish(), track.offset, "end")
        return batches

    def _known_tracks(self) -> list[Track]:
        return [track for track in self._tracks.values() if track.reading.format]

    def _begin_file(self) -> None:
        self._lines, self._prefixes = Lines(), Prefixes()
        self._head: bytes | None = None if self.format else b""
        self._segment_ids: dict[SegmentId, int] = {}
        self._tracks = {writer: track for writer, track in self._tracks.items() if track.reading.format}
        self._binary = self._tracks.get("") if isinstance(self.format, BinaryFormat) else None
        for track in self._tracks.values():
            track.begin_segment()

    def _end_file(self) -> list[Batch]:
        self._take(b"", final=True)
        for track in self._known_tracks():
            track.settle()
        return [batch for track in self._known_tracks() for batch in self._new_batches(track)]

    def _take(self, data: bytes, *, final: bool) -> list[Track]:
        if self._head is not None:
            self._head = data = self._head + data
            if len(data) < MAGIC_BYTES and not (final and data):
                return []
            self._head = None
            if is_tar(data):
                # It is followed, or within an archive. As text it would silently leave out its binary files.
                raise UnreadableError("a tar archive: unpack it, and give its folder")
            for known in known_formats():
                if isinstance(known, BinaryFormat) and known.magic.match(data[:MAGIC_BYTES]):
                    self._binary = self._tracks[""] = Track("", known)
                    break
        if self._binary:
            if data:
                self._binary.feed(data, self._writing)
            return [self._binary]
        fed = []
        for passage in self._prefixes.remove(self._lines.feed(data, final=final), final=final):
            fed.append(self._track(passage.writer))
            fed[-1].feed(passage, self._writing)
        return fed

    def _track(self, writer: str) -> Track:
        if writer not in self._tracks:
            if len(self._tracks) >= _MOST_WRITERS:
                unknown = [name for name, track in self._tracks.items() if not track.reading.format]
                for name in unknown[: _MOST_WRITERS // 2]:
                    del self._tracks[name]
            self._tracks[writer] = Track(writer)
        return self._tracks[writer]

    def _new_batches(self, track: Track) -> list[Batch]:
        batches = self._batches(track, track.take(), track.batched_through)
        if batches:
            track.batched_through = batches[-1].through
        return batches

    def _batches(self, track: Track, found: Found, after: int, part: str = "") -> list[Batch]:
        if not found or track.id is None or track.reading.format is None:
            return []
        if (segment := self._segment_ids.get(track.id)) is None:
            segment = track.id.value if track.id.is_dated else self._distinguish(track.id.value)
            self._segment_ids[track.id] = segment
        batches = []
        for origin, events in found:
            if origin not in self._content_ids:
                self._content_ids[origin] = stable_id(segment, origin.key)
            process = self._describe(self._content_ids[origin], track.reading.format.runtime, origin)
            self._process_ids[origin], through = process.id, events[-1].position
            # A reader's last events all have one position, and can belong to several processes.
            segment_id = stable_id(process.host, segment, part, origin.key if part else "")
            batches.append(Batch(process, segment_id, after, through, events))
            after = after if part else through
        return batches
