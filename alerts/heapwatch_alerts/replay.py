"""What would have fired: the live rules, stepped through past data."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from heapwatch_alerts.model import Alert, rank
from heapwatch_alerts.routing import Routing
from heapwatch_alerts.rulebook import Rulebook
from heapwatch_alerts.scope import Scope
from heapwatch_alerts.tracker import Tracker
from heapwatch_core.aggregates.merge import Query
from heapwatch_core.clock import MINUTE_NS, SECOND_NS
from heapwatch_core.errors import HeapwatchError

_LEAST_STEPS = 20
MOST_STEPS = 20_000


def moments(query: Query, last_ns: int | None, step_ns: int | None) -> list[int]:
    """Times in the history's `last_ns` when some process was alive. By default at most a minute apart."""
    spans: list[list[int]] = []
    for row in Scope(query).select("SELECT first_seen_ns, to_ns FROM judged ORDER BY ALL"):
        if spans and row["first_seen_ns"] <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], row["to_ns"])
        else:
            spans.append([row["first_seen_ns"], row["to_ns"]])
    times: list[int] = []
    for first_ns, end_ns in spans:
        if last_ns is not None:
            first_ns = max(first_ns, spans[-1][1] - last_ns)
        step = step_ns or min(max((end_ns - first_ns) // _LEAST_STEPS, SECOND_NS), MINUTE_NS)
        steps = range(end_ns, first_ns - 1, -step)
        if len(times) + len(steps) > MOST_STEPS:
            raise HeapwatchError(
                f"that is over {MOST_STEPS:,} steps: give a longer --step or a shorter --last"
            )
        times += reversed(steps)
    return times


def replay(query: Query, rulebook: Rulebook, names: Sequence[str], times_ns: Iterable[int]) -> list[Alert]:
    """Each time that an alert fired, at its worst, and with its end if it had one."""
    scope = Scope(query)
    runtimes = {row["runtime"] for row in scope.select("SELECT DISTINCT runtime FROM judged")}
    # The pipeline's lag is not kept, and a recorded history has no silence at its end.
    rules = [rulebook.rules[name] for name in names if rulebook.rules[name].judges_data]
    trackers = [Tracker(rule.name, Routing()) for rule in rules if runtimes & set(rule.runtimes or runtimes)]
    fired: dict[tuple[str, int], Alert] = {}
    for now_ns in times_ns:
        for tracker in trackers:
            tracker.update(rulebook, scope, now_ns)
            for alert in tracker.alerts():
                if alert.state != "pending":
                    fired[alert.id, alert.since_ns] = _worse(
                        alert, fired.get((alert.id, alert.since_ns), alert)
                    )
    return sorted(fired.values(), key=lambda alert: (alert.since_ns, alert.rule, alert.service))


def _worse(latest: Alert, earlier: Alert) -> Alert:
    worst = max(latest, earlier, key=lambda alert: (rank(alert.severity), alert.findings[0].weight))
    return replace(worst, state=latest.state, resolved_ns=latest.resolved_ns)
