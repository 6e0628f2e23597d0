"""Turns each capability's running totals of allocation and sparks into increments."""

from collections.abc import Callable
from operator import sub

from heapwatch_producers.ghc.eventlog.log import Log, next_report_ns
from heapwatch_producers.ghc.eventlog.records import Handler
from heapwatch_schemas.events import AllocStat, SparkStat

_SPARK_COUNTERS, _HEAP_ALLOCATED = 34, 49

type Totals = tuple[int, ...]
# Takes the position, the uptime, the capability, the totals reported before, and the totals now.
type _Report = Callable[[int, int, int, Totals | None, Totals], None]


class _Counter:
    """Readings that come close together are reported as one, at the time of the last."""

    def __init__(self, capability: int, report: _Report) -> None:
        self._capability, self._report = capability, report
        self._reported: Totals | None = None
        self.latest: Totals | None = None
        self._latest_ns = self._due_ns = 0

    def read(self, position: int, uptime_ns: int, totals: Totals, at_once: bool) -> None:
        if totals == self.latest:
            return
        if uptime_ns >= self._due_ns:
            self.flush(position)
            self._due_ns = next_report_ns(uptime_ns)
        self.latest, self._latest_ns = totals, uptime_ns
        if at_once:
            self.flush(position)

    def flush(self, position: int) -> None:
        if self.latest is not None and self.latest is not self._reported:
            self._report(position, self._latest_ns, self._capability, self._reported, self.latest)
            self._reported = self.latest


class _Counters(dict[int, _Counter]):
    def __init__(self, report: _Report) -> None:
        self._report = report

    def __missing__(self, capability: int) -> _Counter:
        return self.setdefault(capability, _Counter(capability, self._report))


class Counters:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._sparks = _Counters(self._report_sparks)
        self._allocation = _Counters(self._report_allocation)
        self._copying = _Counters(self._report_copying)
        self.handlers = {
            _SPARK_COUNTERS: Handler(self._read_sparks, "7Q"),
            _HEAP_ALLOCATED: Handler(self._read_allocation, "4xQ"),
        }

    def count_collection(self, position: int, uptime_ns: int, copied_bytes: int) -> None:
        """By leader, as only within one capability are the records in time order."""
        counter = self._copying[self._log.capability]
        collections, earlier_bytes = counter.latest or (0, 0)
        counter.read(
            position, uptime_ns, (collections + 1, earlier_bytes + copied_bytes), self._log.is_in_tail
        )

    def flush_block(self, position: int) -> None:
        capability = self._log.capability
        for counter in (self._sparks[capability], self._allocation[capability], self._copying[capability]):
            counter.flush(position)

    def flush(self, position: int) -> None:
        for counters in (self._sparks, self._allocation, self._copying):
            for counter in counters.values():
                counter.flush(position)

    def _read_sparks(self, position: int, uptime_ns: int, *totals: int) -> None:
        log = self._log
        self._sparks[log.capability].read(position, uptime_ns, totals, log.is_in_tail)

    def _read_allocation(self, position: int, uptime_ns: int, *totals: int) -> None:
        log = self._log
        self._allocation[log.capability].read(position, uptime_ns, totals, log.is_in_tail)

    def _report_sparks(
        self, position: int, uptime_ns: int, capability: int, before: Totals | None, now: Totals
    ) -> None:
        # The last figure is the size of the pool: a level, which may fall.
        increments = _increments(before and (*before[:-1], 0), now)
        created, dud, overflowed, converted, gcd, fizzled, remaining = increments
        outcomes = created, converted, dud, overflowed, gcd, fizzled, None, remaining
        log = self._log
        log.emit(SparkStat(position, log.epoch_ns + uptime_ns, log.clock, *outcomes, capability))

    def _report_allocation(
        self, position: int, uptime_ns: int, capability: int, before: Totals | None, now: Totals
    ) -> None:
        log = self._log
        log.emit(AllocStat(position, log.epoch_ns + uptime_ns, log.clock, *_increments(before, now)))

    def _report_copying(
        self, position: int, uptime_ns: int, capability: int, before: Totals | None, now: Totals
    ) -> None:
        log, (gc_count, copied_bytes) = self._log, _increments(before, now)
        log.emit(
            AllocStat(position, log.epoch_ns + uptime_ns, log.clock, None, None, None, gc_count, copied_bytes)
        )


def _increments(before: Totals | None, now: Totals) -> Totals:
    return tuple(map(sub, now, before, strict=True)) if before else now
