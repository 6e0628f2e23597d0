"""What one reading of the counters says, alone and beside the reading before."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from heapwatch_core.clock import MILLISECOND_NS, SECOND_NS
from heapwatch_producers.jvm.hsperfdata.counters import LAST_CAUSE
from heapwatch_producers.jvm.tenuring import OLDEST_AGE, Cohorts
from heapwatch_producers.reading.reader import Stamp
from heapwatch_schemas.envelope import MAX_VALUE
from heapwatch_schemas.events import (
    AllocStat,
    Event,
    GcTotals,
    GenerationStat,
    HeapFloor,
    ProcessInfo,
    TenuringThreshold,
)

YOUNG, FULL, PHASE = range(3)

# Looked for in the names of the policy and the collectors, in this order.
_COLLECTORS = {
    "GarbageFirst": "G1",
    "ParScav": "Parallel",
    "CMS": "CMS",
    "MSC": "Serial",
    "Shenandoah": "Shenandoah",
    "Z": "ZGC",
}
# Their generations have address ranges of their own. The others' share one, so each may grow to all of it.
_CONTIGUOUS = ("Serial", "Parallel", "CMS")
_VERSION = re.compile(r"[\w.+-]{1,80}")


class Tally(NamedTuple):
    """One collector's work since the JVM began."""

    completed: int
    ticks: int
    ended_ticks: int
    is_running: bool


