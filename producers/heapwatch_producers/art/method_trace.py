"""Method traces of versions 1 to 3. The summary comes first, or in a streaming trace, last."""

import re
import struct
from collections import Counter
from collections.abc import Callable
from functools import cache

from heapwatch_producers.art.trace_summary import Summary
from heapwatch_producers.reading.reader import Origin, Output, UnreadableError

# Lazy: numpy is a large part of a small agent, and most never meet a method trace.
lazy from heapwatch_producers.art.call_stacks import CallStacks

MAGIC = re.compile(rb"\*version\r?\n\d|SLOW[\x01-\x0f\xf1-\xff]\0")
# Room for the names of a million methods.
MAX_SUMMARY_BYTES = 256 << 20

_SUMMARY_END = b"\n*end\n"
_HEADER = struct.Struct("<4sHHQH")
_STREAMING = 0xF0
# In a streaming trace, thread 0 and an operation announce a method, a thread or the summary.
_METHOD, _THREAD, _SUMMARY = 1, 2, 3
_ANNOUNCEMENTS = {
    _METHOD: struct.Struct("<3xH"),
    _THREAD: struct.Struct("<5xH"),
    _SUMMARY: struct.Struct("<3xI"),
}
_OVERFLOW_ADVICE = "The trace's buffer overflowed, so later calls are missing: enlarge it, or use streaming."


class _Trace:
    """Each step reads from an offset in the unread bytes, and gives the offset that it reached."""

    def __init__(self) -> None:
        self.summary = Summary()
        self.stacks: CallStacks | None = None
        self.repairs: Counter[str] = Counter()
        self.records = 0
        self.unread = bytearray()
        self.is_streaming = False
        self.step: Callable[[int], int] | None = self._start
        self._searched = 0
        self._record_bytes = 0

    def feed(self, piece: bytes) -> None:
        self.unread += piece
        at = 0
        while step := self.step:
            before, at = at, step(at)
            if at == before and self.step == step:
                break
        del self.unread[:at]

    @property
    def is_cut(self) -> bool:
        if self.is_streaming or self.step != self._records:
            return self.step is not None
        return bool(self.unread or self.summary.number("num-method-calls"))

    def _start(self, at: int) -> int:
        if self.unread:
            self.step = self._leading_summary if self.unread.startswith(b"*") else self._header
        return at

    def _leading_summary(self, at: int) -> int:
        end = self.unread.find(_SUMMARY_END, max(self._searched - len(_SUMMARY_END), 0))
        self._searched = len(self.unread)
        if self.unread.startswith(b"*version\r"):
            raise UnreadableError("a method trace whose line ends were converted: copy it with adb pull")
        if end < 0:
            _check_summary_size(len(self.unread))
            return at
        self.summary.take(bytes(self.unread[:end]))
        self.step = self._header
        return end + len(_SUMMARY_END)

    def _header(self, at: int) -> int:
        if len(self.unread) < at + _HEADER.size:
            return at
        magic, flags, header_bytes, start_us, record_bytes = _HEADER.unpack_from(self.unread, at)
        self.is_streaming = flags & _STREAMING == _STREAMING
        version = flags ^ _STREAMING if self.is_streaming else flags
        if magic == b"SLOW" and version > 3:
            raise UnreadableError(f"a method trace of version {version}: only versions 1 to 3 are read")
        if magic != b"SLOW" or not version or header_bytes < 16 or (version == 3 and record_bytes < 10):
            raise UnreadableError("a method trace whose header is damaged")
        if len(self.unread) < at + header_bytes:
            return at
        self._record_bytes = {1: 9, 2: 10}.get(version, record_bytes)
        self.stacks = CallStacks(1 if version == 1 else 2, self._record_bytes, self.repairs)
        self.summary.start_us, self.step = start_us, self._records
        return at + int(header_bytes)

    def _records(self, at: int) -> int:
        """A trace ends with the last record that its summary counts, whatever follows."""
        size, counted = self._record_bytes, self.summary.number("num-method-calls")
        count = (len(self.unread) - at) // size
        if self.is_streaming:
            if self.unread[at : at + 2] == b"\0\0":
                return self._announcement(at)
            run = _until_announcement(size).match(self.unread, at)
            count = (run.end() - at) // size if run else 0
        elif counted and self.records + count >= counted:
            count, self.step = counted - self.records, None
        assert self.stacks
        self.stacks.add(self.unread[at : at + count * size])
        self.records += count
        return at + count * size

    def _announcement(self, at: int) -> int:
        if len(self.unread) < at + 3:
            return at
        operation = self.unread[at + 2]
        if operation not in _ANNOUNCEMENTS:
            # Nothing marks where the next record begins.
            self.repairs["method trace damaged, and its rest passed over"] += 1
            self.step = None
            return at + 3
        start = at + _ANNOUNCEMENTS[operation].size
        if len(self.unread) < start:
            return at
        size: int = _ANNOUNCEMENTS[operation].unpack_from(self.unread, at)[0]
        _check_summary_size(size)
        if len(self.unread) < start + size:
            return at
        if operation == _METHOD:
            self.summary.take_methods(bytes(self.unread[start : start + size]))
        elif operation == _SUMMARY:
            self.summary.take(bytes(self.unread[start : start + size]))
            self.step = None
        return start + size


@cache
def _until_announcement(record_bytes: int) -> re.Pattern[bytes]:
    return re.compile(rb"(?:(?!\0\0).{%d})*+" % record_bytes, re.DOTALL)


def _check_summary_size(size_bytes: int) -> None:
    if size_bytes > MAX_SUMMARY_BYTES:
        raise UnreadableError(f"a method trace whose summary is over {MAX_SUMMARY_BYTES >> 20} MiB")


class MethodTraceReader:
    """Reports as soon as the trace is known to be whole, so that a followed file need not end."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._trace: _Trace | None = None
        self._has_surplus = False

    def feed(self, piece: bytes, offset: int) -> None:
        if offset == 0:
            self._trace = _Trace()
        if self._trace is None:
            self._has_surplus = True
            return
        self._trace.feed(piece)
        if self._trace.step is None:
            self._has_surplus = bool(self._trace.unread)
            self._report(self._trace, offset + len(piece) - len(self._trace.unread))

    def finish(self, position: int) -> None:
        if self._trace:
            self._report(self._trace, position)
        elif self._has_surplus:
            self._output.skip(position, "bytes after the end of a method trace")

    def _report(self, trace: _Trace, position: int) -> None:
        self._trace, output, summary = None, self._output, trace.summary
        pid = summary.number("pid")
        output.switch(Origin(labels={"process.pid": str(pid)} if pid else {}))
        if trace.records or not trace.is_cut:
            for event in summary.events(
                position, trace.records, trace.stacks.totals() if trace.stacks else []
            ):
                output.emit(event)
        for reason, records in sorted(trace.repairs.items()):
            output.skip(position, reason, records)
        if trace.is_cut:
            output.skip(position, "method trace cut short")
        if summary.overflowed:
            output.skip(position, "method trace overflowed its buffer")
            output.advice = _OVERFLOW_ADVICE
