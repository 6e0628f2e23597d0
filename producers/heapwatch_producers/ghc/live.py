"""Finds running GHC programs that write an eventlog, a heap profile or statistics, and follows those."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from heapwatch_core.clock import MINUTE_NS, SECOND_NS
from heapwatch_producers.ghc import programs
from heapwatch_producers.ghc.channels import Channel, Channels
from heapwatch_producers.ghc.eventlog.run import OLD_GHC_ADVICE
from heapwatch_producers.ghc.formats import EVENTLOG, STATISTICS
from heapwatch_producers.live.files.heartbeat import Status
from heapwatch_producers.live.files.subject import Sift
from heapwatch_producers.live.host import Host
from heapwatch_producers.live.source import Source
from heapwatch_schemas.envelope import Batch

_LISTING_INTERVAL_NS = 2 * SECOND_NS
# A start-up script can turn into the program at any time, so a process is looked at again, ever more rarely.
_LONGEST_WAIT_NS = MINUTE_NS

_WHILE_EMPTY = {
    Channel.EVENTLOG: Status(EVENTLOG.name, "buffered", OLD_GHC_ADVICE),
    Channel.STATISTICS: Status(
        STATISTICS.name, "buffered", "+RTS -s and -t write only at exit: +RTS -S<file> writes each collection"
    ),
}


class _Look(NamedTuple):
    due_ns: int
    wait_ns: int


class Discovery:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._listed_ns = 0
        # None for a program that is followed already.
        self._looks: dict[int, _Look | None] = {}

    def poll(self, now_ns: int) -> Iterator[Batch]:
        """The events come from the host's follower."""
        for pid, look in self._looks.items():
            # The second test is for a clock that was set back.
            if look and (now_ns >= look.due_ns or now_ns < look.due_ns - _LONGEST_WAIT_NS):
                wait_ns = min(look.wait_ns * 2, _LONGEST_WAIT_NS)
                self._looks[pid] = None if self._follow(pid) else _Look(now_ns + wait_ns, wait_ns)
        if abs(now_ns - self._listed_ns) >= _LISTING_INTERVAL_NS:
            # A new process waits for the next poll, by when its runtime has opened all its files.
            first = _Look(now_ns, SECOND_NS)
            self._looks = {pid: self._looks.get(pid, first) for pid in psutil.pids()}
            self._listed_ns = now_ns
        return iter(())

    def _follow(self, pid: int) -> bool:
        with suppress(OSError, psutil.Error):
            if (channels := _channels_of(pid)) and channels.paths:
                process = self._host.local_process(pid, "ghc", psutil.Process(pid).name())
                for channel, path in channels.paths.items():
                    self._host.follow(
                        path, process, partial(channels.sift, channel), _WHILE_EMPTY.get(channel)
                    )
                return True
        return False


def _channels_of(pid: int) -> Channels | None:
    if not programs.is_ghc(pid):
        return None
    return Channels(programs.runtime_files(pid, psutil.Process(pid).ppid()), programs.runtime_flags(pid))


def sift_for(pid: int, path: Path) -> Sift | None:
    """For a file that was named by the user, and then found to be written by this program."""
    with suppress(OSError, psutil.Error):
        if channels := _channels_of(pid):
            for channel, own in channels.paths.items():
                if own.samefile(path):
                    return partial(channels.sift, channel)
    return None


def sources(host: Host) -> list[Source]:
    return [Discovery(host)] if host.settings.discover else []
