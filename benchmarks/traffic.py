"""A fleet's envelopes, with the events of a real G1 log. Each process reads that log from a seeded place."""

import subprocess
from collections import Counter
from collections.abc import Iterator
from functools import cache

import numpy as np
import pyarrow as pa

from benchmarks.measuring import BUILD
from heapwatch_producers.reading.files import read_paths
from heapwatch_schemas.catalog import message_schema
from heapwatch_streams.avro_arrow import AvroCodec
from heapwatch_streams.tables import Integers, event_table
from tests.support.envelopes import HEADER
from tests.support.processes import REPOSITORY

_PROCESSES_PER_SERVICE = 50


@cache
def _pool() -> tuple[int, dict[str, tuple[pa.Table, Integers]]]:
    """The log's event count, and each type's events with their places among them all."""
    log = BUILD / "g1-sample.log"
    if not log.exists():
        flags = ["-Xmx256m", "-Xmn24m", "-XX:+UseG1GC", f"-Xlog:gc*,gc+age=trace:file={log}::filecount=0"]
        subprocess.run(["java", *flags, REPOSITORY / "tests/workloads/jvm/Churn.java", "2000"], check=True)
    events = [event for batch in read_paths([log], print, lambda size: None) for event in batch.events]
    by_type = {}
    for kind in {type(event) for event in events}:
        places = [place for place, event in enumerate(events) if type(event) is kind]
        by_type[kind.__name__] = event_table([events[place] for place in places]), np.array(places)
    return len(events), by_type


class Traffic:
    def __init__(self, processes: int, seed: int) -> None:
        self._chance = np.random.default_rng(seed)
        self._codec = AvroCodec(message_schema("Envelope"))
        self.events_by_type: Counter[str] = Counter()
        self.ids = np.zeros(processes, np.int64)
        self._positions, self._places = np.zeros_like(self.ids), np.zeros_like(self.ids)
        self.replace(np.arange(processes))

    def replace(self, slots: Integers) -> None:
        """New processes take these slots."""
        self.ids[slots] = self._chance.integers(1, 2**63 - 1, len(slots))
        self._positions[slots] = 0
        self._places[slots] = self._chance.integers(0, _pool()[0], len(slots))

    def round(self, events: int, per_host: int, time_ns: int, spread_ns: int) -> Iterator[tuple[int, bytes]]:
        """A message from each host, with `events` more events of each of its `per_host` processes."""
        size, (pool_size, pool) = len(self.ids), _pool()
        self._places[self._places + events > pool_size] = 0
        hosts = np.arange(size) // per_host
        times_ns = time_ns + np.arange(size) * spread_ns // size
        batch_type = self._codec.arrow_schema.field("batches").type.value_type
        columns = {
            "process": self.processes(hosts).cast(batch_type.field("process").type),
            "segment": pa.array(self.ids),
            "after": pa.array(self._positions),
            "through": pa.array(self._positions + events),
        }
        for field in list(batch_type)[len(columns) :]:
            offsets, values = np.zeros(size + 1, np.int32), pa.array([], field.type.value_type)
            if field.name in pool:
                offsets, values = self._events(*pool[field.name], events, times_ns, field.type.value_type)
            self.events_by_type[field.name] += len(values)
            columns[field.name] = pa.ListArray.from_arrays(offsets, values, field.type)
        batches = pa.StructArray.from_arrays(list(columns.values()), fields=list(batch_type))
        host_offsets = np.searchsorted(hosts, np.arange(hosts[-1] + 2)).astype(np.int32)
        envelopes = pa.ListArray.from_arrays(host_offsets, batches, self._codec.arrow_schema.field(0).type)
        bodies = self._codec.encode(pa.RecordBatch.from_arrays([envelopes], schema=self._codec.arrow_schema))
        self._positions, self._places = self._positions + events, self._places + events
        return enumerate(HEADER + body for body in bodies)

    def processes(self, hosts: Integers) -> pa.StructArray:
        size = len(hosts)
        services = np.arange(size) % max(size // _PROCESSES_PER_SERVICE, 1)
        pids = pa.array(self.ids % 30_000).cast(pa.string())
        columns = {
            "id": pa.array(self.ids),
            "runtime": pa.repeat("jvm", size),
            "service": pa.array(np.char.add("service-", services.astype(str))),
            "version": pa.repeat("1.0", size),
            "host": pa.array(np.char.add("host-", hosts.astype(str))),
            "labels": pa.MapArray.from_arrays(
                np.arange(size + 1, dtype=np.int32), pa.repeat("process.pid", size), pids
            ),
        }
        return pa.StructArray.from_arrays(list(columns.values()), list(columns))

    def _events(
        self, table: pa.Table, places: Integers, events: int, times_ns: Integers, event_type: pa.StructType
    ) -> tuple[np.ndarray, pa.StructArray]:
        first, last = np.searchsorted(places, self._places), np.searchsorted(places, self._places + events)
        offsets = np.concatenate([[0], np.cumsum(last - first)])
        slot = np.repeat(np.arange(len(first)), last - first)
        rows = first[slot] + np.arange(len(slot)) - offsets[slot]
        columns = dict(zip(table.column_names, table.take(rows).columns, strict=True))
        arrays = {name: column.combine_chunks() for name, column in columns.items()} | {
            "position": pa.array(self._positions[slot] + places[rows] - self._places[slot] + 1),
            "time": pa.array(times_ns[slot]),
            "clock": pa.repeat("wall", len(slot)),
        }
        return offsets.astype(np.int32), pa.StructArray.from_arrays(
            list(arrays.values()), fields=list(event_type)
        )
