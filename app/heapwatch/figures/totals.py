"""The headline figures of a process, a version or a service over a span."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from heapwatch.figures.selection import Selection, Span
from heapwatch.figures.shape import Shape
from heapwatch_core.aggregates.histogram import quantile
from heapwatch_core.aggregates.merge import Query, merge_sql
from heapwatch_core.aggregates.metric_names import ALLOCATED, FLOORS, MAX_HEAP, PAUSES, RESIDENT, TOTAL_TIME
from heapwatch_core.clock import SECOND_NS
from heapwatch_producers.reading.timeline import CLOCK_LABEL
from heapwatch_schemas.envelope import BIASED_LABEL

# Resident memory is among them because it shows that a process which does not collect is still running.
HEADLINE_METRICS = (PAUSES, TOTAL_TIME, ALLOCATED, FLOORS, MAX_HEAP, RESIDENT)

type Row = dict[str, Any]
Basis = Literal["live", "upper_bound"]


@dataclass(frozen=True)
class Pauses(Shape):
    """Single pauses. Where none was reported, the durations are null."""

    count: int = 0
    total_ns: int | None = None
    max_ns: int | None = None
    p50_ns: int | None = None
    p99_ns: int | None = None


@dataclass(frozen=True)
class Floor(Shape):
    """The heap that collections could not free."""

    size_bytes: int
    """The highest reading in the range."""
    max_heap_bytes: int | None
    basis: Basis
    """upper_bound where the old generation was not collected, so that it may still hold garbage."""


@dataclass(frozen=True, kw_only=True)
class Figures(Shape):
    pauses: Pauses = field(default_factory=Pauses)
    stopped_share: float | None = None
    """Time in pauses over time observed, from 0 to 1."""
    allocation_bytes_per_second: float | None = None
    """For several processes, their mean. A biased sample gives none."""
    floor: Floor | None = None


def pauses_of(merged: Row) -> Pauses:
    p50_ns, p99_ns = (
        quantile(merged["buckets"], merged["bucket_counts"], share, merged["min"], merged["max"])
        for share in (0.5, 0.99)
    )
    return Pauses(merged["count"], merged["sum"], merged["max"], p50_ns, p99_ns)


def merged_pauses(query: Query, rows: Selection, key: str, metric: str = PAUSES) -> dict[Any, Pauses]:
    rows = rows.metrics(metric)
    merged = f"SELECT {key}, count, sum, min, max, buckets, bucket_counts FROM ({merge_sql(rows.sql, [key])})"
    return {row[key]: pauses_of(row) for row in query(merged, **rows.parameters)}


def floor_basis(latest_ns: dict[str, int], first_ns: int) -> Basis:
    """A true floor is preferred, unless it stopped in the first half of the readings and is stale."""
    middle_ns = (first_ns + max(latest_ns.values())) // 2
    return "live" if latest_ns.get("live", middle_ns - 1) >= middle_ns else "upper_bound"


def figures_by(
    query: Query, rows: Selection, key: str, processes: Selection, span: Span
) -> dict[Any, Figures]:
    """Figures for each value of the column `key`: process_id, version or service.

    Rates are over the time within `span` for which the `processes` behind the rows were seen.
    """
    pauses = merged_pauses(query, rows, key)
    series: dict[Any, list[Row]] = defaultdict(list)
    for row in rows.metrics(*HEADLINE_METRICS).select(
        query,
        f"""SELECT {key}, metric, labels, sum(sum) AS sum, max(max) AS max,
            min(last_time_ns) AS first_ns, max(last_time_ns) AS last_ns,
            min(start_ns) AS from_ns, max(start_ns + width_ns) AS to_ns
        FROM chosen GROUP BY ALL""",
    ):
        series[row[key]].append(row | {"labels": json.loads(row["labels"])})
    observed = _observed(query, processes, key, span, series)
    return {
        value: _figures(found, pauses.get(value, Pauses()), *observed.get(value, (0, False)))
        for value, found in series.items()
    }


def _observed(
    query: Query, processes: Selection, key: str, span: Span, series: Mapping[Any, Sequence[Row]]
) -> dict[Any, tuple[int, bool]]:
    """For how long, and whether through a biased sample.

    Whole windows are counted, so the time runs to their edges. But where the measurements stop, it stops:
    an old file is "seen" until the day that it is read, since its heartbeats are dated then.
    """
    stretches = []
    for value, rows in series.items():
        to_ns = max(row["to_ns"] for row in rows)
        from_ns = min(span.from_ns, *(row["from_ns"] for row in rows))
        stretches.append(
            (value, from_ns, to_ns if to_ns >= span.to_ns else max(row["last_ns"] for row in rows))
        )
    if not stretches:
        return {}
    keys, froms_ns, tos_ns = map(list, zip(*stretches, strict=True))
    timed = processes.where(
        f"coalesce(labels['{CLOCK_LABEL}'], 'wall') IN ('wall', 'uptime')",
        keys=keys,
        froms=froms_ns,
        tos=tos_ns,
    )
    found = timed.select(
        query,
        f"""SELECT key, bool_or(map_contains(labels, '{BIASED_LABEL}')) AS is_biased,
            sum(greatest(least(last_seen_ns, to_ns) - greatest(first_seen_ns, from_ns), 0)) AS observed_ns
        FROM chosen JOIN (SELECT unnest($keys) AS key, unnest($froms) AS from_ns, unnest($tos) AS to_ns)
            ON key = {"id" if key == "process_id" else key}
        GROUP BY ALL""",
    )
    return {row["key"]: (row["observed_ns"], row["is_biased"]) for row in found}


def _figures(series: Sequence[Row], pauses: Pauses, observed_ns: int, is_biased: bool) -> Figures:
    totals_ns = [
        row["sum"] for row in series if row["metric"] == TOTAL_TIME and row["labels"].get("stops_world")
    ]
    allocated = [row["sum"] for row in series if row["metric"] == ALLOCATED and not is_biased]
    # A process that has both reports the same pauses twice.
    stopped_ns = max(pauses.total_ns or 0, sum(totals_ns)) if pauses.count or totals_ns else None
    # Under a second, or shorter than its own pauses, the time observed is only that between a few reports.
    has_rates = observed_ns >= max(SECOND_NS, stopped_ns or 0)
    return Figures(
        pauses=pauses,
        stopped_share=stopped_ns / observed_ns if has_rates and stopped_ns is not None else None,
        allocation_bytes_per_second=sum(allocated) * SECOND_NS / observed_ns
        if has_rates and allocated
        else None,
        floor=_floor(series),
    )


def _floor(series: Sequence[Row]) -> Floor | None:
    floors = {row["labels"].get("basis"): row for row in series if row["metric"] == FLOORS}
    if not floors:
        return None
    first_ns = min(row["first_ns"] for row in floors.values())
    basis = floor_basis({basis: row["last_ns"] for basis, row in floors.items()}, first_ns)
    max_heap_bytes = max((row["max"] for row in series if row["metric"] == MAX_HEAP), default=None)
    return Floor(floors[basis]["max"], max_heap_bytes, basis) if basis in floors else None
