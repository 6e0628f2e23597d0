"""The HTTP application of `up` and `server`."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heapwatch.alerting import Alerting
from heapwatch.feeds import Feeds
from heapwatch.rule_trials import trial_routes
from heapwatch.settings import Settings
from heapwatch.web.api import process_routes, service_routes, status_routes
from heapwatch.web.assets import STATIC_FOLDER, content_policy, plotly_script
from heapwatch.web.querying import query_routes
from heapwatch_core.errors import HeapwatchError
from heapwatch_core.tasks import Supervisor
from heapwatch_sinks.history.store import History

# Room for the largest rules file, as JSON.
_MOST_BODY_BYTES = 4 << 20
_HEADERS = {
    "content-security-policy": content_policy("'self'", "'self'", "'self'") + "; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    # A browser must ask each time, so that an upgrade never mixes old scripts with new.
    "cache-control": "no-cache",
}


def web_application(
    settings: Settings, history: History, alerting: Alerting, feeds: Feeds, supervisor: Supervisor
) -> ASGIApp:
    application = FastAPI(title="heapwatch", version=version("heapwatch"), docs_url=None, redoc_url=None)

    @application.get("/healthz")
    def health() -> dict[str, Any]:
        return supervisor.health()

    @application.get("/metrics")
    def prometheus_metrics() -> Response:
        return Response(feeds.prometheus_text(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @application.get("/", include_in_schema=False)
    def page() -> Response:
        return FileResponse(STATIC_FOLDER / "index.html")

    @application.exception_handler(HeapwatchError)
    def unavailable(request: Request, error: HeapwatchError) -> Response:
        return JSONResponse({"detail": str(error)}, 503)

    @application.exception_handler(RequestValidationError)
    def refused(request: Request, error: RequestValidationError) -> Response:
        """One line, like every other error, and without the input."""
        problems = (f"{problem['loc'][-1]!a}: {problem['msg']}" for problem in error.errors())
        return JSONResponse({"detail": "; ".join(problems)}, 422)

    for router in (
        status_routes(history.query, alerting, supervisor),
        service_routes(history, alerting),
        process_routes(history, settings.rules),
        query_routes(history),
        trial_routes(history.query),
    ):
        application.include_router(router, prefix="/api/v1")
    application.mount("/static", StaticFiles(directory=STATIC_FOLDER))
    application.mount("/plotly", StaticFiles(directory=plotly_script().parent))
    application.add_middleware(RequestBodyLimitMiddleware, max_body_size=_MOST_BODY_BYTES)
    return _with_headers(GZipMiddleware(application, minimum_size=4096, compresslevel=1))


def _with_headers(application: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await application(scope, receive, send_with_headers)

    return answer
