"""All that is shown of one process, on the page and in the HTML report."""

from dataclasses import dataclass

from heapwatch.charts.model import Chart
from heapwatch.charts.process import process_charts
from heapwatch.figures.causes import Cause, causes_by_process
from heapwatch.figures.processes import ProcessSummary, process_summaries
from heapwatch.figures.selection import Span, process_rows
from heapwatch.figures.shape import Shape
from heapwatch.figures.sources import Loss, Source, losses, sources
from heapwatch.figures.totals import Row
from heapwatch_alerts.floor_history import floor_trend
from heapwatch_core.aggregates.merge import Query
from heapwatch_producers.reading.timeline import CLOCK_LABEL


@dataclass(frozen=True)
class ProcessDetail(Shape):
    process: ProcessSummary
    floor_growth_bytes_per_second: float | None
    """Null unless the floor is rising."""
    causes: list[Cause]
    charts: list[Chart]
    sources: list[Source]
    losses: list[Loss]


def process_detail(query: Query, span: Span, process: Row, now_ns: int) -> ProcessDetail:
    [summary] = process_summaries(query, span, [process])
    rows = process_rows(span, [process])
    is_finished = CLOCK_LABEL in summary.labels or summary.exit_reason is not None
    as_of_ns = None if is_finished else min(span.to_ns, summary.last_seen_ns)
    trend = floor_trend(query, process["id"], as_of_ns)
    return ProcessDetail(
        summary,
        trend.bytes_per_second if trend else None,
        causes_by_process(query, rows)[process["id"]],
        process_charts(query, rows, summary, trend),
        sources(query, rows, min(span.to_ns, now_ns))[0],
        losses(query, rows),
    )
