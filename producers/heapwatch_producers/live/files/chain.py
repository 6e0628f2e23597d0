"""Reads the files of a rotation in their order, a piece at a time.

A reader's state is not stored. To resume, the files are read again and what was delivered is passed over.
The same serves to look ahead: a backlog with no wall time is read once to find its last record, and then
again to be stamped.
"""

from collections import Counter, deque
from collections.abc import Callable
from typing import Any, NamedTuple

from heapwatch_core.clock import MINUTE_NS, SECOND_NS
from heapwatch_producers.live.files.log_file import LogFile
from heapwatch_producers.live.files.runs import FindWriters, Run, Runs
from heapwatch_producers.reading.reader import BinaryFormat
from heapwatch_producers.reading.stream import Stream
from heapwatch_producers.reading.unpacking import DAMAGED
from heapwatch_schemas.envelope import Batch
from heapwatch_schemas.events import ProcessInfo, Skipped

PIECE_BYTES = 256 << 10
ROTATED_AWAY = "file rotated away before it was read to its end"
# Earlier files that fit in this are read again on resuming, for the header and the collection in progress.
_CONTEXT_BYTES = 8 << 20
_FRESH_NS = 10 * SECOND_NS
_STALLED_UPLOAD_NS = 10 * MINUTE_NS

type Stamped = list[tuple[Run, Batch]]


class Surroundings(NamedTuple):
    """What a chain needs from the log that it is part of."""

    new_stream: Callable[[Callable[[], LogFile]], Stream]
    find_writers: FindWriters
    reopen: Callable[[LogFile], None]
    # Looks anew, if told to, for a file that is not where it was. Says whether the search is complete.
    search: Callable[[int, bool], bool]
    # Whether nothing more is to be expected after a file's present end.
    is_over: Callable[[Chain, int], bool]
    # Whether that is known, and not guessed from silence.
    is_end_certain: Callable[[Chain], bool]
    count_loss: Callable[[str], None]


