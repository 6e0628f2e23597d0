"""The routes that read the history and the alerts."""

import time
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query

from heapwatch.alerting import Alerting
from heapwatch.charts.service import service_charts
from heapwatch.demo import DEMO_LABEL
from heapwatch.figures.comparison import peers, ratios
from heapwatch.figures.detail import ProcessDetail, process_detail
from heapwatch.figures.processes import FLEET, listed_processes, matching, process_summaries
from heapwatch.figures.selection import Selection, only_process, process_rows
from heapwatch.figures.services import Filters, groups, services
from heapwatch.figures.sources import losses, sources
from heapwatch.figures.totals import Row
from heapwatch.ids import parse_process_id
from heapwatch.web import answers
from heapwatch.web.parameters import (
    PROCESS_ID,
    FiltersParameter,
    PagingParameter,
    SearchParameter,
    SpanParameter,
)
from heapwatch_alerts.model import Review, State, rank
from heapwatch_alerts.review import review_runs
from heapwatch_alerts.rulebook import Rulebook
from heapwatch_core.aggregates import merge
from heapwatch_core.tasks import Supervisor

_MOST_CHOICES = 2000
_MOST_VERSIONS = 20
_MOST_LOSSES = 1000
_STATE_ORDER = ("firing", "pending", "resolved")


def process_routes(query: merge.Query, rulebook: Rulebook) -> APIRouter:
    router = APIRouter()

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
    def process(process: Annotated[str, Path(pattern=PROCESS_ID)], span: SpanParameter) -> ProcessDetail:
        """One process, with its pauses by cause, its charts and its sources."""
        return process_detail(query, span, stored(process))

    @router.get("/processes/{process}/review", response_model=answers.Review)
    def review(process: Annotated[str, Path(pattern=PROCESS_ID)], span: SpanParameter) -> Any:
        """What `analyze` would find in this process over the range, whether or not an alert was raised."""
        row = stored(process)
        return review_runs(only_process(query, span, row), rulebook).get(row["id"], Review()).as_json()

    @router.get("/sources", response_model=answers.Sources)
    def followed(span: SpanParameter, filters: FiltersParameter, paging: PagingParameter) -> Any:
        """What is followed, the troubled first, and what was skipped or lost."""
        if replace(filters, service=None) == Filters():
            rows = Selection("windows").where(span.windows_sql).having(service=filters.service)
        else:
            rows = process_rows(span, listed_processes(query, filters.processes(span)))
        found, total = sources(query, rows, paging.slice)
        return {"sources": found, "losses": losses(query, rows)[:_MOST_LOSSES]} | paging.place(total)

    return router


def service_routes(query: merge.Query, alerting: Alerting) -> APIRouter:
    router = APIRouter()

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
        found, total = services(query, span, filters, search, alerting.alerts(), paging.slice)
        return {"services": found} | paging.place(total)

    @router.get("/service", response_model=answers.ServiceDetail)
    def service(span: SpanParameter, filters: FiltersParameter) -> Any:
        """The service that `service` names, with its versions compared and its charts."""
        one_service(filters)
        whole = next(iter(groups(query, span, filters, "service")), None)
        versions = groups(query, span, filters, "version")
        compared = [
            {"figures": version, "ratios": ratios(version, versions[at - 1]) if at else {}}
            for at, version in enumerate(versions)
        ]
        charts = service_charts(query, filters.rows(query, span), whole.floor) if whole else []
        return {"service": whole, "versions": compared[::-1][:_MOST_VERSIONS], "charts": charts}

    @router.get("/service/processes", response_model=answers.Peers)
    def service_processes(span: SpanParameter, filters: FiltersParameter, paging: PagingParameter) -> Any:
        """That service's processes compared: first those with alerts, then the outliers."""
        one_service(filters)
        found = peers(query, span, filters.processes(span), alerting.alerts())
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
