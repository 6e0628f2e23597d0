"""Everything that the fleet will send, encoded beforehand with the times at which it will be sent."""

import time
from typing import NamedTuple

import numpy as np

from benchmarks.traffic import Traffic
from heapwatch_core.clock import SECOND_NS
from heapwatch_schemas.envelope import Batch, Process, stable_id
from heapwatch_schemas.events import Event, GcPause, MemoryStat, ProcessExit, SourceStatus
from tests.support.envelopes import envelope

PROCESSES_PER_HOST = 10
_EVENTS_PER_PROCESS_SECOND = 10
_REPLACED_PER_MINUTE = 0.1
_WARM_UP_SECONDS = 30
_WINDOW_NS = 10 * SECOND_NS
_GIB = 1 << 30


class Script(NamedTuple):
    start_ns: int
    # For each second, its messages by host.
    seconds: list[list[tuple[int, bytes]]]
    # When each service's one long pause ended.
    long_pauses_ns: dict[str, int]
    pauses: int


class _Writer:
    def __init__(self, processes: int, seed: int) -> None:
        self.traffic, self._chance = Traffic(processes, seed), np.random.default_rng(seed)
        self._hosts = np.arange(processes) // PROCESSES_PER_HOST
        self._polled_ns = [-1] * processes
        self.long_pauses_ns: dict[str, int] = {}

    def second(self, time_ns: int, with_long_pause: bool) -> list[tuple[int, bytes]]:
        size = len(self._hosts)
        messages = list(
            self.traffic.round(_EVENTS_PER_PROCESS_SECOND, PROCESSES_PER_HOST, time_ns, SECOND_NS)
        )
        leaving = self._chance.choice(size, round(size * _REPLACED_PER_MINUTE / 60), replace=False)
        others = self._polled(time_ns) | {
            slot: [ProcessExit(time_ns, time_ns + slot * SECOND_NS // size, "wall", "clean")]
            for slot in leaving.tolist()
        }
        described = self.traffic.processes(self._hosts)
        slot = int(self._chance.integers(size))
        while with_long_pause and described[slot]["service"].as_py() in self.long_pauses_ns:
            slot = int(self._chance.integers(size))
        if with_long_pause:
            end_ns = time_ns + slot * SECOND_NS // size
            self.long_pauses_ns[described[slot]["service"].as_py()] = end_ns
            others.setdefault(slot, []).append(GcPause(time_ns, end_ns, "wall", SECOND_NS, 1000, "full"))

        by_host: dict[int, list[Batch]] = {}
        for (slot, events), fields in zip(
            others.items(), described.take(list(others)).to_pylist(), strict=True
        ):
            process = Process(**fields | {"labels": dict(fields["labels"])})
            batch = Batch(process, stable_id(process.id, "polled"), self._polled_ns[slot], time_ns, events)
            self._polled_ns[slot] = time_ns
            by_host.setdefault(slot // PROCESSES_PER_HOST, []).append(batch)
        self.traffic.replace(leaving)
        return sorted(messages + [(host, envelope(batches)) for host, batches in by_host.items()])

    def _polled(self, time_ns: int) -> dict[int, list[Event]]:
        """What an agent adds to a log's events: memory every 10 s, and a heartbeat every 30 s."""
        turns = self._hosts + time_ns // SECOND_NS
        polled: dict[int, list[Event]] = {}
        for slot in np.flatnonzero(turns % 10 == 0).tolist():
            stamp = time_ns, time_ns + slot * SECOND_NS // len(turns), "wall"
            resident_bytes = _GIB + int(self._chance.integers(4096)) * 4096
            polled[slot] = [MemoryStat(*stamp, resident_bytes, resident_bytes + _GIB // 8, 4 * _GIB)]
            if turns[slot] % 30 == 0:
                polled[slot].append(SourceStatus(*stamp, "/var/log/gc.log", "jvm-unified", "following", 0))
        return polled


def write_script(processes: int, seconds: int, seed: int) -> Script:
    """It starts a little after the encoding ends, which a trial of a few seconds foretells."""
    trial = _Writer(processes, seed)
    trial.second(0, False)
    began_ns = time.monotonic_ns()
    for second in range(5):
        trial.second(second * SECOND_NS, False)
    encoding_ns = (time.monotonic_ns() - began_ns) // 5 * seconds
    start_ns = ((time.time_ns() + encoding_ns * 3 // 2) // _WINDOW_NS + 1) * _WINDOW_NS

    writer = _Writer(processes, seed)
    services = len(writer.traffic.processes(np.zeros(processes, np.int64)).field("service").unique())
    measured = np.arange(_WARM_UP_SECONDS, seconds)
    long_seconds = set(np.random.default_rng(seed).permutation(measured)[:services].tolist())
    messages = [
        writer.second(start_ns + second * SECOND_NS, second in long_seconds) for second in range(seconds)
    ]
    if time.time_ns() > start_ns:
        raise RuntimeError("the encoding ended after the time that it was made for: is the machine idle?")
    pauses = writer.traffic.events_by_type["GcPause"] + len(writer.long_pauses_ns)
    return Script(start_ns, messages, writer.long_pauses_ns, pauses)
