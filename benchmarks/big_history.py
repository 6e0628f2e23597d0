"""Builds a seeded, generated history of a large fleet of G1 JVMs, laid out as upkeep would leave it.

    python -m benchmarks.big_history DATA_DIR --processes 10000 --hours 24

The history ends now. Every process is healthy, and makes 50 series from a collection every 2.5 s.
"""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby, pairwise
from pathlib import Path

import click
import numpy as np
import pyarrow as pa

from heapwatch_core.aggregates.histogram import bucket_of
from heapwatch_core.aggregates.merge import merge_sql
from heapwatch_core.aggregates.rows import PROCESS_SCHEMA, ROW_SCHEMA, SERIES_SCHEMA, WindowParts
from heapwatch_core.clock import HOUR_NS, MILLISECOND_NS, SECOND_NS
from heapwatch_sinks.history import intake
from heapwatch_sinks.history.store import History
from heapwatch_sinks.history.tables import OF_PROCESSES, OF_SERVICES, TIERS, TOTAL_KEYS, Tier, as_totals
from heapwatch_sinks.history.upkeep import Upkeep
from heapwatch_sinks.settings import SinkSettings

WINDOW_NS = 10 * SECOND_NS
COLLECTION_NS = 2500 * MILLISECOND_NS
MIB = 1 << 20
PAUSE = "GcPause.duration_ns"


