"""A program's output files, and which of them owns each type of event.

The eventlog is the most exact, but unless it is flushed it can be hours late, and a kill loses its end.
The lines of `-S` and the samples of a `.hp` file are written at once, so then they go first. The choice
rests only on the program's flags and files, so an agent that restarts makes it again in the same way.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

from heapwatch_producers.ghc.eventlog.header import MAGIC
from heapwatch_producers.ghc.statistics import COLUMN_HEADING
from heapwatch_schemas.envelope import Batch
from heapwatch_schemas.events import (
    AllocStat,
    GcPause,
    GcTotals,
    GenerationStat,
    HeapCensus,
    HeapFloor,
    ProcessInfo,
    SparkStat,
)

# A statistics file begins with the command line.
_HEAD_BYTES = 1 << 18
# These too stay empty until the program ends.
_OTHER_REPORTS = (".prof", ".ticky")
_FLUSH_FLAG = re.compile(r"--eventlog-flush-interval=[0.]*[1-9]")
_TRACE_CLASS = re.compile(r"(-?)([a-zA-Z])")


class Channel(Enum):
    EVENTLOG = auto()
    PROFILE = auto()
    STATISTICS = auto()


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _channel_of(path: Path) -> Channel | None:
    head = _head(path)
    if head.startswith(MAGIC) or (not head and path.suffix == ".eventlog"):
        return Channel.EVENTLOG
    if head.startswith(b'JOB "') or (not head and path.suffix == ".hp"):
        return Channel.PROFILE
    if (head.startswith(b"'") and b" +RTS " in head) or (not head and path.suffix not in _OTHER_REPORTS):
        return Channel.STATISTICS
    return None


def _is_traced(trace_class: str, flags: Sequence[str]) -> bool:
    """`-l-au`, for one, turns every class off and then the user's own events on."""
    is_on = True
    for flag in flags:
        for minus, letter in _TRACE_CLASS.findall(flag[2:] if flag.startswith("-l") else ""):
            if letter in ("a", trace_class):
                is_on = not minus
    return is_on


class Channels:
    def __init__(self, paths: Iterable[Path], flags: Sequence[str]) -> None:
        self.paths: dict[Channel, Path] = {}
        for path in paths:
            if channel := _channel_of(path):
                self.paths.setdefault(channel, path)
        has_eventlog = Channel.EVENTLOG in self.paths
        self._is_flushed = has_eventlog and any(map(_FLUSH_FLAG.match, flags))
        self._logs_collections = has_eventlog and _is_traced("g", flags)
        # Only the eventlog can name info tables.
        logs_census = (
            self._is_flushed or (has_eventlog and "-hi" in flags) or Channel.PROFILE not in self.paths
        )
        logs_sparks = has_eventlog and _is_traced("p", flags)
        self._owners = {
            HeapCensus: Channel.EVENTLOG if logs_census else Channel.PROFILE,
            SparkStat: Channel.EVENTLOG if logs_sparks else Channel.STATISTICS,
            ProcessInfo: Channel.EVENTLOG if has_eventlog else Channel.STATISTICS,
            GenerationStat: Channel.EVENTLOG if self._logs_collections else Channel.STATISTICS,
        }

    def sift(self, channel: Channel, batch: Batch) -> Batch:
        """Keeps the events that `channel` owns."""
        foreign = {kind for kind in set(map(type, batch.events)) if self._owner(kind) not in (channel, None)}
        return batch._replace(events=[event for event in batch.events if type(event) not in foreign])

    def _owner(self, kind: type) -> Channel | None:
        if kind in (GcPause, GcTotals, AllocStat, HeapFloor):
            return self._collections_owner
        return self._owners.get(kind)

    @cached_property
    def _collections_owner(self) -> Channel:
        """Asked once a collection has been read, by when `-S` has written its heading and `-s` never will."""
        if not self._logs_collections:
            return Channel.STATISTICS
        if not self._is_flushed and (path := self.paths.get(Channel.STATISTICS)):
            with suppress(OSError):
                if re.search(COLUMN_HEADING.encode(), _head(path)):
                    return Channel.STATISTICS
        return Channel.EVENTLOG
