"""Runs the history's upkeep, and the sinks that are fed from it."""

import logging
import time

from prometheus_client import generate_latest

from heapwatch.settings import Settings
from heapwatch_core import metrics
from heapwatch_core.errors import HeapwatchError
from heapwatch_core.redis import redis_client
from heapwatch_core.tasks import Task
from heapwatch_sinks.exports.figures import FigureReader
from heapwatch_sinks.exports.otlp import OtlpExporter
from heapwatch_sinks.exports.prometheus import prometheus_text
from heapwatch_sinks.history.store import History
from heapwatch_sinks.history.upkeep import Upkeep
from heapwatch_sinks.recent_windows import RecentWindows

_log = logging.getLogger(__name__)


class Feeds:
    """Each sink is a task of its own, and reads the history, so one that is slow holds up nothing else."""

    def __init__(self, settings: Settings, history: History) -> None:
        self._figures = FigureReader(history, settings.exported_services)
        self.tasks = [Task("upkeep", 10, Upkeep(history, settings).run)]
        if settings.redis:
            recent = RecentWindows(history, redis_client(settings), settings.redis_prefix)
            self.tasks.append(Task("redis", 1, recent.write))
        if settings.otlp_endpoint:
            self.tasks.append(Task("otlp", 0.5, OtlpExporter(history, self._figures, settings).run))

    def prometheus_text(self) -> bytes:
        """The body of /metrics. Safe to call from any thread."""
        own = generate_latest(metrics.REGISTRY)
        try:
            return own + prometheus_text(self._figures.read(time.time_ns()))
        except HeapwatchError as error:
            # Our own metrics are needed most just when the history fails.
            _log.warning("/metrics has no figures by service: %s", error)
            return own
