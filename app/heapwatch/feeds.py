"""Runs the history's upkeep, and the sinks that are fed from it."""

from prometheus_client import generate_latest

from heapwatch.settings import Settings
from heapwatch_core import metrics
from heapwatch_core.redis import redis_client
from heapwatch_core.tasks import Task
from heapwatch_sinks.history.store import History
from heapwatch_sinks.recent_windows import RecentWindows


class Feeds:
    def __init__(self, settings: Settings, history: History) -> None:
        self.tasks: list[Task] = []
        if settings.redis:
            recent = RecentWindows(history, redis_client(settings), settings.redis_prefix)
            self.tasks.append(Task("redis", 1, recent.write))

    def prometheus_text(self) -> bytes:
        """The body of /metrics. Safe to call from any thread."""
        return generate_latest(metrics.REGISTRY)
