"""The charts of one service."""

from collections import defaultdict

from heapwatch.charts.model import Chart, Series
from heapwatch.charts.steps import Steps
from heapwatch.charts.timeline import drawn
from heapwatch.figures.selection import Selection
from heapwatch.figures.totals import Floor
from heapwatch.units import duration
from heapwatch_core.aggregates.histogram import BUCKETS_PER_DOUBLING
from heapwatch_core.aggregates.merge import Query
from heapwatch_core.aggregates.metric_names import FLOORS, PAUSES

_MOST_STEPS = 150
_MOST_VERSIONS = 6
# Pauses of up to 2^13 ns, 8 µs, share the lowest row.
_LOWEST_DOUBLING = 12


def service_charts(query: Query, rows: Selection, floor: Floor | None) -> list[Chart]:
    steps = Steps.over(query, rows.metrics(PAUSES, FLOORS), _MOST_STEPS)
    floors = rows.metrics(FLOORS).having(labels=f'{{"basis":"{floor.basis if floor else "live"}"}}')
    charts = [
        _heatmap(query, rows.metrics(PAUSES), steps),
        Chart(
            id="pauses",
            title="Longest pause, by version",
            note="The worst of any process at each moment.",
            unit="ns",
            series=_highest_by_version(query, rows.metrics(PAUSES), steps),
            evidence_for=("ReleaseRegression",),
        ),
        Chart(
            id="floor",
            title="Highest heap floor, by version",
            note="What collections could not free, in the fullest process that reported at each moment."
            + (" These are upper bounds." if floor and floor.basis != "live" else ""),
            unit="bytes",
            series=_highest_by_version(query, floors, steps),
            limits={"Maximum heap": floor.max_heap_bytes} if floor and floor.max_heap_bytes else {},
            evidence_for=("ReleaseRegression", "HeapLeak", "HeapNearlyFull"),
        ),
    ]
    return [chart for chart in charts if chart.series]


def _heatmap(query: Query, pauses: Selection, steps: Steps) -> Chart:
    counts: dict[int, dict[int, int]] = defaultdict(dict)
    for row in pauses.select(
        query,
        f"""SELECT step, greatest(bucket // {BUCKETS_PER_DOUBLING}, {_LOWEST_DOUBLING}) AS doubling,
            sum(bucket_count) AS pauses
        FROM (
            SELECT {steps.even_sql} AS step, unnest(buckets) AS bucket, unnest(bucket_counts) AS bucket_count
            FROM chosen
        )
        GROUP BY ALL""",
    ):
        counts[row["doubling"]][row["step"]] = row["pauses"]
    times = list(steps.even_middles_ns)
    return Chart(
        id="heatmap",
        title="Every pause",
        note="Each cell counts the pauses of one length, over all processes. Higher is longer.",
        kind="heatmap",
        unit="count",
        series=[
            Series(
                f"≤ {duration(2 ** (doubling + 1))}", "points", times, list(map(counts[doubling].get, times))
            )
            for doubling in (range(min(counts), max(counts) + 1) if counts else ())
        ],
        evidence_for=("GcPauseLong", "FullGcStorm", "ExplicitGc", "GcOverheadHigh"),
    )


def _highest_by_version(query: Query, rows: Selection, steps: Steps) -> list[Series]:
    highest: dict[str, dict[int, int]] = defaultdict(dict)
    in_order = f"SELECT {steps.sql} AS step, version, max(max) AS value FROM chosen GROUP BY ALL ORDER BY ALL"
    for row in rows.select(query, in_order):
        highest[row["version"]][row["step"]] = row["value"]
    # In one order in every chart, so that a version keeps its colour.
    newest = sorted(list(highest)[-_MOST_VERSIONS:])
    return [
        series for version in newest for series in drawn(version or "unversioned", "points", highest[version])
    ]
