"""What is asked of a running node, and the events that its answers come to."""

from typing import NamedTuple

from heapwatch_core.clock import SECOND_NS
from heapwatch_producers.beam.allocators import (
    ALLOCATOR_NAME,
    DamagedTermError,
    Instance,
    Sample,
    Term,
    carrier_stats,
    instances,
    memory_stats,
    properties,
)
from heapwatch_producers.beam.distribution import Call, Connection
from heapwatch_schemas.envelope import MAX_VALUE
from heapwatch_schemas.events import AllocStat, Event, GcTotals, ProcessInfo

_GC_STATES = ("gc", "gc_fullsweep")


class Node(NamedTuple):
    """One run of a node."""

    name: str
    pid: int
    # Differs from run to run under one name and pid, as in a container.
    incarnation: int
    is_on_this_host: bool
    release: str
    schedulers: int
    word_bytes: int
    started: int
    ticks_per_second: int
    counter_ticks_per_second: int
    allocators: list[str]


class Reading(NamedTuple):
    node: Node
    uptime_ns: int
    instances: list[Instance]
    memory: dict[str, Term]
    collections: int
    reclaimed_bytes: int
    # From microstate accounting, which stands still unless somebody has turned it on.
    gc_ticks: int
    all_ticks: int


def _info(item: Term) -> Call:
    return "erlang", "system_info", [item]


def identify(connection: Connection) -> Node:
    items = (
        "creation",
        "otp_release",
        "schedulers_online",
        "wordsize",
        "start_time",
        "alloc_util_allocators",
    )
    rates = [("erlang", "convert_time_unit", [1, "second", unit]) for unit in ("native", "perf_counter")]
    others: list[Call] = [("erlang", "node", []), ("os", "getpid", []), ("erlang", "time_offset", [])]
    match connection.call([*map(_info, items), *rates, *others]):
        case [
            int(creation),
            bytes(release),
            int(schedulers),
            (4 | 8) as word_bytes,
            int(started),
            list(allocators),
            int(rate),
            int(counter_rate),
            str(name),
            bytes(pid),
            int(offset),
        ] if pid.isdigit() and min(rate, counter_rate) > 0 and schedulers in range(1 << 16):
            # Before OTP 23 the creation is 1, 2 or 3, but the start time does not move.
            incarnation = creation if creation > 3 else (started + offset) // rate
            version = f"OTP {release[:20].decode(errors='replace')}"
            names = [each for each in allocators if isinstance(each, str) and ALLOCATOR_NAME.fullmatch(each)]
            identity = name[:255], int(pid[:9]), incarnation, connection.is_to_this_host
            return Node(*identity, version, schedulers, word_bytes, started, rate, counter_rate, names)
    raise DamagedTermError


def read(connection: Connection, node: Node) -> Reading:
    calls: list[Call] = [
        _info(("allocator", node.allocators)),
        ("erlang", "memory", []),
        ("erlang", "statistics", ["microstate_accounting"]),
        ("erlang", "statistics", ["garbage_collection"]),
        ("erlang", "monotonic_time", []),
    ]
    match connection.call(calls):
        case [allocators, memory, threads, (int(collections), int(words), _), int(now)]:
            uptime_ns = (now - node.started) * SECOND_NS // node.ticks_per_second
            counters = collections, words * node.word_bytes, *_ticks(threads)
            return Reading(node, uptime_ns, list(instances(allocators)), properties(memory), *counters)
    raise DamagedTermError


def _ticks(threads: Term) -> tuple[int, int]:
    counters = [
        (state, ticks)
        for thread in (threads if isinstance(threads, list) else [])
        for state, ticks in properties(properties(thread).get("counters")).items()
        if isinstance(ticks, int)
    ]
    return sum(ticks for state, ticks in counters if state in _GC_STATES), sum(ticks for _, ticks in counters)


def events_of(reading: Reading, previous: Reading | None, sample: Sample) -> list[Event]:
    """`previous` is the last reading of the same run. Without one, the counters are only a baseline."""
    stamp, node = sample[:3], reading.node
    events = [row for instance in reading.instances for row in carrier_stats(instance, sample)]
    events += memory_stats(reading.memory, sample)
    if previous is None:
        uptime_ns = _rise(0, reading.uptime_ns)
        return [ProcessInfo(*stamp, node.release, processors=node.schedulers, uptime_ns=uptime_ns), *events]
    collections = _rise(previous.collections, reading.collections)
    time_ns = None
    if reading.all_ticks > previous.all_ticks:
        time_ns = _rise(
            0, (reading.gc_ticks - previous.gc_ticks) * SECOND_NS // node.counter_ticks_per_second
        )
    reclaimed_bytes = _rise(previous.reclaimed_bytes, reading.reclaimed_bytes)
    return [
        *events,
        GcTotals(*stamp, "process", False, collections, time_ns),
        AllocStat(*stamp, gc_count=collections, reclaimed_bytes=reclaimed_bytes),
    ]


def _rise(before: int, after: int) -> int | None:
    """Null where a counter was reset, or the rise is more than an event can hold."""
    return after - before if 0 <= after - before <= MAX_VALUE else None