class Reading:
    """Raises ValueError for counters that no JVM writes."""

    def __init__(self, numbers: Mapping[str, int], texts: Mapping[str, str]) -> None:
        self._numbers, self._texts = numbers, texts
        self._ticks_per_second = numbers.get("sun.os.hrt.frequency", 0)
        if self._ticks_per_second <= 0:
            raise ValueError("no clock")
        names = " ".join(
            texts.get(f"sun.gc.{part}.name", "") for part in ("policy", "collector.0", "collector.2")
        )
        self.collector = next((ours for word, ours in _COLLECTORS.items() if word in names), None)
        self.tallies = [self._tally(f"sun.gc.collector.{index}.") for index in (YOUNG, FULL, PHASE)]
        self.collections = sum(tally.completed for tally in self.tallies)
        self.started_ns = numbers.get("sun.rt.createVmBeginTime", 0) * MILLISECOND_NS
        self.threshold = self.size("policy.tenuringThreshold")
        limits = [self.size(f"generation.{index}.maxCapacity") or 0 for index in (0, 1)]
        # G1 in JDK 8 pads every capacity with a few bytes.
        self.max_heap_bytes = (sum(limits) if self.collector in _CONTIGUOUS else max(limits)) & ~1023 or None

    def _tally(self, prefix: str) -> Tally:
        begun, ticks, entered, ended = (
            self._numbers.get(prefix + name, 0)
            for name in ("invocations", "time", "lastEntryTime", "lastExitTime")
        )
        if min(begun, ticks, ended) < 0 or begun > MAX_VALUE or self.span_ns(ticks) > 2**62:
            raise ValueError("out of range")
        # A collection is counted as it begins, and its time is added as it ends.
        return Tally(max(begun - (entered > ended), 0), ticks, ended, entered > ended)

    def span_ns(self, ticks: int) -> int:
        return ticks * SECOND_NS // self._ticks_per_second

    def size(self, name: str) -> int | None:
        value = self._numbers.get(f"sun.gc.{name}", -1)
        return value if 0 <= value <= MAX_VALUE // 4 else None

    @property
    def uptime_ns(self) -> int:
        """As far as the counters tell: JDK 25 no longer keeps the time."""
        latest = max(self._numbers.get("sun.os.hrt.ticks", 0), *(tally.ended_ticks for tally in self.tallies))
        return min(self.span_ns(latest), MAX_VALUE)

    @property
    def ends_in_full(self) -> bool:
        is_full = self._kind(FULL) == "full"
        return is_full and self.tallies[FULL].ended_ticks > self.tallies[YOUNG].ended_ticks

    def _kind(self, index: int) -> str:
        if self.collector == "Shenandoah":
            return "concurrent"
        # Before JDK 11, CMS counts its two marking pauses with the full collections.
        lumps_phases = self.collector == "CMS" and "sun.gc.collector.2.name" not in self._texts
        if self.collector == "ZGC" or (index == FULL and lumps_phases):
            return "phase"
        return ("young", "full", "phase")[index]

    def since(self, earlier: Reading | None, index: int) -> int:
        return self.tallies[index].completed - (earlier.tallies[index].completed if earlier else 0)

    @cached_property
    def version(self) -> str | None:
        version = _VERSION.match(self._texts.get("java.property.java.vm.version", ""))
        # Up to JDK 8 the VM has a version of its own, such as 25.472-b08.
        if version and (legacy := re.fullmatch(r"2([45])\.(\d+)-(b\d+)", version[0])):
            return f"1.{int(legacy[1]) + 3}.0_{legacy[2]}-{legacy[3]}"
        return version[0] if version else None

    def info(self, stamp: Stamp, uptime_ns: int) -> ProcessInfo:
        return ProcessInfo(*stamp, self.version, self.collector, self.max_heap_bytes, None, uptime_ns)

    def totals(self, stamp: Stamp, earlier: Reading | None) -> list[Event]:
        """What the collectors did since `earlier`, or else since the JVM began."""
        events: list[Event] = []
        for index, tally in enumerate(self.tallies):
            count = self.since(earlier, index)
            time_ns = min(
                self.span_ns(tally.ticks - (earlier.tallies[index].ticks if earlier else 0)), MAX_VALUE
            )
            if min(count, time_ns) < 0 or not (count or time_ns):
                continue
            cause = self._last_cause(index) if earlier or count == 1 else None
            if (kind := self._kind(index)) == "concurrent":
                # Shenandoah counts every phase, paused or not, as a collection.
                events.append(GcTotals(*stamp, kind, False, None, time_ns, None, cause))
            else:
                longest_ns = time_ns if count == 1 else None
                events.append(GcTotals(*stamp, kind, True, count, time_ns, longest_ns, cause))
        return events

    def _last_cause(self, index: int) -> str | None:
        """The counters name one cause: that of the collection which ended last, until another begins."""
        is_last = self.tallies[index].ended_ticks == max(tally.ended_ticks for tally in self.tallies)
        cause = self._texts.get(LAST_CAUSE, "")[:80]
        return cause if is_last and self._kind(index) != "phase" and cause not in ("", "No GC") else None

    def allocation(self, stamp: Stamp, earlier: Reading) -> list[Event]:
        young, full = self.since(earlier, YOUNG), self.since(earlier, FULL)
        if self.collector not in (*_CONTIGUOUS, "G1") or young + full <= 0:
            return []
        promoted = None
        # G1's old generation also grows by humongous objects, and shrinks in mixed collections.
        if self.collector in _CONTIGUOUS and not full:
            before, after = (reading.size("generation.1.space.0.used") for reading in (earlier, self))
            promoted = (
                after - before if before is not None and after is not None and after >= before else None
            )
        return [AllocStat(*stamp, self._allocated_bytes(young, full), None, promoted, young + full)]

    def _allocated_bytes(self, young: int, full: int) -> int | None:
        """The JVM keeps only the words allocated before the last collection, which stand for each of them."""
        words = self.size("tlab.alloc")
        return min(words * 8 * max(young, full), MAX_VALUE) if words else None

    def heap(self, stamp: Stamp, *, is_fresh: bool) -> list[Event]:
        """`is_fresh` says that the last collection has only just ended."""
        pools = self._pools()
        sample_id = max(stamp[1] or 0, 1)
        events: list[Event] = [
            GenerationStat(*stamp, sample_id, name, used, None, capacity)
            for name, (used, capacity) in pools.items()
        ]
        # Eden holds only what came after the last collection.
        kept = [used for name, (used, _) in pools.items() if name not in ("eden", "metaspace")]
        if kept and self.collections:
            basis = "live" if is_fresh and self.ends_in_full else "upper_bound"
            events.append(HeapFloor(*stamp, sum(kept), self.max_heap_bytes, basis))
        return events

    def _pools(self) -> dict[str, tuple[int, int | None]]:
        has_eden = self.size("generation.0.space.1.used") is not None
        has_young = self.size("generation.0.space.0.used") is not None
        spaces = {
            "eden" if has_eden else "young": ["generation.0.space.0"],
            "survivor": ["generation.0.space.1", "generation.0.space.2"],
            "old" if has_young else "heap": ["generation.1.space.0"],
            "metaspace": ["metaspace"],
        }
        pools: dict[str, tuple[int, int | None]] = {}
        for name, parts in spaces.items():
            used = [size for part in parts if (size := self.size(f"{part}.used")) is not None]
            if used:
                # Of the two survivor spaces, one is always empty.
                pools[name] = sum(used), max(self.size(f"{part}.capacity") or 0 for part in parts) or None
        return pools

    def ages(self) -> dict[int, int] | None:
        if self.size("generation.0.agetable.size") is None:
            return None
        sizes = {age: self.size(f"generation.0.agetable.bytes.{age:02}") for age in range(1, OLDEST_AGE + 1)}
        return {age: size for age, size in sizes.items() if size}


class AgeTables:
    """The counters hold only the last table, so two are paired only if no collection came between."""

    def __init__(self) -> None:
        self._cohorts = Cohorts()
        self._last: Reading | None = None

    def events(self, stamp: Stamp, reading: Reading) -> list[Event]:
        last, threshold = self._last, reading.threshold
        if threshold is None or reading.since(last, YOUNG) <= 0:
            return []
        self._last = reading
        fulls_after = int(reading.ends_in_full)
        if (
            last is None
            or last.ends_in_full
            or reading.since(last, YOUNG) > 1
            or reading.since(last, FULL) > fulls_after
        ):
            self._cohorts.gap()
        ceiling, desired = (
            reading.size("policy.maxTenuringThreshold"),
            reading.size("policy.desiredSurvivorSize"),
        )
        threshold, ceiling = min(threshold, OLDEST_AGE + 1), ceiling and min(ceiling, OLDEST_AGE + 1)
        events: list[Event] = [TenuringThreshold(*stamp, threshold, ceiling, desired)]
        if (ages := reading.ages()) is not None:
            # G1 chooses its threshold as a collection begins. The others choose one for the next.
            applied = threshold if reading.collector == "G1" or last is None else last.threshold or 0
            events += self._cohorts.rows(*stamp, None, ages, min(applied, OLDEST_AGE))
        return events
