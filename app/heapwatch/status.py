"""/healthz and /metrics, for a role that carries no web framework."""

import json
import logging
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from heapwatch.access import Access
from heapwatch.listening import listening_socket, url_of
from heapwatch.settings import Settings
from heapwatch_core import metrics
from heapwatch_core.tasks import Supervisor

_log = logging.getLogger(__name__)


def serve_status(role: str, settings: Settings, supervisor: Supervisor) -> None:
    """Serves them until the process ends."""
    access = Access(role, settings)
    listener = listening_socket(role, settings)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if refusal := access.refusal(
                "GET", path, {name.lower(): text for name, text in self.headers.items()}
            ):
                self._answer(refusal.status, "text/plain", refusal.reason.encode(), refusal.headers)
            elif path == "/healthz":
                self._answer(HTTPStatus.OK, "application/json", json.dumps(supervisor.health()).encode(), {})
            elif path == "/metrics":
                self._answer(HTTPStatus.OK, CONTENT_TYPE_PLAIN_0_0_4, generate_latest(metrics.REGISTRY), {})
            else:
                self._answer(HTTPStatus.NOT_FOUND, "text/plain", b"try /healthz or /metrics", {})

        def _answer(
            self, status: HTTPStatus, content_type: str, body: bytes, headers: dict[str, str]
        ) -> None:
            self.send_response(status)
            for name, value in (headers | {"Content-Type": content_type}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            """Scrapes are not worth a line."""

    server = ThreadingHTTPServer(listener.getsockname()[:2], Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    threading.Thread(target=server.serve_forever, args=[3600], name="status", daemon=True).start()
    _log.info("status on %s", url_of(listener))
