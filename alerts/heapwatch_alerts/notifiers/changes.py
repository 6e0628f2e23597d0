"""Tells a receiver of each change of an alert, at least once, through its outages and our restarts."""

from collections.abc import Callable, Mapping, Sequence

from heapwatch_alerts.model import Alert
from heapwatch_core.clock import HOUR_NS

_NEWS_NS = HOUR_NS

# Raises if the alert is to be sent again.
type Send = Callable[[Alert, int], None]
# Stores what was last said of each alert; None forgets it.
type Remember = Callable[[Mapping[str, str | None]], None]


class Changes:
    """After an outage the receiver hears each alert's present state, not every state that it missed."""

    def __init__(self, name: str, send: Send, said: Mapping[str, str], remember: Remember) -> None:
        self.name = name
        self._send, self._said, self._remember = send, dict(said), remember

    def notify(self, alerts: Sequence[Alert], now_ns: int) -> None:
        changes: dict[str, str | None] = dict.fromkeys(self._said.keys() - {alert.id for alert in alerts})
        for alert_id in changes:
            del self._said[alert_id]
        try:
            for alert in alerts:
                news = f"{alert.state} {alert.severity} {alert.since_ns}"
                # A receiver that is new is not told of all that ended before its time.
                is_past = alert.id not in self._said and now_ns - (alert.resolved_ns or now_ns) > _NEWS_NS
                if self._said.get(alert.id) != news and not is_past:
                    self._send(alert, now_ns)
                    changes[alert.id] = self._said[alert.id] = news
        finally:
            if changes:
                self._remember(changes)
