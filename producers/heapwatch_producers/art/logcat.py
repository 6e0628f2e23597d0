"""Collections in logcat's output, by app process. They are a biased sample: ART logs only notable ones."""

import re
from dataclasses import dataclass

from heapwatch_producers.art.device_zone import DeviceZone
from heapwatch_producers.art.gc_messages import Collection, collection_in, heap_limit_in, wait_in
from heapwatch_producers.art.logcat_headers import Header, Time, header_of, time_of
from heapwatch_producers.art.repeats import Repeats
from heapwatch_producers.reading.reader import Origin, Output, Stamp
from heapwatch_schemas.envelope import BIASED_LABEL
from heapwatch_schemas.events import (
    AllocStat,
    GcCycle,
    GcPause,
    GenerationStat,
    HeapFloor,
    ProcessInfo,
    Stall,
)

SIGNATURE = re.compile(
    r"--------- beginning of [a-z/]"
    r"|GC(?:_[A-Z_]{1,40})? freed <?\d"
    r"|Start proc \d+:\w"
    r'|"logcatMessages": \['
    r"|^(?:\[ )?(?:\d{4}-)?\d\d-\d\d \d\d:\d\d:\d\d\.\d{3,9}(?: [+-]\d{4})?"
    r" {1,6}(?:\d+ {1,6}\d+ [VDIWEF] |\d+: {0,6}\d+ [VDIWEF]/|[VDIWEF]/[^(\n]{1,60}\( *\d+\): )"
    r"|^\[ +\d+\.\d{3,9} +\d+: *\d+ [VDIWEF]/"
    r"|^[VDIWEF]/[^(\n]{1,60}\( *\d+\): ",
    re.MULTILINE,
)

_BANNER = "--------- beginning of "
# Finds the few lines that matter.
_MARKER = re.compile(
    r"GC(?:_[A-Z_]{1,40})? freed [<-]?\d|WaitForGcToComplete blocked |WAIT_FOR_CONCURRENT_GC blocked "
    rf"|Suspending all threads took|Clamp target GC heap|Start proc |{_BANNER}"
)
_START = re.compile(
    r"Start proc (?:(?P<pid>\d{1,9}):(?P<app>[\w.:]{1,200})/"
    r"|(?P<old_app>[\w.:]{1,200}) .*? pid=(?P<old_pid>\d{1,9}))",
    re.ASCII,
)
_LONG_HEADER = re.compile(r"(\[ [^\n]* \])\s*\Z")
# The longest header, which is that of Android Studio's export, and the longest of the runtime's messages.
_HEADER_CHARACTERS = 1000
_MESSAGE_CHARACTERS = 500
# The pids of a 64-bit kernel come round long before this, and a device runs a few hundred at once.
_MAX_APPS = 100_000
_ZONE_ADVICE = "The log names no zone, so this host's is assumed: use `logcat -v epoch` or set log_time_zone."


@dataclass
class _App:
    origin: Origin
    is_described: bool = False
    max_bytes: int | None = None


