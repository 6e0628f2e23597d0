"""Keeps one Alertmanager peer told, by its API v2. Peers do not pass alerts on, so each is told itself."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from heapwatch_alerts.model import Alert, Severity
from heapwatch_alerts.notifiers.endpoint import Endpoint
from heapwatch_core.clock import MINUTE_NS, SECOND_NS
from heapwatch_core.errors import UnavailableError

_PATH = "/api/v2/alerts"
# Alertmanager keeps alerts only in memory, and ends one that is not renewed.
RESEND_NS = 30 * SECOND_NS
# Long enough for this server to restart.
VALID_NS = 5 * MINUTE_NS
# As long as Prometheus repeats an alert's end.
_RESOLVED_SENT_NS = 15 * MINUTE_NS
_BATCH_SIZE = 64


def _time(time_ns: int) -> str:
    return datetime.fromtimestamp(time_ns / SECOND_NS, UTC).isoformat(timespec="milliseconds")


def _postable(alert: Alert, now_ns: int) -> dict[str, Any]:
    worst = alert.findings[0]
    return {
        "labels": {name: value for name, value in alert.labels.items() if value},
        "annotations": {
            "summary": alert.summary,
            "description": f"{alert.summary} {worst.advice}".strip(),
            "advice": worst.advice,
            "evidence": json.dumps(worst.evidence),
            "processes": str(alert.processes),
            "id": alert.id,
        },
        "startsAt": _time(alert.since_ns),
        "endsAt": _time(max(alert.resolved_ns or now_ns + VALID_NS, alert.since_ns)),
        "generatorURL": alert.url,
    }


class Alertmanager:
    def __init__(self, url: str, token: str | None, ca_file: Path | None) -> None:
        url = url.strip().rstrip("/").removesuffix(_PATH) + _PATH
        self._endpoint = Endpoint("alertmanager", url, token, ca_file)
        self.name = self._endpoint.name
        # By id and severity, since to Alertmanager other labels are another alert.
        self._told: dict[tuple[str, Severity], Alert] = {}
        self._told_ns = 0

    def notify(self, alerts: Sequence[Alert], now_ns: int) -> None:
        current = {
            (alert.id, alert.severity): alert
            for alert in alerts
            if alert.resolved_ns is None or now_ns - alert.resolved_ns < _RESOLVED_SENT_NS
        }
        is_due = abs(now_ns - self._told_ns) >= RESEND_NS
        due = [
            alert
            for key, alert in current.items()
            if is_due or key not in self._told or self._told[key].state != alert.state
        ]
        due += [
            replace(alert, state="resolved", resolved_ns=now_ns)
            for key, alert in self._told.items()
            if key not in current and alert.state == "firing"
        ]
        taken = [
            self._endpoint.post([_postable(alert, now_ns) for alert in due[at : at + _BATCH_SIZE]], now_ns)
            for at in range(0, len(due), _BATCH_SIZE)
        ]
        self._told, self._told_ns = current, now_ns if is_due else self._told_ns
        if not all(taken):
            raise UnavailableError(f"the {self.name} refused some alerts: its own log says why")
