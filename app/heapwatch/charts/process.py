"""All the charts of one process."""

from dataclasses import replace

from heapwatch.charts import ages, memory, pauses, profiles
from heapwatch.charts.model import Chart, Series
from heapwatch.charts.timeline import Timeline
from heapwatch.figures.processes import Process
from heapwatch.figures.selection import Selection
from heapwatch_alerts.floors import Trend
from heapwatch_core.aggregates.merge import Query


def process_charts(query: Query, rows: Selection, process: Process, trend: Trend | None) -> list[Chart]:
    """Only those for which it has data."""
    timeline = Timeline(
        query, rows.metrics(*memory.METRICS, *pauses.METRICS, *ages.METRICS, *profiles.METRICS)
    )
    charts = [
        memory.heap_chart(timeline, trend, process.runtime),
        *profiles.profile_charts(timeline),
        memory.resident_chart(timeline),
        *pauses.pause_charts(timeline, process.clock),
        *ages.age_charts(timeline),
        *memory.allocation_charts(timeline, is_biased=process.biased),
    ]
    return [_without_time(chart) for chart in charts if chart.series]


def _without_time(chart: Chart) -> Chart:
    """One moment, such as an end-of-run summary, reads better as bars."""
    if chart.kind != "time" or len({time_ns for series in chart.series for time_ns in series.x}) > 1:
        return chart
    names, values = [series.name for series in chart.series], [series.y[0] for series in chart.series]
    return replace(chart, kind="categories", series=[Series(chart.title, "bars", names, values)])
