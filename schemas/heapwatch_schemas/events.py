"""Typed events. Generated from `avro/events/*.avsc`, which document the fields: do not edit."""

from typing import Literal, NamedTuple

Clock = Literal["wall", "uptime", "mutator", "none"]


class AllocStat(NamedTuple):
    """Allocation since the last report."""

    position: int
    time: int | None
    clock: Clock
    allocated_bytes: int | None = None
    allocated_objects: int | None = None
    promoted_bytes: int | None = None
    gc_count: int | None = None
    copied_bytes: int | None = None
    reclaimed_bytes: int | None = None
    humongous_bytes: int | None = None


class CarrierActivity(NamedTuple):
    """One thing that a BEAM allocator did with a carrier, as LTTng traces it."""

    position: int
    time: int | None
    clock: Clock
    allocator: str
    action: str
    size_bytes: int


class CarrierStat(NamedTuple):
    """One BEAM allocator instance and carrier kind at one moment."""

    position: int
    time: int | None
    clock: Clock
    sample_id: int
    allocator: str
    instance: int | None
    kind: str
    carriers: int | None = None
    carrier_bytes: int | None = None
    blocks: int | None = None
    block_bytes: int | None = None
    foreign_blocks: int | None = None
    foreign_block_bytes: int | None = None
    lone_instance: int | None = None


class GcCpu(NamedTuple):
    """Processor time of one collection."""

    position: int
    time: int | None
    clock: Clock
    user_ns: int
    system_ns: int
    real_ns: int
    gc_id: int | None = None


class GcCycle(NamedTuple):
    """One concurrent or per-process collection."""

    position: int
    time: int | None
    clock: Clock
    duration_ns: int
    kind: str | None = None
    cause: str | None = None
    heap_before_bytes: int | None = None
    heap_after_bytes: int | None = None
    gc_id: int | None = None


class GcPause(NamedTuple):
    """One stop-the-world pause."""

    position: int
    time: int | None
    clock: Clock
    duration_ns: int
    resolution_ns: int
    kind: str
    cause: str | None = None
    heap_before_bytes: int | None = None
    heap_after_bytes: int | None = None
    gc_id: int | None = None
    failure: str | None = None
    generation: int | None = None


class GcTotals(NamedTuple):
    """Collections since the last report, from a channel that has totals but no single pauses."""

    position: int
    time: int | None
    clock: Clock
    kind: str
    stops_world: bool
    collections: int | None = None
    time_ns: int | None = None
    longest_ns: int | None = None
    cause: str | None = None


class GenerationStat(NamedTuple):
    """One generation or pool at one moment."""

    position: int
    time: int | None
    clock: Clock
    sample_id: int
    generation: str
    live_bytes: int | None = None
    slop_bytes: int | None = None
    capacity_bytes: int | None = None
    max_bytes: int | None = None
    fragmentation_bytes: int | None = None
    blocks: int | None = None
    large_objects: int | None = None
    mutable_list_bytes: int | None = None


class HeapCensus(NamedTuple):
    """One band of one complete heap sample."""

    position: int
    time: int | None
    clock: Clock
    sample_id: int
    band: str
    size_bytes: int
    mutator_ns: int | None = None


class HeapFloor(NamedTuple):
    """What is live after a collection that reclaimed the old generation, or else an upper bound on it."""

    position: int
    time: int | None
    clock: Clock
    live_bytes: int
    max_bytes: int | None
    basis: str


class MemoryStat(NamedTuple):
    """The operating system's view of a local process."""

    position: int
    time: int | None
    clock: Clock
    resident_bytes: int | None = None
    cgroup_bytes: int | None = None
    cgroup_limit_bytes: int | None = None


class MethodStat(NamedTuple):
    """One method of one trace, timed by the clock that the trace's MethodTrace names."""

    position: int
    time: int | None
    clock: Clock
    sample_id: int
    method: str
    exclusive_ns: int
    inclusive_ns: int
    calls: int


class MethodTrace(NamedTuple):
    """One Android method trace, beside its MethodStat events."""

    position: int
    time: int | None
    clock: Clock
    timed_by: str | None
    overflowed: bool | None
    records: int
    elapsed_ns: int | None = None
    clock_overhead_ns: int | None = None


class ProcessExit(NamedTuple):
    """How a process ended."""

    position: int
    time: int | None
    clock: Clock
    reason: str


class ProcessInfo(NamedTuple):
    """What a process runs on, and its limits."""

    position: int
    time: int | None
    clock: Clock
    runtime_version: str | None = None
    collector: str | None = None
    max_heap_bytes: int | None = None
    processors: int | None = None
    uptime_ns: int | None = None


class Skipped(NamedTuple):
    """Input that was lost, refused or repaired."""

    position: int
    time: int | None
    clock: Clock
    reason: str
    records: int


class SourceStatus(NamedTuple):
    """A heartbeat from one source of a process's events."""

    position: int
    time: int | None
    clock: Clock
    source: str
    channel: str
    state: str
    lag_bytes: int
    advice: str | None = None


class SparkStat(NamedTuple):
    """GHC spark outcomes since the last report."""

    position: int
    time: int | None
    clock: Clock
    created: int | None = None
    converted: int | None = None
    dud: int | None = None
    overflowed: int | None = None
    gcd: int | None = None
    fizzled: int | None = None
    pruned: int | None = None
    remaining: int | None = None
    capability: int | None = None


class Stall(NamedTuple):
    """Stopped time that is not a collection pause."""

    position: int
    time: int | None
    clock: Clock
    duration_ns: int
    kind: str
    cause: str | None = None


class TenuringDistribution(NamedTuple):
    """One age of one young collection, beside what that cohort held one collection earlier."""

    position: int
    time: int | None
    clock: Clock
    gc_id: int | None
    age: int
    size_bytes: int
    previous_size_bytes: int | None = None


class TenuringThreshold(NamedTuple):
    """The age at which one young collection decided to promote."""

    position: int
    time: int | None
    clock: Clock
    threshold: int
    max_threshold: int | None = None
    desired_survivor_bytes: int | None = None
    gc_id: int | None = None


Event = (
    AllocStat
    | CarrierActivity
    | CarrierStat
    | GcCpu
    | GcCycle
    | GcPause
    | GcTotals
    | GenerationStat
    | HeapCensus
    | HeapFloor
    | MemoryStat
    | MethodStat
    | MethodTrace
    | ProcessExit
    | ProcessInfo
    | Skipped
    | SourceStatus
    | SparkStat
    | Stall
    | TenuringDistribution
    | TenuringThreshold
)
