"""Runs the rules over a live history."""

from heapwatch.settings import Settings
from heapwatch_alerts.model import Alert
from heapwatch_core.tasks import Task
from heapwatch_sinks.history.store import History


class Alerting:
    def __init__(self, settings: Settings, history: History, own_url: str) -> None:
        self.tasks: list[Task] = []
        self._alerts: list[Alert] = []

    def alerts(self) -> list[Alert]:
        """Pending, firing and lately resolved alerts. Safe to call from any thread."""
        return self._alerts
