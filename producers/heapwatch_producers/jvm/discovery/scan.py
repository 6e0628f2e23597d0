"""Tells which of the host's processes are JVMs, at little cost while nothing starts."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from heapwatch_core.clock import SECOND_NS

# Even the smallest JVM starts more threads than this, and most other programs never do. So a process's
# memory map, which is slow to read, is read only when its threads have changed by this many.
_THREADS_OF_A_JVM = 6
# A new process may be a script that is about to become a JVM, so it is looked at in every scan for a while.
_NEW_FOR_NS = 60 * SECOND_NS
_SWEEP_NS = 20 * SECOND_NS
_COUNTERS = re.compile(
    rb"^0*(\w+)-0*(\w+) rw-s .*? (/.*/hsperfdata_[^/]*/\d+)(?: \(deleted\))?$", re.MULTILINE
)


class Sighting(NamedTuple):
    pid: int
    is_permitted: bool
    # The counters' file as the JVM names it, and the range of addresses at which it has mapped it.
    counters: tuple[str, str] | None = None


@dataclass(slots=True)
class _Seen:
    new_until_ns: int
    threads: int = 0
    is_jvm: bool = False


class Scanner:
    def __init__(self) -> None:
        self._seen: dict[str, _Seen] = {}
        self._swept_ns = 0

    def scan(self, now_ns: int) -> tuple[list[Sighting], list[int]]:
        """The JVMs that are new since the last scan, and the pids of those that have ended."""
        names = set(os.listdir("/proc"))  # noqa: PTH208
        ended = [int(name) for name in self._seen.keys() - names if self._seen.pop(name).is_jvm]
        new_until_ns = now_ns + _NEW_FOR_NS
        self._seen |= {name: _Seen(new_until_ns) for name in names - self._seen.keys() if name.isdigit()}
        sweeps = abs(now_ns - self._swept_ns) >= _SWEEP_NS
        if sweeps:
            self._swept_ns = now_ns
        found = []
        for name, seen in self._seen.items():
            if not (sweeps or now_ns < seen.new_until_ns):
                continue
            threads = _threads(name)
            if seen.is_jvm:
                # It is waiting for its parent to collect it, or its pid has gone to another program.
                if threads < _THREADS_OF_A_JVM // 2:
                    seen.is_jvm, seen.threads = False, 0
                    ended.append(int(name))
            elif abs(threads - seen.threads) >= _THREADS_OF_A_JVM:
                seen.threads = threads
                if sighting := sight(int(name)):
                    seen.is_jvm = True
                    found.append(sighting)
        return found, ended


def _threads(name: str) -> int:
    try:
        return os.stat(f"/proc/{name}/task").st_nlink - 2  # noqa: PTH116
    except OSError:
        return 0


def sight(pid: int) -> Sighting | None:
    """None for a process that is no JVM, or has gone."""
    folder = Path(f"/proc/{pid}")
    try:
        try:
            maps = (folder / "maps").read_bytes()
        except PermissionError:
            return Sighting(pid, is_permitted=False) if (folder / "comm").read_bytes() == b"java\n" else None
        if b"/libjvm.so" not in maps:
            return None
        # Monitoring tools map other JVMs' counters too. A JVM's own are named after its pid in its container.
        own_pid = re.findall(rb"^(?:NSpid|Pid):.*\s(\d+)$", (folder / "status").read_bytes(), re.MULTILINE)[
            -1
        ]
    except OSError:
        return None
    for start, end, name in _COUNTERS.findall(maps):
        if name.endswith(b"/" + own_pid):
            return Sighting(pid, True, (os.fsdecode(name), f"{start.decode()}-{end.decode()}"))
    return Sighting(pid, is_permitted=True)
