"""Follows one rule's findings through time, process by process: pending, firing, gone."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from heapwatch_alerts.model import Finding
from heapwatch_alerts.routing import Routing, Whereabouts
from heapwatch_alerts.rulebook import Rulebook
from heapwatch_alerts.rules.rule import Rule
from heapwatch_alerts.scope import Scope, among, nanoseconds
from heapwatch_core.clock import HOUR_NS, MINUTE_NS

# A fault in a process that has ended is shown for this long, so that a short-lived one is heard of at all.
LINGER_NS = MINUTE_NS
# With no data and no word of its end for this long, a process is taken to be gone.
STALE_NS = HOUR_NS

# Notes at "info" are cases of their own, so that a warning always waits for its own hold time.
type Key = tuple[str, int | None, bool]


def key_of(finding: Finding) -> Key:
    return finding.service, finding.process_id, finding.severity == "info"


@dataclass
class Case:
    finding: Finding
    noticed_ns: int
    # When the fault began, as far as is known.
    since_ns: int
    # When it was last found, by the time of the process's newest data.
    found_ns: int = 0
    labels: dict[str, str] = field(default_factory=dict)
    is_firing: bool = False
    ended_ns: int | None = None

    def is_over(self, now_ns: int) -> bool:
        return self.ended_ns is not None and now_ns >= max(self.ended_ns, self.noticed_ns) + LINGER_NS


class Cases:
    def __init__(self, name: str, routing: Routing, cases: Iterable[Case] = ()) -> None:
        self._name, self._routing = name, routing
        self._cases = {key_of(case.finding): case for case in cases}

    def all(self) -> list[Case]:
        """Those that are over stay for as long as the rule finds them, so that they do not begin again."""
        return list(self._cases.values())

    def update(self, rulebook: Rulebook, scope: Scope, now_ns: int) -> None:
        found = {key_of(finding): finding for finding in rulebook.evaluate(self._name, scope)}
        if not found and not self._cases:
            return
        process_ids = {process_id for _, process_id, _ in [*found, *self._cases] if process_id is not None}
        places = self._routing.locate(scope.query, process_ids)
        rules = {
            service: rulebook.rule_for(self._name, service)
            for service in {key[0] for key in [*found, *self._cases]}
        }
        new = [key for key in found if key not in self._cases]
        began = self._beginnings(rulebook, scope, now_ns, {key: rules[key[0]] for key in new})
        self._cases |= {key: Case(found[key], now_ns, began.get(key, now_ns)) for key in new}
        for key, case in list(self._cases.items()):
            rule, place = rules[key[0]], places.get(key[1]) if key[1] is not None else None
            if key in found:
                case.finding, case.found_ns = found[key], _data_time(rule, place, now_ns)
                case.labels = place.labels if place else {}
                case.is_firing |= now_ns - case.since_ns >= _hold_ns(rule, case.finding)
            elif self._has_passed(case, rule, _data_time(rule, place, now_ns), now_ns):
                del self._cases[key]
        if not rulebook.rules[self._name].outlives_process:
            self._note_exits(scope, now_ns)

    def _has_passed(self, case: Case, rule: Rule, data_ns: int, now_ns: int) -> bool:
        if not (case.is_firing and rule.enabled) or case.is_over(now_ns) or now_ns - data_ns >= STALE_NS:
            return True
        # Only newer data can show that the fault is gone.
        return data_ns - case.found_ns > nanoseconds(rule.keep_seconds)

    def _beginnings(
        self, rulebook: Rulebook, scope: Scope, now_ns: int, new: dict[Key, Rule]
    ) -> dict[Key, int]:
        """A fault that the data already shows at the start and in the middle of its hold time has met it."""
        began: dict[Key, int] = {}
        for hold_ns in {nanoseconds(rule.hold_seconds) for rule in new.values() if rule.judges_data} - {0}:
            keys = {key for key, rule in new.items() if nanoseconds(rule.hold_seconds) == hold_ns}
            for then_ns in (now_ns - hold_ns // 2, now_ns - hold_ns):
                if keys:
                    then = replace(scope, now_ns=then_ns, services=sorted({key[0] for key in keys}))
                    keys &= set(map(key_of, rulebook.evaluate(self._name, then)))
                    began |= dict.fromkeys(keys, then_ns)
        return began

    def _note_exits(self, scope: Scope, now_ns: int) -> None:
        running = {
            key[1] for key, case in self._cases.items() if key[1] is not None and case.ended_ns is None
        }
        if not running:
            return
        rows = scope.query(
            f"""SELECT process_id, max(last_time_ns) AS ended_ns FROM windows
            WHERE metric = 'ProcessExit.events' AND {among("process_id", running)}
                AND start_ns + width_ns > {now_ns - STALE_NS} AND last_time_ns <= {now_ns} GROUP BY ALL"""
        )
        exits = {row["process_id"]: row["ended_ns"] for row in rows}
        for (_, process_id, _), case in self._cases.items():
            case.ended_ns = exits.get(process_id, case.ended_ns)


def _hold_ns(rule: Rule, finding: Finding) -> int:
    """An alert about memory that runs out must not wait until it has."""
    hold_ns, left_ns = nanoseconds(rule.hold_seconds), finding.evidence.get("full_in_ns")
    return min(hold_ns, left_ns) if isinstance(left_ns, int) else hold_ns


def _data_time(rule: Rule, place: Whereabouts | None, now_ns: int) -> int:
    follows_data = rule.judges_data and not rule.outlives_process
    return min(place.last_seen_ns, now_ns) if place and follows_data else now_ns
