"""The measures by which processes and releases are compared."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from heapwatch_alerts.conditions import IS_LIVE, STOPS_WORLD
from heapwatch_alerts.rules.rule import MEBIBYTE
from heapwatch_alerts.scope import Row, total
from heapwatch_alerts.wording import duration, percent, size
from heapwatch_core.aggregates.metric_names import ALLOCATED, FLOORS, PAUSES, TOTAL_COLLECTIONS, TOTAL_TIME
from heapwatch_core.clock import MILLISECOND_NS, SECOND_NS


class _Measure(NamedTuple):
    words: str
    say: Callable[[float], str]
    # A smaller difference matters to nobody, whatever the ratio.
    least_difference: float


MEASURES = {
    "floor_bytes": _Measure("floor", size, 16 * MEBIBYTE),
    "allocated_bytes_per_second": _Measure("allocation", lambda rate: f"{size(rate)}/s", 5 * MEBIBYTE),
    "mean_pause_ns": _Measure("mean pause", duration, 10 * MILLISECOND_NS),
    "stopped_share": _Measure("share of time stopped", percent, 0.02),
}
METRICS = [PAUSES, TOTAL_TIME, TOTAL_COLLECTIONS, ALLOCATED, FLOORS]


def measures_sql(least_samples: int) -> str:
    """SQL for the measures over rows that have `span_ns`. Each is null without enough samples."""
    stopped_ns = f"coalesce(sum({total(PAUSES)}), sum({total(TOTAL_TIME, STOPS_WORLD)}))"
    pauses = f"coalesce(sum({total(PAUSES, column='count')}), sum({total(TOTAL_COLLECTIONS, STOPS_WORLD)}))"
    reports = f"sum({total(ALLOCATED, column='count')})"
    return f"""
        if({pauses} >= {least_samples}, {stopped_ns} / {pauses}, NULL) AS mean_pause_ns,
        if({pauses} >= {least_samples}, {stopped_ns} / any_value(span_ns), NULL) AS stopped_share,
        if({reports} >= {least_samples}, sum({total(ALLOCATED)}) / any_value(span_ns) * {SECOND_NS}, NULL)
            AS allocated_bytes_per_second,
        if(count({total(FLOORS, IS_LIVE)}) > 0, min({total(FLOORS, column="min")}), NULL) AS floor_bytes,
        min({total(FLOORS, column="min")}) AS floor_bound_bytes"""


def usual_values(rows: Sequence[Row], measure: str) -> list[float]:
    """To be compared against, an upper bound on the floor will do."""
    column = "floor_bound_bytes" if measure == "floor_bytes" else measure
    return [row[column] for row in rows if row[column] is not None]


def exceeds(value: float, usual: float, factor: float, measure: str) -> bool:
    return value >= factor * usual and value - usual >= MEASURES[measure].least_difference