def _series() -> list[tuple[str, str, int]]:
    """Each series with its usual value."""
    pause = {"cause": "G1 Evacuation Pause", "kind": "young", "resolution_ns": 1000}
    source = {"channel": "jvm-unified", "source": "/var/log/gc.log", "state": "following"}
    series = [
        (PAUSE, pause, 8 * MILLISECOND_NS),
        ("GcPause.heap_before_bytes", pause, 900 * MIB),
        ("GcPause.heap_after_bytes", pause, 300 * MIB),
        *((f"GcCpu.{name}_ns", {}, 20 * MILLISECOND_NS) for name in ("user", "system", "real")),
        ("AllocStat.allocated_bytes", {}, 600 * MIB),
        ("AllocStat.reclaimed_bytes", {}, 600 * MIB),
        ("AllocStat.promoted_bytes", {}, MIB),
        ("AllocStat.gc_count", {}, 1),
        ("HeapFloor.live_bytes", {"basis": "live"}, 280 * MIB),
        ("HeapFloor.max_bytes", {"basis": "live"}, 2048 * MIB),
        ("MemoryStat.resident_bytes", {}, 1500 * MIB),
        ("MemoryStat.cgroup_bytes", {}, 1600 * MIB),
        ("MemoryStat.cgroup_limit_bytes", {}, 4096 * MIB),
        ("SourceStatus.lag_bytes", source, 0),
        ("TenuringThreshold.threshold", {}, 15),
        ("TenuringThreshold.max_threshold", {}, 15),
        ("TenuringThreshold.desired_survivor_bytes", {}, 40 * MIB),
    ]
    for name in ("eden", "survivor", "old", "humongous", "metaspace"):
        series.append(("GenerationStat.live_bytes", {"generation": name}, 80 * MIB))
    for name in ("eden", "heap", "metaspace"):
        series.append(("GenerationStat.capacity_bytes", {"generation": name}, 700 * MIB))
    for age in range(1, 13):
        labels = {"age": age, "paired": age > 1}
        series.append(("TenuringDistribution.size_bytes", labels, 12 * MIB // age))
        if age > 1:
            series.append(("TenuringDistribution.previous_size_bytes", labels, 12 * MIB // (age - 1)))
    return sorted(
        (metric, json.dumps(labels, separators=(",", ":")), usual) for metric, labels, usual in series
    )


SERIES = _series()
_SERIES_TABLE = pa.table([[row[0] for row in SERIES], [row[1] for row in SERIES]], schema=SERIES_SCHEMA)
_USUAL = np.array([row[2] for row in SERIES], np.float64)
_IS_FIXED = np.array([usual < 16 or "max_" in metric or "limit" in metric for metric, _, usual in SERIES])


class GeneratedFleet:
    """Processes in services of 100, on hosts of 10."""

    def __init__(self, processes: int, seed: int = 1) -> None:
        self._random = np.random.default_rng(seed)
        self._ids = self._random.integers(1, 2**63, processes)
        for first in range(0, processes, 100):
            self._ids[first : first + 100].sort()
        self._scale = self._random.uniform(0.9, 1.1, processes)
        self._describe()

    def _describe(self) -> None:
        records = [
            {
                "id": process_id,
                "runtime": "jvm",
                "service": f"service-{slot // 100:04}",
                "version": f"1.{slot % 2}",
                "host": f"host-{slot % max(len(self._ids) // 10, 1):04}",
                "labels": {"heapwatch.synthetic": "true", "k8s.pod.name": f"pod-{process_id:x}"},
            }
            for slot, process_id in enumerate(self._ids.tolist())
        ]
        self.processes = pa.Table.from_pylist(records, PROCESS_SCHEMA)

    def replace(self, share: float) -> None:
        slots = self._random.choice(len(self._ids), round(len(self._ids) * share), replace=False)
        self._ids[slots] = self._random.integers(1, 2**63, len(slots))
        self._describe()

    def window(self, start_ns: int, partitions: int = 6) -> list[WindowParts]:
        """One window of every process, as the workers would close it."""
        slots, series = np.arange(len(self._ids)), np.arange(len(SERIES))
        return [
            self._parts(*_grid(series, slots[first::partitions], np.array([start_ns])), WINDOW_NS)
            for first in range(min(partitions, len(slots)))
        ]

    def stretch(self, starts_ns: np.ndarray, width_ns: int) -> Iterator[WindowParts]:
        """Many windows of every process, in the history's own order."""
        for _, indexes in groupby(range(len(SERIES)), lambda index: SERIES[index][0]):
            series = np.array(list(indexes))
            step = max(1_000_000 // (len(series) * len(starts_ns)) // 100, 1) * 100
            for first in range(0, len(self._ids), step):
                slots, of_series, start_ns = _grid(
                    np.arange(len(self._ids))[first:][:step], series, starts_ns
                )
                yield self._parts(of_series, slots, start_ns, width_ns)

    def _parts(
        self, series: np.ndarray, slots: np.ndarray, start_ns: np.ndarray, width_ns: int
    ) -> WindowParts:
        size, random = len(series), self._random
        usual_count = width_ns // COLLECTION_NS
        count = usual_count + random.integers(-1, 2, size)
        is_pause = series == [row[0] for row in SERIES].index(PAUSE)
        noise = np.where(_IS_FIXED[series], 0, np.where(is_pause, 0.6, 0.15))
        middle = _USUAL[series] * np.where(noise, self._scale[slots], 1)
        least = (middle * (1 - noise * random.uniform(0.2, 1, size))).astype(np.int64)
        greatest = (middle * (1 + noise * random.uniform(0.2, 1, size))).astype(np.int64)

        def between() -> np.ndarray:
            return least + ((greatest - least) * random.random(size)).astype(np.int64)

        last_time_ns = start_ns + width_ns - random.integers(1, 2500, size) * MILLISECOND_NS
        gc_id = last_time_ns // COLLECTION_NS % 1_000_000 + slots * 7919 % 100_000
        columns = {
            "process_id": self._ids[slots],
            "series": series.astype(np.int32),
            "start_ns": start_ns,
            "future": np.zeros(size, bool),
            "count": count,
            "sum": least + greatest + ((between() + between()) * (count - 2) // 2),
            "min": least,
            "max": greatest,
            "last": between(),
            "last_time_ns": last_time_ns,
            "last_id": gc_id,
            "max_time_ns": pa.array(last_time_ns, mask=~is_pause),
            "max_id": pa.array(gc_id, mask=~is_pause),
        } | _histograms(np.where(is_pause, count, 0), least, greatest)
        return WindowParts(width_ns, self.processes, _SERIES_TABLE, pa.table(columns, schema=ROW_SCHEMA))


def _grid(*axes: np.ndarray) -> list[np.ndarray]:
    return [axis.ravel() for axis in np.meshgrid(*axes, indexing="ij")]


def _histograms(count: np.ndarray, least: np.ndarray, greatest: np.ndarray) -> dict[str, pa.Array]:
    """Spreads each count evenly over the buckets from the least value to the greatest."""
    first = bucket_of(least)
    span = bucket_of(greatest) - first
    used = np.minimum(count, span + 1)
    offsets = np.concatenate([[0], np.cumsum(used)]).astype(np.int32)
    row = np.repeat(np.arange(len(count)), used)
    place = np.arange(len(row)) - offsets[row]
    buckets = first[row] + place * span[row] // np.maximum(used[row] - 1, 1)
    counts = count[row] // used[row] + (place < count[row] % used[row])
    return {
        "buckets": pa.ListArray.from_arrays(offsets, buckets.astype(np.int32)),
        "bucket_counts": pa.ListArray.from_arrays(offsets, counts),
    }


def _fill_tier(history: History, fleet: GeneratedFleet, tier: Tier, from_ns: int, until_ns: int) -> None:
    width_ns = tier.width_ns or WINDOW_NS
    for stretch_ns in range(from_ns // tier.stretch_ns * tier.stretch_ns, until_ns, tier.stretch_ns):
        starts_ns = np.arange(stretch_ns, min(stretch_ns + tier.stretch_ns, until_ns), width_ns)
        if not (starts_ns := starts_ns[starts_ns >= from_ns]).size:
            continue
        with history.transaction() as cursor:
            for part in fleet.stretch(starts_ns, width_ns):
                cursor.register("new_rows", intake.described_rows([part])[0])
                cursor.execute(f"""
                    INSERT INTO {OF_PROCESSES.table(tier)} BY NAME
                    SELECT * EXCLUDE (version, runtime) FROM new_rows;
                    INSERT INTO {OF_SERVICES.table(tier)} BY NAME
                    FROM ({merge_sql("new_rows", OF_SERVICES.keys)}) ORDER BY {", ".join(OF_SERVICES.keys)}
                """)


def build(history: History, fleet: GeneratedFleet, hours: float, now_ns: int) -> None:
    """Fills an empty history with the `hours` up to `now_ns`."""
    from_ns, upkeep = now_ns - round(hours * HOUR_NS), Upkeep(history, SinkSettings())
    ends_ns = [upkeep.until_ns(tier, now_ns) for tier in reversed(TIERS[1:])]
    for tier, (start_ns, end_ns) in zip(reversed(TIERS), pairwise([from_ns, *ends_ns]), strict=False):
        _fill_tier(history, fleet, tier, max(start_ns, from_ns), end_ns)
    with history.transaction() as cursor:
        totals = merge_sql(f"({as_totals('service_windows')})", TOTAL_KEYS, wide_sum=True)
        cursor.execute(f"INSERT INTO stored.totals BY NAME {totals}")
    for start_ns in range(ends_ns[-1], now_ns - WINDOW_NS + 1, WINDOW_NS):
        history.store(fleet.window(start_ns))
    with history.cursor() as cursor:
        cursor.execute(f"UPDATE processes SET first_seen_ns = {from_ns}; CHECKPOINT")


@click.command(help=__doc__)
@click.argument("data_dir", type=click.Path(file_okay=False, path_type=Path))
@click.option("--processes", default=10_000, show_default=True)
@click.option("--hours", default=24.0, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(data_dir: Path, processes: int, hours: float, seed: int) -> None:
    path = data_dir / "history.duckdb"
    if path.exists():
        raise click.UsageError(f"{path} exists already")
    data_dir.mkdir(parents=True, exist_ok=True)
    with closing(History(path)) as history:
        build(history, GeneratedFleet(processes, seed), hours, time.time_ns())
        rows = history.query("SELECT count(*) AS rows FROM windows")[0]["rows"]
    size = path.stat().st_size
    print(f"{rows:,} rows in {size / 1e6:,.0f} MB: {size / processes / 1e6:.2f} MB a process")


if __name__ == "__main__":
    main()
