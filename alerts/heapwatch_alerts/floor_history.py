"""Reads floors and the heap's limits from the history."""

from collections.abc import Iterable

from heapwatch_alerts.conditions import IS_LIVE
from heapwatch_alerts.floors import (
    LEAST_GROWTH_BYTES,
    LEAST_GROWTH_SHARE,
    LOOKBACK_SECONDS,
    Floor,
    Limits,
    Trend,
)
from heapwatch_alerts.levels import levels, means, running_totals
from heapwatch_alerts.scope import Scope, label, nanoseconds, total
from heapwatch_core.aggregates.merge import Query
from heapwatch_core.aggregates.metric_names import ALLOCATED, CENSUS, FLOORS, MAX_HEAP, PAUSES


def heap_limits(scope: Scope, seconds: float, process_ids: Iterable[int] | None) -> str:
    """SQL for the fields of each process's Limits."""
    metrics = [MAX_HEAP, "ProcessInfo.max_heap_bytes", "GenerationStat.capacity_bytes"]
    capacity = total(metrics[2], f"runtime = 'jvm' AND {label('generation')} = 'heap'", "max")
    return f"""(SELECT process_id, nullif(max(max) FILTER (metric != '{metrics[2]}'), 0) AS max_bytes,
        nullif(max({capacity}), 0) AS capacity_bytes
        FROM {scope.rows(metrics, seconds, process_ids)} GROUP BY ALL)"""


def census_totals(rows: str) -> str:
    """SQL for the size of each whole census among `rows`, with the columns that `levels` needs."""
    return f"""(SELECT process_id, first_seen_ns, to_ns, 'census' AS name, last_time_ns AS time_ns,
            sum(last) AS value
        FROM (FROM {rows} QUALIFY last_time_ns = max(last_time_ns) OVER (PARTITION BY process_id, start_ns))
        GROUP BY process_id, first_seen_ns, to_ns, last_time_ns, last_id)"""


def read_floors(scope: Scope, seconds: float, process_ids: list[int]) -> dict[int, Floor]:
    source = means(scope.rows([FLOORS], seconds, process_ids), f"if({IS_LIVE}, 'live', 'upper')")
    source = (
        f"(FROM {source} UNION ALL BY NAME FROM {census_totals(scope.rows([CENSUS], seconds, process_ids))})"
    )
    totals = running_totals(scope, scope.rows([ALLOCATED, PAUSES], seconds, process_ids))
    limits = {
        row["process_id"]: Limits(row["max_bytes"], row["capacity_bytes"])
        for row in scope.select(f"FROM {heap_limits(scope, seconds, process_ids)}")
    }
    return {
        process_id: Floor(
            max(
                (named[name] for name in ("live", "census") if name in named),
                key=lambda series: len(series.seconds),
                default=None,
            ),
            named.get("upper"),
            totals.get(process_id, {}).get(ALLOCATED),
            totals.get(process_id, {}).get(PAUSES),
            limits.get(process_id, Limits()),
        )
        for process_id, named in levels(scope, source).items()
    }


def floor_trend(query: Query, process_id: int, to_ns: int | None = None) -> Trend | None:
    """Where one process's floor is heading as of `to_ns`, or of its end. None if it is not rising."""
    scope = Scope(query, to_ns, fresh_ns=nanoseconds(LOOKBACK_SECONDS))
    floor = read_floors(scope, LOOKBACK_SECONDS, [process_id]).get(process_id)
    rise = floor and floor.rise(LEAST_GROWTH_BYTES, LEAST_GROWTH_SHARE, finished=to_ns is None)
    if not floor or not rise:
        return None
    [process] = scope.select("SELECT to_ns FROM judged WHERE process_id = $id", id=process_id)
    return floor.trend(rise, process["to_ns"])
