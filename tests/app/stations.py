"""A history filled through the real fold, and the web application over it."""

import time
from contextlib import closing

from starlette.testclient import TestClient

from heapwatch.alerting import Alerting
from heapwatch.feeds import Feeds
from heapwatch.local_intake import LocalIntake
from heapwatch.settings import Settings
from heapwatch.web.application import web_application
from heapwatch_core.clock import HOUR_NS, MINUTE_NS, SECOND_NS
from heapwatch_core.tasks import Supervisor
from heapwatch_schemas.envelope import Batch, Process, stable_id
from heapwatch_schemas.events import GcPause
from heapwatch_sinks.history.store import History

# On a whole minute, so that windows begin where the tests' seconds do.
START_NS = (time.time_ns() - HOUR_NS // 4) // MINUTE_NS * MINUTE_NS
# Markup, a Plotly template, SQL, a terminal escape, a line break and a formula.
AWKWARD = "=<img src=x onerror=alert(1)><a href='//x'>&lt;</a>%{x}[bold]';--\x1b[31m\n</script>"


def process(number, service="shop", runtime="jvm", version="1", host="one", **labels):
    return Process(number, runtime, service, version, host, labels)


def at(second):
    """The position, time and clock of an event."""
    time_ns = START_NS + round(second * SECOND_NS)
    return time_ns, time_ns, "wall"


def pause(second, duration_ms, kind="young", cause="Allocation Failure"):
    return GcPause(*at(second), duration_ms * 10**6, 1000, kind, cause)


def fill(history, *runs):
    """Each run is a process and its events."""
    LocalIntake(history, 10 * SECOND_NS).deliver(
        [
            Batch(owner, stable_id(owner.id), 0, 2**62, sorted(events, key=lambda event: event.position))
            for owner, events in runs
        ]
    )


def stored(data_dir, *runs):
    data_dir.mkdir(exist_ok=True)
    with closing(History(data_dir / "history.duckdb")) as history:
        fill(history, *runs)
    return data_dir


class Api:
    def __init__(self, *runs):
        history, settings = History(), Settings.model_construct()
        fill(history, *runs)
        parts = Alerting(settings, history, "http://localhost"), Feeds(settings, history), Supervisor()
        self.client = TestClient(web_application(settings, history, *parts))

    def get(self, path, **parameters):
        response = self.client.get(f"/api/v1/{path}", params=parameters)
        assert response.status_code == 200, response.text
        return response.json()

    def charts(self, number, **parameters):
        return {chart["id"]: chart for chart in self.get(f"processes/{number:016x}", **parameters)["charts"]}
