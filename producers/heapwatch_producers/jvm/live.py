"""Finds the JVMs that run on this host, and reads each one with no flags needed."""

from collections.abc import Iterator
from pathlib import Path

import psutil

from heapwatch_core.clock import SECOND_NS
from heapwatch_producers.jvm.discovery.attachment import Attachment, StartingError
from heapwatch_producers.jvm.discovery.channels import Jvm
from heapwatch_producers.jvm.discovery.scan import Scanner, Sighting
from heapwatch_producers.live.host import Host
from heapwatch_producers.live.source import Source
from heapwatch_schemas.envelope import Batch

# Every other round.
_SCAN_NS = 3 * SECOND_NS // 2
# Touching every page of a large heap at start takes this long.
_START_UP_NS = 300 * SECOND_NS


class RunningJvms:
    def __init__(self, host: Host, scanner: Scanner) -> None:
        self._host, self._scanner = host, scanner
        self._folder = host.state_folder / "jvm"
        self._jvms: dict[int, Jvm] = {}
        self._starting: dict[int, tuple[Sighting, int]] = {}
        self._scanned_ns: int | None = None

    def poll(self, now_ns: int) -> Iterator[Batch]:
        is_first, ended = self._scanned_ns is None, list[int]()
        if self._scanned_ns is None or abs(now_ns - self._scanned_ns) >= _SCAN_NS:
            self._scanned_ns = now_ns
            found, ended = self._scanner.scan(now_ns)
            self._starting |= {sighting.pid: (sighting, now_ns) for sighting in found}
        for pid in ended:
            self._starting.pop(pid, None)
            if jvm := self._jvms.pop(pid, None):
                yield from jvm.poll(now_ns, has_ended=True)
        for sighting, found_ns in list(self._starting.values()):
            self._adopt(sighting, now_ns, may_wait=now_ns < found_ns + _START_UP_NS)
        for jvm in self._jvms.values():
            if not jvm.is_resting(now_ns):
                yield from jvm.poll(now_ns)
        if is_first or ended:
            self._remove_unused_state()

    def _adopt(self, sighting: Sighting, now_ns: int, *, may_wait: bool) -> None:
        try:
            attachment = Attachment(sighting, may_wait=may_wait)
            if not attachment.is_jdk_tool:
                process = self._host.local_process(sighting.pid, "jvm", attachment.service)
                state = self._folder / f"{process.id}.json"
                self._jvms[sighting.pid] = Jvm(self._host, attachment, process, state, now_ns)
        except StartingError:
            return
        except psutil.Error:
            pass
        del self._starting[sighting.pid]

    def _remove_unused_state(self) -> None:
        in_use = {str(jvm.process.id) for jvm in self._jvms.values()}
        for path in self._folder.glob("*.json"):
            if path.stem not in in_use:
                path.unlink(missing_ok=True)


def sources(host: Host) -> list[Source]:
    can_discover = host.settings.discover and Path("/proc/self/maps").exists()
    return [RunningJvms(host, Scanner())] if can_discover else []
