"""Gathers one rule's cases into alerts, one for each service, and saves and restores them."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from heapwatch_alerts.cases import Case, Cases
from heapwatch_alerts.model import Alert, Finding, rank
from heapwatch_alerts.routing import Routing
from heapwatch_alerts.rulebook import Rulebook
from heapwatch_alerts.scope import Scope
from heapwatch_core.clock import DAY_NS, HOUR_NS, MINUTE_NS
from heapwatch_core.errors import HeapwatchError
from heapwatch_schemas.envelope import stable_id

STATE_VERSION = 1
# Long enough for a notifier's receiver to be down overnight and still hear of the end.
_RESOLVED_KEPT_NS = DAY_NS
# To a receiver, each change of severity is a new alert. So it falls only after this long.
_SEVERITY_KEPT_NS = 10 * MINUTE_NS
_MOST_FINDINGS = 20
# The rest are found again after a restart.
_MOST_SAVED_CASES = 1000


@dataclass
class _Episode:
    alert: Alert
    # When its severity was last deserved.
    deserved_ns: int


class Tracker:
    """For one thread. `saved` is what `save` gave before a restart."""

    def __init__(self, name: str, routing: Routing, saved: str | None = None) -> None:
        self.name, self._routing = name, routing
        state: dict[str, Any] = (
            json.loads(saved) if saved else {"version": STATE_VERSION, "cases": [], "episodes": []}
        )
        if state["version"] > STATE_VERSION:
            raise HeapwatchError("the alerts' state was written by a newer heapwatch: upgrade")
        cases = (Case(**case | {"finding": Finding(**case["finding"])}) for case in state["cases"])
        self._cases = Cases(name, routing, cases)
        episodes = (_Episode(_alert_from(each["alert"]), each["deserved_ns"]) for each in state["episodes"])
        self._episodes = {episode.alert.id: episode for episode in episodes}

    def alerts(self) -> list[Alert]:
        return [episode.alert for episode in self._episodes.values()]

    def save(self) -> str:
        cases = _worst_first(self._cases.all())[:_MOST_SAVED_CASES]
        episodes = self._episodes.values()
        return json.dumps(
            {
                "version": STATE_VERSION,
                "cases": list(map(asdict, cases)),
                "episodes": list(map(asdict, episodes)),
            }
        )

    def update(self, rulebook: Rulebook, scope: Scope, now_ns: int) -> None:
        """A rule that is no longer in the rulebook has its alerts resolved."""
        if self.name in rulebook.rules:
            self._cases.update(rulebook, replace(scope, now_ns=now_ns), now_ns)
        else:
            self._cases = Cases(self.name, self._routing)
        cases = [case for case in self._cases.all() if not case.is_over(now_ns)]
        warned = {
            (case.finding.service, case.finding.process_id)
            for case in cases
            if case.finding.severity != "info"
        }
        groups: dict[str, list[Case]] = defaultdict(list)
        for case in cases:
            finding = case.finding
            is_note = finding.severity == "info"
            if not (is_note and (finding.service, finding.process_id) in warned):
                labels = json.dumps(case.labels, sort_keys=True)
                groups[f"{stable_id(self.name, finding.service, labels, is_note):016x}"].append(case)
        for alert_id, group in groups.items():
            self._continue(alert_id, group, now_ns)
        for alert_id in self._episodes.keys() - groups.keys():
            self._end(self._episodes[alert_id], now_ns)

    def _continue(self, alert_id: str, group: list[Case], now_ns: int) -> None:
        firing = [case for case in group if case.is_firing]
        episode = self._episodes.get(alert_id)
        if episode and episode.alert.state != "pending" and not firing:
            # Receivers must hear of the end, whatever else may be about to begin.
            self._end(episode, now_ns)
            return
        cases = _worst_first(firing or group)
        worst = cases[0].finding
        severity, deserved_ns, since_ns = worst.severity, now_ns, min(case.since_ns for case in cases)
        if episode and episode.alert.state == "firing":
            since_ns = episode.alert.since_ns
            if (
                rank(episode.alert.severity) > rank(severity)
                and now_ns - episode.deserved_ns < _SEVERITY_KEPT_NS
            ):
                severity, deserved_ns = episode.alert.severity, episode.deserved_ns
        own_labels = {"alertname": self.name, "severity": severity, "service": worst.service}
        alert = Alert(
            id=alert_id,
            rule=self.name,
            severity=severity,
            state="firing" if firing else "pending",
            service=worst.service,
            labels={**self._routing.fixed_labels, **cases[0].labels, **own_labels},
            summary=worst.summary
            if len(cases) == 1
            else f"{len(cases)} processes. The worst: {worst.summary}",
            findings=[case.finding for case in cases[:_MOST_FINDINGS]],
            since_ns=since_ns,
            resolved_ns=None,
            url="",
            processes=len(cases),
        )
        self._episodes[alert_id] = _Episode(self._linked(alert), deserved_ns)

    def _end(self, episode: _Episode, now_ns: int) -> None:
        alert = episode.alert
        if alert.state == "firing":
            episode.alert = self._linked(replace(alert, state="resolved", resolved_ns=now_ns))
        elif alert.resolved_ns is None or now_ns - alert.resolved_ns > _RESOLVED_KEPT_NS:
            del self._episodes[alert.id]

    def _linked(self, alert: Alert) -> Alert:
        """The link shows what led up to the alert too."""
        worst = alert.findings[0]
        span_ns = worst.evidence.get("span_ns")
        from_ns = alert.since_ns - max(span_ns if isinstance(span_ns, int) else 0, HOUR_NS // 4)
        process_id = worst.process_id if alert.processes == 1 else None
        return replace(alert, url=self._routing.link(alert.service, process_id, from_ns, alert.resolved_ns))


def _worst_first(cases: Iterable[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: (-rank(case.finding.severity), -case.finding.weight))


def _alert_from(fields: dict[str, Any]) -> Alert:
    return replace(Alert(**fields), findings=[Finding(**finding) for finding in fields["findings"]])
