"""One process against its service's others, and one run or version against another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from heapwatch.figures.processes import Process, described, listed_processes, process_figures
from heapwatch.figures.selection import Selection, Span
from heapwatch.figures.totals import Figures
from heapwatch_alerts.model import Alert, Severity, rank
from heapwatch_core.aggregates.merge import Query

# In each, more is worse.
MEASURES: dict[str, Callable[[Figures], float | None]] = {
    "pause_p50_ns": lambda figures: figures.pauses.p50_ns,
    "pause_p99_ns": lambda figures: figures.pauses.p99_ns,
    "pause_max_ns": lambda figures: figures.pauses.max_ns,
    "stopped_share": lambda figures: figures.stopped_share,
    "allocation_bytes_per_second": lambda figures: figures.allocation_bytes_per_second,
    "floor_bytes": lambda figures: figures.floor.size_bytes if figures.floor else None,
}
# The longest pause is one sample, and differs severalfold between healthy processes.
_STEADY_MEASURES = ("pause_p99_ns", "stopped_share", "allocation_bytes_per_second", "floor_bytes")
_LEAST_PEERS = 3
_OUTLIER_RATIO = 2
_OUTLIER_DEVIATIONS = 5


@dataclass(frozen=True, kw_only=True)
class Peer(Figures, Process):
    firing: dict[str, Severity]
    """The rules that are firing for this process now."""
    outliers: dict[str, float]
    """Each measure in which it stands out, as a multiple of its service's median."""


def ratios(figures: Figures, baseline: Figures) -> dict[str, float]:
    """Each measure that both have, as a multiple of the baseline's."""
    pairs = {name: (measure(figures), measure(baseline)) for name, measure in MEASURES.items()}
    if figures.floor and baseline.floor and figures.floor.basis != baseline.floor.basis:
        del pairs["floor_bytes"]
    return {name: value / base for name, (value, base) in pairs.items() if value is not None and base}


def outliers(figures: Sequence[Figures]) -> list[dict[str, float]]:
    """For each, the measures that are twice the median and five median deviations above it."""
    found: list[dict[str, float]] = [{} for _ in figures]
    for name in _STEADY_MEASURES:
        values = {at: value for at, value in enumerate(map(MEASURES[name], figures)) if value is not None}
        if len(values) < _LEAST_PEERS or not (usual := median(values.values())):
            continue
        spread = median(abs(value - usual) for value in values.values())
        for at, value in values.items():
            if value >= max(_OUTLIER_RATIO * usual, usual + _OUTLIER_DEVIATIONS * spread):
                found[at][name] = value / usual
    return found


def peers(query: Query, span: Span, processes: Selection, alerts: Sequence[Alert]) -> list[Peer]:
    """The processes of one service: those with alerts first, then those that stand out."""
    rows = listed_processes(query, processes)
    figures = process_figures(query, span, rows)
    firing: dict[int | None, dict[str, Severity]] = {}
    for alert in alerts:
        for finding in alert.findings if alert.state == "firing" else ():
            firing.setdefault(finding.process_id, {})[finding.rule] = finding.severity
    found = [
        Peer(**vars(process), **vars(own), firing=firing.get(row["id"], {}), outliers=standing_out)
        for row, process, own, standing_out in zip(
            rows, described(query, span, rows), figures, outliers(figures), strict=True
        )
    ]
    return sorted(
        found,
        key=lambda peer: (
            -max(map(rank, peer.firing.values()), default=-1),
            -max(peer.outliers.values(), default=0),
            -(peer.stopped_share or 0),
        ),
    )
