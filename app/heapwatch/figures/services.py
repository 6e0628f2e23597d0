"""The fleet's services, the worst first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from heapwatch.figures.processes import FLEET, matching
from heapwatch.figures.selection import Selection, Span, service_rows
from heapwatch.figures.totals import Figures, figures_by
from heapwatch_alerts.model import Alert, Severity, rank
from heapwatch_core.aggregates.merge import Query
from heapwatch_core.aggregates.metric_names import FLOORS, PAUSES
from heapwatch_schemas.envelope import BIASED_LABEL, SYNTHETIC_LABEL

_TREND_POINTS = 30


@dataclass(frozen=True)
class Filters:
    service: str | None = None
    runtime: str | None = None
    version: str | None = None
    host: str | None = None

    def processes(self, span: Span) -> Selection:
        return FLEET.where(span.processes_sql).having(**vars(self))

    def rows(self, span: Span) -> Selection:
        """The services' rows know no host: for one host, they must be an excerpt of its processes."""
        return service_rows(span).having(service=self.service, runtime=self.runtime, version=self.version)


@dataclass(frozen=True, kw_only=True)
class Group(Figures):
    """The processes of one service or one version."""

    name: str
    runtimes: list[str]
    versions: list[str]
    processes: int
    first_seen_ns: int
    last_seen_ns: int
    biased: bool
    synthetic: bool


@dataclass(frozen=True, kw_only=True)
class Service(Group):
    severity: Severity | None
    """That of its worst firing alert."""
    firing: dict[str, Severity]
    """The rules that are firing now, whatever the range."""
    pause_trend_ns: list[int | None]
    """The longest pause in each of up to 30 equal parts of the range that has data."""
    floor_trend_bytes: list[int | None]
    """The highest floor in each of those parts."""


def groups(query: Query, span: Span, filters: Filters, key: str) -> list[Group]:
    """`key` is service or version. The group that appeared first is first."""
    processes = filters.processes(span)
    figures = figures_by(query, filters.rows(span), key, processes, span)
    found = processes.select(
        query,
        f"""SELECT {key} AS name, list_sort(list(DISTINCT runtime)) AS runtimes,
            list_sort(list(DISTINCT version)) AS versions, count(*) AS processes,
            min(first_seen_ns) AS first_seen_ns, max(last_seen_ns) AS last_seen_ns,
            bool_or(map_contains(labels, '{BIASED_LABEL}')) AS biased,
            bool_or(map_contains(labels, '{SYNTHETIC_LABEL}')) AS synthetic
        FROM chosen GROUP BY ALL ORDER BY first_seen_ns, name""",
    )
    return [Group(**row, **vars(figures.get(row["name"], Figures()))) for row in found]


def services(
    query: Query, span: Span, filters: Filters, search: str | None, alerts: Sequence[Alert], page: slice
) -> tuple[list[Service], int]:
    """One page of them, and how many there are. A search chooses whole services."""
    firing: dict[str, dict[str, Severity]] = defaultdict(dict)
    for alert in sorted(alerts, key=lambda alert: -rank(alert.severity)):
        if alert.state == "firing":
            firing[alert.service].setdefault(alert.rule, alert.severity)
    found = groups(query, span, filters, "service")
    if search:
        matches = matching(filters.processes(span), search).select(
            query, "SELECT DISTINCT service FROM chosen"
        )
        names = {row["service"] for row in matches}
        found = [group for group in found if group.name in names]
    found.sort(
        key=lambda group: (
            -max(map(rank, firing[group.name].values()), default=-1),
            -len(firing[group.name]),
            -(group.stopped_share or 0),
            group.name,
        )
    )
    trends = _trends(query, span, filters, found[page])
    return [
        Service(
            **vars(group),
            severity=next(iter(firing[group.name].values()), None),
            firing=firing[group.name],
            pause_trend_ns=trends[group.name, PAUSES],
            floor_trend_bytes=trends[group.name, FLOORS],
        )
        for group in found[page]
    ], len(found)


def _trends(
    query: Query, span: Span, filters: Filters, shown: Sequence[Group]
) -> dict[tuple[str, str], list[int | None]]:
    trends: dict[tuple[str, str], list[int | None]] = defaultdict(lambda: [None] * _TREND_POINTS)
    if not shown:
        return trends
    from_ns = max(span.from_ns, min(group.first_seen_ns for group in shown))
    to_ns = min(span.to_ns, max(group.last_seen_ns for group in shown))
    step_ns = (to_ns - from_ns) // _TREND_POINTS + 1
    rows = filters.rows(span).metrics(PAUSES, FLOORS).among("service", [group.name for group in shown])
    bases = {group.name: f'{{"basis":"{group.floor.basis}"}}' for group in shown if group.floor}
    for row in rows.select(
        query,
        f"""SELECT service, metric, if(metric = '{FLOORS}', labels, NULL) AS basis, max(max) AS value,
            least(greatest(last_time_ns - {from_ns}, 0) // {step_ns}, {_TREND_POINTS - 1}) AS point
        FROM chosen GROUP BY ALL""",
    ):
        if row["basis"] in (None, bases.get(row["service"])):
            trends[row["service"], row["metric"]][row["point"]] = row["value"]
    return trends
