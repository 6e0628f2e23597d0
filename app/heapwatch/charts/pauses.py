"""The time for which a process was stopped."""

from collections.abc import Iterator

from heapwatch.charts.model import Chart, Series
from heapwatch.charts.timeline import Cell, Timeline, by_step, drawn
from heapwatch.figures.causes import cause_name
from heapwatch_core.aggregates.metric_names import CYCLES, PAUSES, STALLS, TOTAL_TIME

METRICS = (PAUSES, STALLS, TOTAL_TIME, CYCLES)
_MOST_CAUSES = 8


def pause_charts(timeline: Timeline, clock: str) -> Iterator[Chart]:
    yield Chart(
        id="pauses",
        title="Pauses by cause",
        note="The longest pause of each cause at each moment. In a pause, the whole program stands still.",
        unit="ns",
        series=_longest_by_cause(timeline, PAUSES),
        evidence_for=("GcPauseLong", "FullGcStorm", "ExplicitGc", "AllocationFailure", "FleetOutlier"),
    )
    by_kind = timeline.cells_by(PAUSES, _kind) or timeline.cells_by(TOTAL_TIME, _kind, stops_world=True)
    step_ns = timeline.steps.even_ns
    # In a step that is short beside its pauses, a share says nothing.
    is_long_step = all(cell.sum <= step_ns for cells in by_kind.values() for cell in cells)
    if clock in ("wall", "uptime") and len(timeline.steps.even_middles_ns) > 1 and is_long_step:
        yield Chart(
            id="stopped",
            title="Share of time stopped",
            note="Time in pauses, in which the program does no work of its own.",
            unit="share",
            series=[
                series
                for kind, cells in _costliest_first(by_kind)
                for series in drawn(
                    kind, "bars", {step: total / step_ns for step, total in timeline.totals(cells).items()}
                )
            ],
            evidence_for=("GcOverheadHigh",),
        )
    yield Chart(
        id="stalls",
        title="Other stops",
        note="The longest wait of each cause that is not a collection pause.",
        unit="ns",
        series=_longest_by_cause(timeline, STALLS),
        evidence_for=("AllocationFailure",),
    )
    yield Chart(
        id="cycles",
        title="Concurrent collections",
        note="The program goes on running during these, so they are not pauses.",
        unit="ns",
        series=_longest_by_cause(timeline, CYCLES),
    )


def _kind(labels: dict[str, str]) -> str:
    return labels.get("kind", "other")


def _costliest_first(named: dict[str, list[Cell]]) -> list[tuple[str, list[Cell]]]:
    return sorted(named.items(), key=lambda pair: -sum(cell.sum for cell in pair[1]))


def _longest_by_cause(timeline: Timeline, metric: str) -> list[Series]:
    ranked = _costliest_first(timeline.cells_by(metric, cause_name))
    shown: dict[str, list[Cell]] = dict(ranked[:_MOST_CAUSES])
    shown["all others"] = [cell for _, cells in ranked[_MOST_CAUSES:] for cell in cells]
    return [
        series
        for name, cells in shown.items()
        for series in drawn(
            name, "points", {step: max(cell.max for cell in found) for step, found in by_step(cells).items()}
        )
    ]
