"""The report on finished runs: each one's figures and findings, and its baseline."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from heapwatch.charts.model import Chart
from heapwatch.charts.profiles import SNAPSHOT_METRICS, profile_tables
from heapwatch.figures.causes import Cause, causes_by_process
from heapwatch.figures.comparison import ratios
from heapwatch.figures.processes import FLEET, ProcessSummary, listed_processes, process_summaries
from heapwatch.figures.selection import Span, process_rows
from heapwatch.figures.totals import Row
from heapwatch_alerts.model import Review, rank
from heapwatch_core.aggregates.merge import Query


@dataclass(frozen=True)
class Run:
    stored: Row
    summary: ProcessSummary
    causes: list[Cause]
    # Its carriers, top methods and largest bands, where it has them.
    profiles: list[Chart]
    review: Review
    baseline: ProcessSummary | None

    @property
    def worst_rank(self) -> int:
        return max((rank(finding.severity) for finding in self.review.findings), default=-1)

    def as_json(self) -> dict[str, Any]:
        baseline = self.baseline and asdict(self.baseline) | {"ratios": ratios(self.summary, self.baseline)}
        more = {
            "causes": [asdict(cause) for cause in self.causes],
            "profiles": [asdict(chart) for chart in self.profiles],
            "baseline": baseline,
        }
        return asdict(self.summary) | self.review.as_json() | more


def summaries_of(query: Query) -> list[ProcessSummary]:
    return process_summaries(query, Span(), listed_processes(query, FLEET))


def runs_of(query: Query, reviews: dict[int, Review], baselines: Sequence[ProcessSummary]) -> list[Run]:
    stored = listed_processes(query, FLEET)
    causes = causes_by_process(query, process_rows(Span(), stored))
    profiled = process_rows(Span(), stored).metrics(*SNAPSHOT_METRICS).process_ids(query)
    return [
        Run(
            row,
            summary,
            causes[row["id"]],
            profile_tables(query, process_rows(Span(), [row])) if row["id"] in profiled else [],
            reviews.get(row["id"], Review()),
            baseline_for(summary, baselines),
        )
        for row, summary in zip(stored, process_summaries(query, Span(), stored), strict=True)
    ]


def baseline_for(run: ProcessSummary, baselines: Sequence[ProcessSummary]) -> ProcessSummary | None:
    """The only one of its runtime, or else the only one of those that has its name."""
    alike = [baseline for baseline in baselines if baseline.runtime == run.runtime]
    if len(alike) > 1:
        alike = [baseline for baseline in alike if baseline.service == run.service]
    return alike[0] if len(alike) == 1 else None
