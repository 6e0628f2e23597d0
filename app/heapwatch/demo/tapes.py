"""Reads the packaged recordings. tests/workloads/demo has the programs that made them."""

import lzma
from functools import cache
from pathlib import Path
from typing import NamedTuple

from heapwatch_core.clock import MINUTE_NS, SECOND_NS
from heapwatch_producers.reading.files import read_paths
from heapwatch_schemas.envelope import SYNTHETIC_LABEL, Batch
from heapwatch_schemas.events import Event, MemoryStat, ProcessExit, ProcessInfo, SourceStatus

RECORDINGS = Path(__file__).with_name("recordings")
# The programs ran for 25 minutes. Their last collection, at exit, is left out.
RUN_NS = 25 * MINUTE_NS - 20 * SECOND_NS
_HEARTBEAT_NS = 10 * SECOND_NS
_TRACE_MINUTES = {"art-trace-1": 3, "art-trace-2": 9, "art-trace-3": 15}


class Tape(NamedTuple):
    runtime: str
    labels: dict[str, str]
    # In order. Their times count from the start of the run.
    events: list[Event]


@cache
def tape(name: str) -> Tape:
    batches = _read(name)
    runtime, labels = batches[0].process.runtime, dict(batches[0].process.labels)
    # These would name a folder of this machine, and a process that is not on it.
    for label in ("log.file.path", "process.pid"):
        labels.pop(label, None)
    events = [event for batch in batches for event in batch.events]
    is_wall = any(event.clock == "wall" for event in events if not isinstance(event, ProcessInfo))
    start_ns = min(event.time for event in events if event.time) if is_wall else 0
    events = [
        event._replace(time=0 if isinstance(event, ProcessInfo) else _since(event, start_ns))
        for event in events
    ]
    if runtime == "art":
        labels[SYNTHETIC_LABEL] = "true"
        for trace, minutes in _TRACE_MINUTES.items():
            events += [
                event._replace(time=minutes * MINUTE_NS) for batch in _read(trace) for event in batch.events
            ]
    else:
        readings = lzma.decompress((RECORDINGS / f"{name}.resident.xz").read_bytes()).splitlines()
        events += [
            MemoryStat(0, int(second) * SECOND_NS, "wall", int(size))
            for second, size in map(bytes.split, readings)
        ]
    events += [
        SourceStatus(0, time_ns, "wall", f"{name}.xz", "replay", "following", 0)
        for time_ns in range(0, RUN_NS, _HEARTBEAT_NS)
    ]
    in_run = sorted((event for event in events if time_of(event) < RUN_NS), key=time_of)
    return Tape(runtime, labels, [*in_run, ProcessExit(0, RUN_NS, "wall", "clean")])


def time_of(event: Event) -> int:
    return event.time or 0


def _since(event: Event, start_ns: int) -> int:
    return max(time_of(event) - start_ns, 0)


@cache
def _read(name: str) -> list[Batch]:
    return list(read_paths([RECORDINGS / f"{name}.xz"], lambda note: None, lambda size_bytes: None))
