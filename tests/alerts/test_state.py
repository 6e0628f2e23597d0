"""Pending, firing and resolved."""

import pytest

from heapwatch_alerts.routing import Routing
from heapwatch_alerts.rulebook import Rulebook
from heapwatch_alerts.scope import Scope
from heapwatch_alerts.tracker import Tracker
from tests.support.processes import REPOSITORY
from tests.support.samples import process
from tests.support.simulated import (
    HOUR,
    MIB,
    SHOP,
    at,
    ending,
    heartbeats,
    history_with,
    pause,
    sample,
    store,
)


class Watcher:
    """Restarts from its saved state before every look, so every test is also one of surviving restarts."""

    def __init__(self, samples, rule="GcPauseLong", routing=None, **settings):
        self.history, self.rule, self.routing = history_with(samples), rule, routing or Routing()
        self.rulebook, self.saved = Rulebook(overrides={"*": {rule: settings}}), None

    def alerts(self, seconds):
        tracker = Tracker(self.rule, self.routing, self.saved)
        tracker.update(self.rulebook, Scope(self.history.query), at(seconds))
        self.saved = tracker.save()
        return tracker.alerts()

    def states(self, *times):
        return [" ".join(alert.state for alert in self.alerts(seconds)) for seconds in times]


def thrashing(first, last):
    return [pause(seconds, 400) for seconds in range(first, last)]


def test_a_long_pause_fires_at_once_and_resolves():
    watcher = Watcher([*heartbeats(0, 600), pause(100, 900)])
    assert watcher.states(99, 100, 270, 290, 600) == ["", "firing", "firing", "resolved", "resolved"]


def test_a_fault_is_pending_for_its_hold_time():
    watcher = Watcher(heartbeats(0, 600) + thrashing(200, 600), "GcOverheadHigh", hold_seconds=100)
    assert watcher.states(200, 250, 300, 360) == ["", "pending", "pending", "firing"]


def test_a_quick_leak_fires_before_the_heap_is_full():
    """Half of the room is used after 40 s, and all of it after 80."""
    samples = [
        sample(metric, seconds, mib * MIB, basis="live")
        for seconds in range(81)
        for metric, mib in {"HeapFloor.live_bytes": 20 + seconds, "HeapFloor.max_bytes": 100}.items()
    ]
    watcher = Watcher(samples, "HeapLeak")
    assert [(alert.severity, alert.state) for alert in watcher.alerts(50)] == [("critical", "pending")]
    assert watcher.states(70) == ["firing"]


def test_a_brief_fault_never_fires():
    watcher = Watcher(heartbeats(0, 600) + thrashing(200, 250), "GcOverheadHigh", hold_seconds=100)
    assert watcher.states(250, 320, 400) == ["pending", "", ""]


def test_the_history_can_meet_the_hold_time():
    assert Watcher(thrashing(0, 601), "GcOverheadHigh", hold_seconds=100).states(600) == ["firing"]


def test_a_fault_that_comes_and_goes_is_one_alert():
    watcher = Watcher(heartbeats(0, 900) + thrashing(0, 200) + thrashing(290, 500), "GcOverheadHigh")
    assert watcher.states(*range(120, 600, 40), 800) == ["firing"] * 12 + ["resolved"]


def test_old_data_pages_nobody():
    """Nor does an old log that is followed now."""
    for samples in (thrashing(0, 200), thrashing(0, 200) + heartbeats(HOUR, HOUR + 20)):
        assert Watcher(samples, "GcOverheadHigh").states(HOUR + 20) == [""]


def test_a_pause_in_the_data_resolves_nothing_until_an_hour_has_passed():
    watcher = Watcher(thrashing(0, 200), "GcOverheadHigh")
    assert watcher.states(200, 400, 1000, HOUR, HOUR + 200) == ["firing"] * 4 + ["resolved"]


def test_an_alert_resolves_a_minute_after_its_process_ends_and_stays_so():
    watcher = Watcher([*thrashing(0, 200), ending(200)], "GcOverheadHigh")
    assert watcher.states(190, 230, 261, 262, 400, 700) == ["firing"] * 2 + ["resolved"] * 4


def test_a_process_that_ended_before_it_was_looked_at_is_still_heard_of():
    assert Watcher([pause(0, 900), ending(1)]).states(100, 150, 170) == ["firing", "firing", "resolved"]


def test_severity_rises_at_once_and_falls_slowly():
    samples = [pause(seconds, 900) for seconds in range(0, 1500, 50)] + [pause(110, 6000)]
    watcher = Watcher(samples)
    alerts = [watcher.alerts(seconds)[0] for seconds in (100, 150, 400, 1400)]
    assert [alert.severity for alert in alerts] == ["warning", "critical", "critical", "warning"]
    assert len({(alert.id, alert.since_ns) for alert in alerts}) == 1


def test_a_fault_across_a_service_is_one_alert_for_each_route():
    def placed(number, cluster):
        labels = {"k8s.cluster.name": cluster, "k8s.namespace.name": "sales", "team.name": "till", "x": "y"}
        return process(number, "a&b c")._replace(labels=labels)

    samples = [pause(0, 600 + number, placed(number, "east")) for number in range(1, 31)]
    routing = Routing("https://example.com/gc/", {"env": "prod"}, ["team.name"])
    watcher = Watcher([*samples, pause(0, 900, placed(31, "west"))], routing=routing)
    east, west = sorted(watcher.alerts(5), key=lambda alert: alert.labels["cluster"])
    assert (east.processes, len(east.findings), east.findings[0].process_id) == (30, 20, 30)
    assert east.labels == {
        "alertname": "GcPauseLong",
        "severity": "warning",
        "service": "a&b c",
        "cluster": "east",
        "namespace": "sales",
        "team_name": "till",
        "env": "prod",
    }
    assert east.url.startswith("https://example.com/gc/?view=service&service=a%26b%20c&from=")
    assert west.url.startswith("https://example.com/gc/?view=process&process=000000000000001f&from=")


def test_a_rule_that_is_turned_off_resolves():
    watcher = Watcher([pause(0, 900)])
    assert watcher.states(5) == ["firing"]
    watcher.rulebook = Rulebook(overrides={SHOP.service: {"GcPauseLong": {"enabled": False}}})
    assert watcher.states(6) == ["resolved"]


def test_silence_waits_for_real_time_and_ends_with_the_next_heartbeat():
    watcher = Watcher(heartbeats(0, 100), "SourceSilent")
    assert watcher.states(900, 940) == ["pending", "firing"]
    store(watcher.history, heartbeats(950, 950))
    assert watcher.states(951) == ["resolved"]


@pytest.mark.parametrize(("enabled", "state"), [(False, ""), (True, "firing")])
def test_the_heartbeat(enabled, state):
    assert Watcher([pause(0, 1)], "Heartbeat", enabled=enabled).states(HOUR) == [state]


def test_state_of_format_1_is_read():
    watcher = Watcher([pause(0, 900)])
    watcher.saved = (REPOSITORY / "tests/alerts/state-1.json").read_text()
    [alert] = watcher.alerts(50)
    assert (alert.state, alert.since_ns) == ("firing", at(5))
