"""The routes that read the history and the alerts."""

import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query

from heapwatch.alerting import Alerting
from heapwatch.charts.service import service_charts
from heapwatch.demo import DEMO_LABEL
from heapwatch.figures.comparison import peers, ratios
from heapwatch.figures.detail import ProcessDetail, process_detail
from heapwatch.figures.excerpt import as_finished_run, excerpt, service_excerpt
from heapwatch.figures.processes import FLEET, listed_processes, matching, process_summaries
from heapwatch.figures.selection import Selection, Span, process_rows
from heapwatch.figures.services import Filters, groups, services
from heapwatch.figures.sources import losses, sources
from heapwatch.figures.totals import HEADLINE_METRICS, Row
from heapwatch.web import answers
from heapwatch.web.parameters import (
    PROCESS_ID,
    FiltersParameter,
    PagingParameter,
    ProcessParameter,
    SearchParameter,
    SpanParameter,
)
from heapwatch_alerts.model import Review, State, rank
from heapwatch_alerts.review import review_runs
from heapwatch_alerts.rulebook import load_rulebook
from heapwatch_core.aggregates import merge
from heapwatch_core.ids import parse_process_id
from heapwatch_core.tasks import Supervisor
from heapwatch_sinks.history.store import History

_MOST_CHOICES = 2000
_MOST_VERSIONS = 20
_MOST_LOSSES = 1000
_STATE_ORDER = ("firing", "pending", "resolved")


def process_routes(history: History, rules: Path | None) -> APIRouter:
    router, query = APIRouter(), history.query

    def stored(process: str) -> Row:
        rows = listed_processes(query, FLEET.where(f"id = {parse_process_id(process)}"))
        if not rows:
            raise HTTPException(404, f"there is no process {process} in the history")
        return rows[0]

    @router.get("/processes", response_model=answers.Processes)
    def processes(
        span: SpanParameter,
        filters: FiltersParameter,
        paging: PagingParameter,
        search: SearchParameter = None,
    ) -> Any:
        """Processes that were seen in the range, by service and then by age, with their figures over it."""
        chosen = matching(filters.processes(span), search)
        rows = listed_processes(query, chosen, paging.limit, paging.offset)
        return {"processes": process_summaries(query, span, rows)} | paging.place(chosen.count(query))

    @router.get("/processes/{process}")
    def process(process: ProcessParameter, span: SpanParameter) -> ProcessDetail:
        """One process, with its pauses by cause, its charts and its sources."""
        row = stored(process)
        with excerpt(history, span, [row]) as of_process:
            return process_detail(of_process, span, row, time.time_ns())

    @router.get("/processes/{process}/review", response_model=answers.Review)
    def review(process: ProcessParameter, span: SpanParameter) -> Any:
        """What `analyze` would find in this process over the range, whether or not an alert was raised."""
        row = stored(process)
        with excerpt(history, span, [row]) as of_process:
            as_finished_run(of_process, span)
            return review_runs(of_process, load_rulebook(rules)).get(row["id"], Review()).as_json()

    @router.get("/sources", response_model=answers.Sources)
    def followed(span: SpanParameter, filters: FiltersParameter, paging: PagingParameter) -> Any:
        """What is followed, the troubled first, and what was skipped or lost."""
        if replace(filters, service=None) == Filters():
            rows = Selection("windows").where(span.windows_sql).having(service=filters.service)
        else:
            rows = process_rows(span, listed_processes(query, filters.processes(span)))
        found, total = sources(query, rows, min(span.to_ns, time.time_ns()), paging.slice)
        return {"sources": found, "losses": losses(query, rows)[:_MOST_LOSSES]} | paging.place(total)

    return router


def service_routes(history: History, alerting: Alerting) -> APIRouter:
    router = APIRouter()

    def on_host(span: Span, filters: Filters) -> AbstractContextManager[merge.Query]:
        if filters.host is None:
            return nullcontext(history.query)
        return excerpt(
            history, span, listed_processes(history.query, filters.processes(span)), HEADLINE_METRICS
        )

    def one_service(filters: Filters) -> None:
        if filters.service is None:
            raise HTTPException(422, "name the service, as ?service=NAME")

    @router.get("/services", response_model=answers.Services)
    def fleet(
        span: SpanParameter,
        filters: FiltersParameter,
        paging: PagingParameter,
        search: SearchParameter = None,
    ) -> Any:
        """Services, the worst first: by their firing alerts, and then by their share of time stopped."""
        with on_host(span, filters) as query:
            found, total = services(query, span, filters, search, alerting.alerts(), paging.slice)
        return {"services": found} | paging.place(total)

    @router.get("/service", response_model=answers.ServiceDetail)
    def service(span: SpanParameter, filters: FiltersParameter) -> Any:
        """The service that `service` names, with its versions compared and its charts."""
        one_service(filters)
        copied: AbstractContextManager[merge.Query]
        if filters.host is None:
            copied = service_excerpt(history, filters.rows(span).metrics(*HEADLINE_METRICS))
        else:
            copied = on_host(span, filters)
        with copied as query:
            whole = next(iter(groups(query, span, filters, "service")), None)
            versions = groups(query, span, filters, "version")
            charts = service_charts(query, filters.rows(span), whole.floor) if whole else []
        compared = [
            {"figures": version, "ratios": ratios(version, versions[at - 1]) if at else {}}
            for at, version in enumerate(versions)
        ]
        return {"service": whole, "versions": compared[::-1][:_MOST_VERSIONS], "charts": charts}

    @router.get("/service/processes", response_model=answers.Peers)
    def service_processes(span: SpanParameter, filters: FiltersParameter, paging: PagingParameter) -> Any:
        """That service's processes compared: first those with alerts, then the outliers."""
        one_service(filters)
        found = peers(history.query, span, filters.processes(span), alerting.alerts())
        return {"processes": found[paging.slice]} | paging.place(len(found))

    return router


def status_routes(query: merge.Query, alerting: Alerting, supervisor: Supervisor) -> APIRouter:
    router = APIRouter()

    @router.get("/overview", response_model=answers.Overview)
    def overview(span: SpanParameter) -> Any:
        """Whether there is data, and the values that the filters can take."""
        choices = ", ".join(
            f"""coalesce(
                list_sort(list(DISTINCT {column}) FILTER ({span.processes_sql} AND {column} != '')), []
            )[:{_MOST_CHOICES}] AS {column}s"""
            for column in ("runtime", "version", "host")
        )
        [found] = FLEET.select(
            query,
            f"""SELECT max(last_seen_ns) AS last_seen_ns, {choices},
                coalesce(bool_or(map_contains(labels, '{DEMO_LABEL}')), false) AS demo
            FROM chosen""",
        )
        return found | {"now_ns": time.time_ns(), "failing": supervisor.health()["failing"]}

    @router.get("/alerts", response_model=answers.Alerts)
    def alerts(
        paging: PagingParameter,
        service: str | None = None,
        state: State | None = None,
        process: Annotated[str | None, Query(pattern=PROCESS_ID)] = None,
    ) -> Any:
        """Firing, pending and lately resolved alerts, in that order, and the most severe first."""
        found = [
            alert
            for alert in alerting.alerts()
            if service in (None, alert.service)
            and state in (None, alert.state)
            and (not process or parse_process_id(process) in (each.process_id for each in alert.findings))
        ]
        found.sort(key=lambda alert: (_STATE_ORDER.index(alert.state), -rank(alert.severity), alert.service))
        return {"alerts": [alert.as_json() for alert in found[paging.slice]]} | paging.place(len(found))

    return router
