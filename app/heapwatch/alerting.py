"""Runs the rules over a live history, keeps their state in it, and hands their alerts to the notifiers."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from heapwatch.settings import Settings
from heapwatch_alerts.model import Alert, rank
from heapwatch_alerts.notifiers.alertmanager import Alertmanager
from heapwatch_alerts.notifiers.changes import Changes, Send
from heapwatch_alerts.notifiers.topic import AlertTopic
from heapwatch_alerts.notifiers.webhook import Webhook
from heapwatch_alerts.routing import Routing
from heapwatch_alerts.rulebook import load_rulebook
from heapwatch_alerts.scope import Scope, nanoseconds
from heapwatch_alerts.tracker import Tracker
from heapwatch_core import metrics
from heapwatch_core.clock import HOUR_NS, MINUTE_NS, SECOND_NS
from heapwatch_core.errors import HeapwatchError, UnavailableError
from heapwatch_core.secrets import secret_text
from heapwatch_core.tasks import Task
from heapwatch_sinks.history.store import History

_log = logging.getLogger(__name__)
_STATE = "alerts"
_QUICK_SECONDS = 2
# A rule rests for this many times as long as it ran, so that on a large fleet it runs less often.
_QUICK_REST, _SLOW_REST = 2, 30
# A fleet's rows come in bursts. Between them, only the passing of time can change a verdict.
_UNCHANGED_NS = 5 * SECOND_NS
_POLL_SECONDS = 0.2


@dataclass
class _Watch:
    tracker: Tracker
    # Replaced whole, so that other threads may read it.
    alerts: list[Alert]
    due_ns: int = 0
    saved_ns: int = 0
    # The history's count of stores when it was last judged.
    stores: int = -1

    def is_due(self, now_ns: int, stores: int) -> bool:
        early_ns = self.due_ns + (_UNCHANGED_NS if stores == self.stores else 0) - now_ns
        # A clock that was set back must not stop the rules.
        return not 0 < early_ns < HOUR_NS


class Alerting:
    def __init__(self, settings: Settings, history: History, own_url: str) -> None:
        self._settings, self._history = settings, history
        self._routing = Routing(
            settings.external_url or own_url, settings.alert_labels, settings.alert_process_labels
        )
        self._rules_version = self._read_rules_version()
        self._rulebook = load_rulebook(settings.rules)
        saved = history.progress(_STATE)
        self._watches = {name: self._watch(name, saved.get(name)) for name in [*self._rulebook.rules, *saved]}
        self.tasks = [
            Task("quick rules", _POLL_SECONDS, partial(self._evaluate, True)),
            Task("slow rules", 1, partial(self._evaluate, False)),
            *([Task("rules file", 5, self._reload)] if settings.rules else []),
            *(Task(each.name, _POLL_SECONDS, partial(self._notify, each)) for each in self._notifiers()),
        ]

    def alerts(self) -> list[Alert]:
        """Pending, firing and lately resolved alerts. Safe to call from any thread."""
        since_ns = time.time_ns() - HOUR_NS
        return [alert for alert in self._all() if (alert.resolved_ns or since_ns) >= since_ns]

    def _all(self) -> list[Alert]:
        return [alert for watch in self._watches.values() for alert in watch.alerts]

    def _watch(self, name: str, saved: str | None) -> _Watch:
        tracker = Tracker(name, self._routing, saved)
        return _Watch(tracker, tracker.alerts())

    def _evaluate(self, quick: bool, now_ns: int) -> None:
        rulebook, began_ns, errors = self._rulebook, time.monotonic_ns(), []
        for name, watch in self._watches.items():
            every_seconds = rulebook.rules[name].every_seconds if name in rulebook.rules else 60
            if (every_seconds <= _QUICK_SECONDS) != quick or not watch.is_due(now_ns, self._history.stores):
                continue
            watch.stores = self._history.stores
            start_ns = now_ns + time.monotonic_ns() - began_ns
            try:
                lag_seconds = metrics.REGISTRY.get_sample_value("heapwatch_lag_seconds") or 0
                watch.tracker.update(rulebook, Scope(self._history.query, lag_seconds=lag_seconds), start_ns)
                self._publish(watch, start_ns)
            except Exception as error:
                # The other rules still run.
                errors.append(error)
            took_ns = now_ns + time.monotonic_ns() - began_ns - start_ns
            watch.due_ns = start_ns + max(
                nanoseconds(every_seconds), took_ns * (_QUICK_REST if quick else _SLOW_REST)
            )
        if errors:
            raise errors[0]

    def _publish(self, watch: _Watch, now_ns: int) -> None:
        before, watch.alerts = watch.alerts, watch.tracker.alerts()
        states = [
            {(each.id, each.state, each.severity) for each in alerts} for alerts in (before, watch.alerts)
        ]
        for alert in watch.alerts:
            if alert.state != "pending" and (alert.id, alert.state, alert.severity) not in states[0]:
                _log.info("%s on %r is %s (%s)", alert.rule, alert.service, alert.state, alert.severity)
        is_active = any(alert.state != "resolved" for alert in watch.alerts)
        if states[0] != states[1] or (is_active and now_ns - watch.saved_ns >= MINUTE_NS):
            self._history.store([], {_STATE: {watch.tracker.name: watch.tracker.save()}})
            watch.saved_ns = now_ns

    def _read_rules_version(self) -> tuple[int, int, int] | None:
        try:
            status = self._settings.rules.stat() if self._settings.rules else None
        except OSError:
            return None
        return status and (status.st_ino, status.st_mtime_ns, status.st_size)

    def _reload(self, now_ns: int) -> None:
        if (version := self._read_rules_version()) == self._rules_version:
            return
        try:
            rulebook = load_rulebook(self._settings.rules)
        except HeapwatchError as error:
            raise UnavailableError(f"{error}; the earlier rules stay in force") from None
        self._watches = {name: self._watch(name, None) for name in rulebook.rules} | self._watches
        self._rulebook, self._rules_version = rulebook, version
        _log.info("the rules were read again")

    def _notifiers(self) -> Iterator[Alertmanager | Changes]:
        settings = self._settings
        token = secret_text(settings.alertmanager_token, settings.alertmanager_token_file)
        for url in settings.alertmanager:
            yield Alertmanager(url.get_secret_value(), token, settings.notifier_ca_file)
        if settings.webhook:
            token = secret_text(settings.webhook_token, settings.webhook_token_file)
            webhook = Webhook(settings.webhook.get_secret_value(), token, settings.notifier_ca_file)
            yield self._changes("webhook", webhook.send)
        if settings.kafka:
            yield self._changes("alerts topic", AlertTopic(settings).send)

    def _changes(self, name: str, send: Send) -> Changes:
        return Changes(
            name, send, self._history.progress(name), lambda said: self._history.store([], {name: said})
        )

    def _notify(self, notifier: Alertmanager | Changes, now_ns: int) -> None:
        least = rank(self._settings.notify_severity)
        alerts = [
            alert
            for alert in self._all()
            if alert.state != "pending"
            and "synthetic" not in alert.labels
            and (rank(alert.severity) >= least or alert.rule == "Heartbeat")
        ]
        notifier.notify(alerts, now_ns)
