"""What is exported, under which names. Every label has a closed set of values, so series stay few."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

OTHER = "other"
_PAUSE_KINDS = {"young", "mixed", "full", "phase"}
_ALLOCATORS = ("binary", "driver", "eheap", "ets", "fix", "literal", "ll", "sl", "std", "temp")
_JVM_POOLS = {"eden", "survivor", "young", "old", "humongous", "metaspace", "heap"}
_BEAM_POOLS = {"processes", "binary", "ets", "atom", "code", "system"}


class Export(NamedTuple):
    """Prometheus has `heapwatch_`, the name with underscores, and the unit. OTLP has `heapwatch.` and it."""

    name: str
    # histogram and counter: all that ever happened. level and peak: the sum and the greatest of the
    # running processes' latest readings. recent: a figure of the last few minutes.
    kind: Literal["histogram", "counter", "level", "peak", "recent"]
    metric: str
    meaning: str
    labels: Mapping[str, set[str]] = {}
    # OpenTelemetry's own name, which OTLP uses for a JVM.
    jvm_name: str | None = None

    @property
    def unit(self) -> Literal["seconds", "bytes", ""]:
        return "seconds" if self.metric.endswith("_ns") else "bytes" if self.metric.endswith("_bytes") else ""

    def scaled(self, value: int) -> float:
        return value / 1e9 if self.unit == "seconds" else value

    def label_values(self, found: Mapping[str, object]) -> tuple[str, ...]:
        return tuple(
            str(found[name]) if found.get(name) in known else OTHER for name, known in self.labels.items()
        )


_TOTALS = {"kind": {"young", "full", "phase", "concurrent", "process"}, "stops_world": {"true", "false"}}
_POOL = {"generation": _JVM_POOLS | _BEAM_POOLS}
_ALLOCATOR = {"allocator": {f"{name}_alloc" for name in _ALLOCATORS}}

PAUSES = Export(
    "gc.pause",
    "histogram",
    "GcPause.duration_ns",
    "Stop-the-world pauses.",
    {"kind": _PAUSE_KINDS},
    "jvm.gc.duration",
)
PAUSE_P99 = Export(
    "gc.pause.p99", "recent", PAUSES.metric, "The 99th percentile pause of the last 5 minutes."
)
PAUSE_MAX = Export("gc.pause.max", "recent", PAUSES.metric, "The longest pause of the last 5 minutes.")
PROCESSES = Export("processes", "level", "", "Processes that were heard from lately and have not ended.")

# fmt: off
EXPORTS = (
    PROCESSES, PAUSES, PAUSE_P99, PAUSE_MAX,
    Export("gc.cycle", "histogram", "GcCycle.duration_ns",
           "Concurrent and per-process collections, and their phases."),
    Export("stall", "histogram", "Stall.duration_ns", "Stopped time that is not a collection pause.",
           {"kind": {"safepoint", "allocation", "synchronise"}}),
    Export("gc.collections", "counter", "GcTotals.collections",
           "Collections, from sources that report only totals.", _TOTALS),
    Export("gc.time", "counter", "GcTotals.time_ns",
           "Time in collections, from sources that report only totals.", _TOTALS),
    Export("allocated", "counter", "AllocStat.allocated_bytes", "Memory allocated."),
    Export("promoted", "counter", "AllocStat.promoted_bytes", "Memory moved into the old generation."),
    *(Export(f"sparks.{outcome}", "counter", f"SparkStat.{outcome}", f"GHC sparks: {outcome}.")
      for outcome in ("created", "converted", "dud", "overflowed", "gcd", "fizzled", "pruned")),
    Export("process.exits", "counter", "ProcessExit.events", "Processes that ended.",
           {"reason": {"clean", "killed", "killed_for_memory", "out_of_memory", "unknown"}}),
    Export("skipped.records", "counter", "Skipped.records", "Input that was lost, refused or repaired."),
    Export("heap.floor", "level", "HeapFloor.live_bytes", "Heap in use after an old collection."),
    Export("heap.floor.max", "peak", "HeapFloor.live_bytes", "The highest heap floor of one process."),
    Export("heap.limit", "level", "HeapFloor.max_bytes", "The most that the heaps may grow to.",
           jvm_name="jvm.memory.limit"),
    Export("memory.used", "level", "GenerationStat.live_bytes", "Memory in use, by generation or pool.",
           _POOL, "jvm.memory.used"),
    Export("memory.committed", "level", "GenerationStat.capacity_bytes",
           "Memory committed, by generation or pool.", _POOL, "jvm.memory.committed"),
    Export("resident", "level", "MemoryStat.resident_bytes", "Resident memory."),
    Export("resident.max", "peak", "MemoryStat.resident_bytes", "The most resident memory of one process."),
    Export("carrier", "level", "CarrierStat.carrier_bytes", "Size of the BEAM's carriers.", _ALLOCATOR),
    Export("carrier.used", "level", "CarrierStat.block_bytes", "Size of the blocks in them.", _ALLOCATOR),
)
# fmt: on


def exports_of(*kinds: str) -> list[Export]:
    return [export for export in EXPORTS if export.kind in kinds and export.metric]