class LogcatReader:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._apps: dict[str, _App] = {}
        self._apps_seen = 0
        self._samples = 0
        self._before = ""
        self._device = DeviceZone()
        self._repeats = Repeats()

    def feed(self, piece: str, offset: int) -> None:
        self._device.observe(piece, self._output.written_ns)
        if offset == 0:
            self._repeats.begin_dump()
        text, end = self._before + piece, len(self._before)
        offset -= end
        while marker := _MARKER.search(text, end):
            at, end = marker.start(), text.index("\n", marker.end()) + 1
            before = text[max(at - _HEADER_CHARACTERS, 0) : at]
            message = text[at : min(end, at + _MESSAGE_CHARACTERS)]
            self._take(before, message, offset + end)
        self._before = text[-_HEADER_CHARACTERS:]

    def finish(self, position: int) -> None:
        """Every record is one line, so nothing is held."""

    def _take(self, before: str, message: str, position: int) -> None:
        if message.startswith(_BANNER):
            self._repeats.begin_dump()
            return
        earlier, _, start_of_line = before.rpartition("\n")
        head = _head(earlier, start_of_line)
        time = time_of(head, self._output.written_ns, self._output.zone or self._device.zone)
        if self._repeats.is_repeat(head + message.rstrip(), time.time_ns):
            return
        stamp = position, time.time_ns, time.clock
        if start := _START.match(message):
            self._start_app(start["pid"] or start["old_pid"], start["app"] or start["old_app"])
        elif message.startswith("GC"):
            # ART puts the cause and the collector in front of the marker.
            self._collection(collection_in(start_of_line[-100:] + message), self._switch(head, time), stamp)
        elif wait := wait_in(message):
            self._switch(head, time)
            self._output.emit(Stall(*stamp, *wait))
        elif max_bytes := heap_limit_in(message):
            self._switch(head, time).max_bytes = max_bytes

    def _switch(self, head: str, time: Time) -> _App:
        """To the line's process."""
        app = self._app(header_of(head))
        self._output.switch(app.origin)
        is_guessed = time.is_zone_assumed and not (self._output.zone or self._device.zone)
        self._output.advice = _ZONE_ADVICE if is_guessed else None
        return app

    def _app(self, header: Header) -> _App:
        key = header.pid or header.app or ""
        app = self._apps.get(key)
        known = app.origin.service if app else None
        # Another name under the same pid is another process.
        if app is None or (known and header.app and not _is_same_name(known, header.app)):
            return self._start_app(header.pid, header.app)
        return app

    def _start_app(self, pid: str | None, name: str | None) -> _App:
        key = pid or name or ""
        self._apps_seen += 1
        labels = {BIASED_LABEL: "true"} | ({"process.pid": pid} if pid else {})
        if len(self._apps) >= _MAX_APPS:
            del self._apps[next(iter(self._apps))]
        self._apps[key] = _App(Origin(f"{key}#{self._apps_seen}", name, labels))
        return self._apps[key]

    def _collection(self, found: Collection | None, app: _App, stamp: Stamp) -> None:
        emit = self._output.emit
        if found is None:
            self._output.skip(stamp[0], "damaged logcat GC line")
            return
        if not app.is_described:
            app.is_described = True
            collector = re.sub(r"^(?:sticky|young|partial) ", "", found.collector)
            emit(ProcessInfo(*stamp, found.machine, collector))
        live, freed = found.live_bytes, found.freed_bytes
        kind = "phase" if found.is_concurrent else "young" if found.is_young else "full"
        after = None if found.is_concurrent else live
        for pause_ns in found.pauses_ns:
            emit(GcPause(*stamp, pause_ns, found.resolution_ns(pause_ns), kind, found.cause, None, after))
        if found.is_concurrent and found.total_ns is not None:
            emit(GcCycle(*stamp, found.total_ns, found.collector, found.cause, heap_after_bytes=live))
        emit(AllocStat(*stamp, gc_count=1, reclaimed_bytes=freed))
        if live is not None:
            self._samples += 1
            emit(HeapFloor(*stamp, live, app.max_bytes, "upper_bound" if found.is_young else "live"))
            emit(
                GenerationStat(*stamp, self._samples, "heap", live, None, found.capacity_bytes, app.max_bytes)
            )


def _head(earlier: str, start_of_line: str) -> str:
    """In two formats, a message's header is on the lines before it."""
    if '"message": "' in start_of_line:
        return earlier.rpartition('"header"')[2]
    long_header = _LONG_HEADER.search(earlier.rstrip().rpartition("\n")[2])
    return long_header[1] if long_header else start_of_line


def _is_same_name(known: str, seen: str) -> bool:
    """A tag is a name's last 15 characters. A short one without a dot need not be a process name."""
    return known.endswith(seen) or seen.endswith(known) or (len(seen) < 15 and "." not in seen)
