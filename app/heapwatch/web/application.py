"""The HTTP application of `up` and `server`."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import FastAPI, Query, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.types import ASGIApp

from heapwatch.alerting import Alerting
from heapwatch.feeds import Feeds
from heapwatch.settings import Settings
from heapwatch.summaries import ALL_TIME_NS, process_summaries
from heapwatch_core.tasks import Supervisor
from heapwatch_sinks.history.store import History


def web_application(
    settings: Settings, history: History, alerting: Alerting, feeds: Feeds, supervisor: Supervisor
) -> ASGIApp:
    application = FastAPI(title="heapwatch", docs_url=None, redoc_url=None)

    @application.get("/healthz")
    def health() -> dict[str, Any]:
        return {"status": "degraded" if supervisor.failing else "ok", "failing": sorted(supervisor.failing)}

    @application.get("/metrics")
    def prometheus_metrics() -> Response:
        return Response(feeds.prometheus_text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @application.get("/api/v1/processes")
    def processes(
        from_ns: Annotated[int, Query(alias="from")] = ALL_TIME_NS[0],
        to_ns: Annotated[int, Query(alias="to")] = ALL_TIME_NS[1],
    ) -> dict[str, Any]:
        return {"processes": process_summaries(history.query, from_ns, to_ns)}

    @application.get("/api/v1/alerts")
    def alerts() -> dict[str, Any]:
        return {"alerts": [asdict(alert) for alert in alerting.alerts()]}

    return application
