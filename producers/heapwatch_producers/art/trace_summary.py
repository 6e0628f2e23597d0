"""The text part of a method trace, and the events that a whole trace comes to."""

import re
from collections.abc import Iterable, Iterator

from heapwatch_core.clock import MICROSECOND_NS
from heapwatch_schemas.envelope import MAX_VALUE
from heapwatch_schemas.events import AllocStat, Clock, Event, MethodStat, MethodTrace, ProcessInfo

_KEY = re.compile(r"^([a-z-]{1,40})=([\w-]{1,40})\r?$", re.MULTILINE | re.ASCII)
_METHOD = re.compile(rb"^(0|0x[0-9a-fA-F]{1,8})\t([^\t\n]*)\t([^\t\n]*)\t([^\t\r\n]*)", re.MULTILINE)
# Dalvik stamps a trace with the time of day, and ART with the time since boot. These are 2001 and 2096.
_WALL_TIMES_US = range(10**15, 4 * 10**15)
_CLOCKS = {"dual": "thread-cpu", "thread-cpu": "thread-cpu", "wall": "wall", "global": "global"}
_VIRTUAL_MACHINES = {"art": "ART", "dalvik": "Dalvik"}


class Summary:
    def __init__(self) -> None:
        self.keys: dict[str, str] = {}
        self.start_us = 0
        self._names: dict[int, tuple[bytes, ...]] = {}

    def take(self, text: bytes) -> None:
        head, _, methods = text.partition(b"\n*methods")
        self.keys = dict(_KEY.findall(head.partition(b"\n*threads")[0].decode(errors="replace")))
        self.take_methods(methods)

    def take_methods(self, lines: bytes) -> None:
        self._names.update((int(found[0], 16), found[1:]) for found in _METHOD.findall(lines))

    def number(self, key: str, scale: int = 1) -> int | None:
        """Null also where the runtime's counter ran over into the negative."""
        text = self.keys.get(key, "")
        return int(text) * scale if text.isdecimal() and int(text) * scale <= MAX_VALUE else None

    @property
    def overflowed(self) -> bool | None:
        return {"true": True, "false": False}.get(self.keys.get("data-file-overflow", ""))

    def end_time(self) -> tuple[int | None, Clock]:
        if self.start_us >= _WALL_TIMES_US.stop:
            return None, "none"
        end_ns = self.start_us * MICROSECOND_NS + (self.number("elapsed-time-usec", MICROSECOND_NS) or 0)
        return end_ns, "wall" if self.start_us in _WALL_TIMES_US else "uptime"

    def events(
        self, position: int, records: int, totals: Iterable[tuple[int, int, int, int]]
    ) -> Iterator[Event]:
        """`totals` is as `CallStacks` gives it."""
        stamp = position, *self.end_time()
        yield ProcessInfo(*stamp, _VIRTUAL_MACHINES.get(self.keys.get("vm", "")))
        yield MethodTrace(
            *stamp,
            timed_by=_CLOCKS.get(self.keys.get("clock", "")),
            overflowed=self.overflowed,
            records=records,
            elapsed_ns=self.number("elapsed-time-usec", MICROSECOND_NS),
            clock_overhead_ns=self.number("clock-call-overhead-nsec"),
        )
        size, objects, collections = map(self.number, ("alloc-size", "alloc-count", "gc-count"))
        if (size, objects, collections) != (None, None, None):
            yield AllocStat(*stamp, allocated_bytes=size, allocated_objects=objects, gc_count=collections)
        for method, exclusive_us, inclusive_us, calls in sorted(totals, key=lambda row: (-row[1], row[0])):
            times_ns = exclusive_us * MICROSECOND_NS, inclusive_us * MICROSECOND_NS
            yield MethodStat(*stamp, 1, self._name(method), *times_ns, calls)

    def _name(self, method: int) -> str:
        if method not in self._names:
            return f"unknown method {method:#x}"
        owner, name, signature = self._names[method]
        whole = b"%s.%s %s" % (owner.replace(b"/", b"."), name, signature)
        return whole.decode(errors="replace")