class Chain:
    def __init__(self, around: Surroundings, state: dict[str, Any]) -> None:
        self.files = [LogFile.restored(file) for file in state.get("files", ())]
        self.runs = Runs(state.get("runs", ()), around.find_writers)
        # How often it was taken to be over, and then went on.
        self.revivals: int = state.get("revivals", 0)
        self.is_behind = False
        self.stream: Stream | None = None
        # The stream that was last read, for the log to take its status from even if it has finished.
        self.told: Stream | None = None
        self._around = around
        self._queue: deque[LogFile] = deque()
        self._is_surveying = self._is_reading = False
        self._caught_up_ns = 0
        # A length at which the file ends in half a record, and until when it is given to go on.
        self._put_off = 0, 0
        # What the reader gave up when the log seemed over. If the log goes on, it gives that again.
        self._flushed = Counter({(kind, time): count for kind, time, count in state.get("flushed", ())})

    def state(self) -> dict[str, Any]:
        return {
            "files": [file.state() for file in self.files],
            "runs": self.runs.state(),
            "revivals": self.revivals,
            "flushed": [[*key, count] for key, count in self._flushed.items()],
        }

    @property
    def is_finished(self) -> bool:
        return all(file.is_done for file in reversed(self.files))

    def append(self, file: LogFile) -> None:
        self.files.append(file)
        if self.stream and not file.is_done:
            self._queue.append(file)

    def abandon(self, *, skip_file: bool) -> bool:
        """After an error the reader is thrown away. Says whether a file was given up, as asked."""
        is_skipped = skip_file and self._is_reading and not self._queue[0].is_done
        if self._is_reading and skip_file:
            self._queue[0].is_done = self._queue[0].is_passed_over = True
            self._queue[0].close()
            self.runs.version += 1
        self.stream, self._is_surveying, self._is_reading, self.is_behind = None, False, False, False
        self.runs.forget_sightings()
        return is_skipped

    def read(self, now_ns: int) -> Stamped:
        """About one piece. `is_behind` then says whether there is more."""
        self.is_behind = False
        if self.is_finished:
            return []
        stream = self.stream or self._rewind()
        self._is_reading = True
        stamped = self._read(stream, now_ns)
        self._is_reading = False
        self.told = stream
        return stamped

    def _read(self, stream: Stream, now_ns: int) -> Stamped:
        file = self._queue[0]
        self._around.reopen(file)
        is_replay = file.cursor < file.delivered
        data = file.read(min(file.delivered - file.cursor, PIECE_BYTES) if is_replay else PIECE_BYTES)
        if not file.content:
            is_complete = self._around.search(now_ns, data is None or file.name is not None)
            if file.content or not is_complete:
                self.is_behind = file.content is not None
                return []
        found = stream.feed(data, file.written_ns) if data else []
        if is_replay and data:
            for batch in found:
                self.runs.recognise(batch)
            self.is_behind = True
            return []
        if data and not self._is_surveying:
            found = self._unflushed(found, is_settled=bool(found))
        has_more = bool(data) and file.may_hold_more
        if has_more or len(self._queue) > 1:
            self.is_behind = True
            return self._midway(
                found if has_more else found + self._next_file(stream), file, now_ns, has_more
            )
        return self._at_end(stream, found, now_ns)

    def _rewind(self) -> Stream:
        first = next(index for index, file in enumerate(self.files) if not file.is_done)
        # A file that has hardly begun may hold nothing yet by which its run is known.
        allowed_bytes = _CONTEXT_BYTES
        if first and self.files[first].delivered < PIECE_BYTES:
            allowed_bytes = max(allowed_bytes, self.files[first - 1].delivered)
        while first and (earlier := self.files[first - 1]).name is not None and not earlier.is_passed_over:
            allowed_bytes -= earlier.delivered
            if allowed_bytes < 0:
                break
            first -= 1
        self._queue = deque(file for file in self.files[first:] if not file.is_passed_over)
        for file in self._queue:
            file.rewind()
        self.runs.forget_reader()
        self.stream = self._around.new_stream(lambda: self._queue[0])
        return self.stream

    def _next_file(self, stream: Stream) -> list[Batch]:
        file = self._queue[0]
        if stream.can_rotate:
            found = stream.rotate()
        else:
            found = stream.finish()
            self.stream = self._around.new_stream(lambda: self._queue[0])
        self._queue.popleft()
        if file.cursor < file.delivered:
            return []
        for batch in found if file.is_done else ():
            self.runs.recognise(batch)
        found = found if self._is_surveying else self._unflushed(found, is_settled=False)
        return [] if file.is_done else found

    def _midway(self, found: list[Batch], file: LogFile, now_ns: int, has_more: bool) -> Stamped:
        if not self._is_surveying and (not file.content or file.content.can_reread):
            self._is_surveying = self.runs.need_the_end(found)
        self.runs.look_at(found, file.written_ns)
        if self._is_surveying:
            return []
        self.runs.place(now_ns, bool, at_end=False, is_fresh=False, in_turn=False)
        if not has_more:
            self._close(file)
        return self._deliver(found, file, now_ns)

    def _at_end(self, stream: Stream, found: list[Batch], now_ns: int) -> Stamped:
        file = self._queue[0]
        is_fresh = now_ns - self._caught_up_ns < _FRESH_NS and not (found and stream.output.is_buffered)
        self._caught_up_ns = now_ns
        is_put_off = file.cursor == self._put_off[0] and now_ns < self._put_off[1]
        is_over = not (self._is_surveying or is_put_off) and self._around.is_over(self, now_ns)
        if self._is_surveying:
            found += stream.finish()
        elif is_over and file.cursor >= file.delivered:
            flushed, self.stream = self._flush(stream, file, now_ns), None
            found, is_over = found + (flushed or []), flushed is not None
        if found or self._is_surveying:
            self.runs.look_at(found, file.written_ns)
            self.runs.place(
                now_ns, stream.is_current, at_end=True, is_fresh=is_fresh, in_turn=stream.has_one_writer
            )
        if self._is_surveying:
            self.stream, self._is_surveying, self.is_behind = None, False, True
            return []
        stamped = self._deliver(found, file, now_ns)
        self.runs.forget_old()
        if is_over:
            self._close(file)
            self.stream = None
        return stamped

    def _deliver(self, found: list[Batch], file: LogFile, now_ns: int) -> Stamped:
        if file.cursor > file.delivered:
            file.mark_delivered()
        return [self.runs.stamp(batch, file.written_ns, now_ns) for batch in found]

    def _close(self, file: LogFile) -> None:
        if file.content and file.content.is_damaged and not file.is_done:
            self._around.count_loss(DAMAGED)
        elif not file.content and file.may_hold_more and not file.is_done:
            self._around.count_loss(ROTATED_AWAY)
        file.finish()
        self.runs.version += 1

    def _flush(self, stream: Stream, file: LogFile, now_ns: int) -> list[Batch] | None:
        """None if the writer may only have paused: the totals of half a trace are not those of the whole."""
        found = stream.finish()
        kinds = {type(event) for batch in found for event in batch.events}
        may_grow = file.content and not (file.content.is_packed or self._around.is_end_certain(self))
        patience_ns = _STALLED_UPLOAD_NS if isinstance(stream.format, BinaryFormat) else MINUTE_NS
        is_unfinished = Skipped in kinds or kinds == {ProcessInfo}
        if may_grow and is_unfinished and 0 <= now_ns - file.written_ns < patience_ns:
            self._put_off = file.cursor, file.written_ns + patience_ns
            return None
        found = self._unflushed(found, is_settled=False)
        self._flushed.update((type(event).__name__, event.time) for batch in found for event in batch.events)
        return found

    def _unflushed(self, found: list[Batch], *, is_settled: bool) -> list[Batch]:
        if not self._flushed:
            return found
        kept = []
        for batch in found:
            events = []
            for event in batch.events:
                key = type(event).__name__, event.time
                self._flushed[key] -= 1
                if self._flushed[key] < 0:
                    events.append(event)
            if events:
                kept.append(batch._replace(events=events))
            else:
                self.runs.recognise(batch)
        self._flushed = Counter() if is_settled else +self._flushed
        return kept
