"""The report for a terminal: findings first."""

import re
from collections.abc import Iterator, Sequence

from rich.box import SIMPLE_HEAD
from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from heapwatch.charts.model import Chart
from heapwatch.figures.causes import Cause
from heapwatch.figures.comparison import MEASURES, ratios
from heapwatch.figures.processes import ProcessSummary
from heapwatch.reports.runs import Run
from heapwatch.reports.text import inert, show
from heapwatch.units import by_suffix, duration
from heapwatch_alerts.model import Finding, rank
from heapwatch_alerts.wording import size

_STYLES = {"critical": "bold white on red", "warning": "bold black on yellow", "info": "bold"}
_TITLES = {
    "pause_p50_ns": "Median pause",
    "pause_p99_ns": "Pause p99",
    "pause_max_ns": "Longest pause",
    "stopped_share": "Time stopped",
    "allocation_bytes_per_second": "Allocation",
    "floor_bytes": "Highest heap floor",
}
_COUNTER_TITLES = {
    "AllocStat.gc_count": "Collections",
    "GcTotals.collections": "Collections, by its own totals",
    "GcTotals.time_ns": "Time collecting, by its own totals",
    "SparkStat.gcd": "Sparks collected",
}
_BIASED = "A biased sample: the runtime logs only long and explicit collections, so percentiles are too high."
_SYNTHETIC = "Synthetic data: it was generated, not recorded from a real runtime."
_MOST_CAUSES = 10


def print_report(runs: Sequence[Run]) -> None:
    show(_report(runs))


def _report(runs: Sequence[Run]) -> Iterator[RenderableType]:
    findings = [(finding, run) for run in runs for finding in run.review.findings]
    for finding, run in sorted(findings, key=lambda pair: -rank(pair[0].severity)):
        yield from _finding(finding, run.summary)
    if not findings:
        yield Text("No findings.\n", "bold green") if runs else "No process to report on."
    for run in runs:
        yield _heading(run.summary)
        yield from (Padding(part, (0, 0, 1, 2), expand=False) for part in _figures(run))


def _name(process: ProcessSummary) -> str:
    return f"{process.service} [{process.id[:6]}]"


def _words(name: str) -> str:
    """A key or a metric, less the unit that its value is shown in."""
    stem = re.sub(r"_(bytes_per_second|bytes|ns)$", "", name).replace("bytes_per_second", "rate")
    return stem.replace("_", " ")


def _finding(finding: Finding, process: ProcessSummary) -> Iterator[RenderableType]:
    badge = Text(f" {finding.severity.upper()} ", _STYLES[finding.severity])
    yield Text.assemble(badge, " ", inert(finding.rule, "bold"), " in ", inert(_name(process)))
    known = ((key, value) for key, value in finding.evidence.items() if value is not None)
    evidence = (f"{_words(key)}: {by_suffix(key, value)}" for key, value in known)
    for text in (
        inert(finding.summary),
        Text.assemble(("What to do: ", "bold"), inert(finding.advice)),
        inert(", ".join(evidence), "dim"),
    ):
        yield Padding(text, (0, 0, 0, 2), expand=False)
    yield ""


def _heading(process: ProcessSummary) -> Text:
    length_ns = process.last_seen_ns - process.first_seen_ns
    facts = [
        f"{process.runtime} {process.runtime_version or ''}".strip(),
        process.collector,
        duration(length_ns) if length_ns and process.clock in ("wall", "uptime") else None,
        process.exit_reason and f"ended: {process.exit_reason.replace('_', ' ')}",
    ]
    return Text.assemble(inert(_name(process), "bold"), "  ", inert(", ".join(filter(None, facts))))


def _figures(run: Run) -> Iterator[RenderableType]:
    process = run.summary
    if caveats := [
        text for text, holds in ((_BIASED, process.biased), (_SYNTHETIC, process.synthetic)) if holds
    ]:
        yield Text("\n".join(caveats), "magenta")
    if (measures := _measures(process, run.baseline)).row_count:
        yield measures
    if run.causes:
        yield _causes(run.causes)
    yield from map(_bars, run.profiles)
    if run.review.not_evaluated:
        reasons: dict[str, list[str]] = {}
        for each in run.review.not_evaluated:
            reasons.setdefault(each.reason, []).append(each.rule)
        lines = (inert(f"  {', '.join(rules)}: {reason}") for reason, rules in reasons.items())
        yield Text("\n", "dim").join([Text("Not evaluated:"), *lines])


def _table(first: str, *others: str, show_header: bool = True) -> Table:
    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=show_header)
    table.add_column(first, overflow="fold")
    for title in others:
        table.add_column(title, justify="right")
    return table


def _values(process: ProcessSummary) -> dict[str, str]:
    values = {"Pauses": f"{process.pauses.count:,}"} if process.pauses.count else {}
    for key, title in _TITLES.items():
        if (value := MEASURES[key](process)) is not None:
            values[title] = by_suffix(key, value)
    if floor := process.floor:
        bound = "" if floor.basis == "live" else "at most "
        values[_TITLES["floor_bytes"]] = bound + size(floor.size_bytes)
        values |= {"Maximum heap": size(floor.max_heap_bytes)} if floor.max_heap_bytes else {}
    for metric, total in process.counters.items():
        event, _, field = metric.partition(".")
        title = _COUNTER_TITLES.get(
            metric, f"{'Sparks ' * (event == 'SparkStat')}{_words(field)}".capitalize()
        )
        values[title] = by_suffix(field, total)
    return values


def _measures(process: ProcessSummary, baseline: ProcessSummary | None) -> Table:
    if baseline is None:
        table = _table("", "", show_header=False)
        for row in _values(process).items():
            table.add_row(*row)
        return table
    table = _table("", "This run", "Baseline", "Change")
    now, before = _values(process), _values(baseline)
    changes = {_TITLES[key]: f"{ratio - 1:+.0%}" for key, ratio in ratios(process, baseline).items()}
    for title in now | before:
        table.add_row(title, now.get(title, "-"), before.get(title, "-"), changes.get(title, ""))
    return table


def _causes(causes: Sequence[Cause]) -> Table:
    table = _table("What stopped it", "Count", "Total", "p99", "Longest")
    for cause in causes[:_MOST_CAUSES]:
        name = inert(cause.name + (" (not a collection)" if cause.is_stall else ""))
        table.add_row(name, f"{cause.count:,}", *map(duration, (cause.total_ns, cause.p99_ns, cause.max_ns)))
    if len(causes) > _MOST_CAUSES:
        table.add_row(f"and {len(causes) - _MOST_CAUSES} more, which --json lists")
    return table


def _bars(chart: Chart) -> Table:
    table = _table(chart.title, *(series.name for series in chart.series))
    for at, name in enumerate(chart.series[0].x):
        table.add_row(
            inert(str(name)), *(by_suffix(f"_{chart.unit}", series.y[at]) for series in chart.series)
        )
    table.caption, table.caption_justify = inert(chart.note, "dim"), "left"
    return table
