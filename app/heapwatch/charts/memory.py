"""A process's heap, resident memory and allocation."""

from collections.abc import Iterator

from heapwatch.charts.model import Chart, Series
from heapwatch.charts.timeline import Timeline, drawn, levels, rates
from heapwatch_alerts.floors import Trend
from heapwatch_core.aggregates.metric_names import (
    ALLOCATED,
    CONTAINER_LIMIT,
    CONTAINER_USE,
    FLOORS,
    MAX_HEAP,
    RESIDENT,
)

METRICS = (
    *(f"{event}.heap_{when}_bytes" for event in ("GcPause", "GcCycle") for when in ("before", "after")),
    *(FLOORS, MAX_HEAP, "ProcessInfo.max_heap_bytes", "GenerationStat.live_bytes"),
    *(f"MemoryStat.{name}_bytes" for name in ("resident", "cgroup", "cgroup_limit")),
    *(ALLOCATED, "AllocStat.promoted_bytes", "AllocStat.reclaimed_bytes", "AllocStat.allocated_objects"),
)


def heap_chart(timeline: Timeline, trend: Trend | None, runtime: str) -> Chart:
    # A BEAM collection's sizes are those of one Erlang process, not of the node.
    events = ["GcPause"] if runtime == "beam" else ["GcPause", "GcCycle"]
    before, after = (
        [cell for event in events for cell in timeline.cells(f"{event}.heap_{when}_bytes")]
        for when in ("before", "after")
    )
    live, bounds = (timeline.cells(FLOORS, basis=basis) for basis in ("live", "upper_bound"))
    if runtime == "beam":
        # It collects one small process at a time, so little of what a node holds is garbage.
        live, bounds = bounds, []
    floor = drawn("Floor", "line", levels(live, min))
    series = [
        *(floor or drawn("Floor, at most", "line", levels(bounds, min))),
        *drawn("Before collections", "faint", levels(before, max)),
    ]
    afterwards = drawn("After collections", "faint", levels(after or bounds, min))
    series += [each for each in afterwards if not series or each.y != series[0].y]
    return Chart(
        id="heap",
        title="Heap",
        note="The floor is what collections could not free. A level floor is healthy; one that keeps rising "
        "is a leak." + ("" if floor else " The old generation was not collected, so garbage may be in it."),
        unit="bytes",
        series=[*series, *_forecast(trend)] if series else [],
        limits=_limit(timeline, "Maximum heap", MAX_HEAP, "ProcessInfo.max_heap_bytes"),
        evidence_for=("HeapLeak", "HeapNearlyFull", "OutOfMemory", "FullGcStorm", "AllocationFailure"),
    )


def _forecast(trend: Trend | None) -> list[Series]:
    """It looks no further ahead than the rise has lasted, so that the data keeps half of the chart."""
    if trend is None:
        return []
    length_ns = trend.to_ns - trend.from_ns
    ahead_ns = (
        length_ns if trend.full_at_ns is None else max(min(trend.full_at_ns - trend.to_ns, length_ns), 0)
    )
    end_bytes = trend.to_bytes + trend.bytes_per_second * ahead_ns / 1e9
    return drawn("Forecast", "dashed", {trend.to_ns: trend.to_bytes, trend.to_ns + ahead_ns: end_bytes})


def _limit(timeline: Timeline, name: str, *metrics: str) -> dict[str, int]:
    limit_bytes = timeline.latest(*metrics)
    return {name: limit_bytes} if limit_bytes else {}


def resident_chart(timeline: Timeline) -> Chart:
    return Chart(
        id="resident",
        title="Resident memory",
        note="What the operating system has given it. If this rises while the heap does not, the growth is "
        "outside the heap. At the container's limit it is killed.",
        unit="bytes",
        series=[
            *drawn("Process", "line", levels(timeline.cells(RESIDENT), max)),
            *drawn("Its container", "line", levels(timeline.cells(CONTAINER_USE), max)),
        ],
        limits=_limit(timeline, "Container limit", CONTAINER_LIMIT),
        evidence_for=("MemoryLimitNear", "OutOfMemory"),
    )


def allocation_charts(timeline: Timeline, *, is_biased: bool) -> Iterator[Chart]:
    allocation = Chart(
        id="allocation",
        title="Allocation",
        note="Faster allocation means more frequent collections. What is promoted to the old generation "
        "costs the most to collect.",
        unit="bytes_per_second",
        series=[
            *drawn("Allocated", "line", rates(timeline.cells(ALLOCATED))),
            *drawn("Promoted", "line", rates(timeline.cells("AllocStat.promoted_bytes"))),
            *drawn("Reclaimed", "faint", rates(timeline.cells("AllocStat.reclaimed_bytes"))),
        ],
        evidence_for=("PrematurePromotion",),
    )
    # Between the reports of a biased sample lie others that were never made.
    if not is_biased:
        yield allocation
    yield Chart(
        id="objects",
        title="Objects allocated",
        note="As counted by each trace.",
        unit="count",
        series=drawn("Objects", "points", levels(timeline.cells("AllocStat.allocated_objects"), max)),
    )
    generations = timeline.cells_by(
        "GenerationStat.live_bytes", lambda labels: labels.get("generation", "other")
    )
    if generations.keys() <= {"heap"} and timeline.cells(FLOORS):
        return
    if "old" in generations:
        # The whole heap is reported only by collections that name no generation, so it would seem level.
        generations.pop("heap", None)
    yield Chart(
        id="generations",
        title="Generations and pools",
        note="What each part of memory holds.",
        unit="bytes",
        series=[
            series
            for name, cells in generations.items()
            for series in drawn(name, "line", levels(cells, max))
        ],
    )
