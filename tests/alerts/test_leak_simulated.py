"""Runs too long to record: a 1 GiB heap under a daily load cycle."""

import pytest

from heapwatch_alerts.floor_history import floor_trend
from heapwatch_core.clock import HOUR_NS
from tests.support.simulated import (
    DAY,
    HOUR,
    MIB,
    SHOP,
    at,
    daily_service,
    findings,
    heartbeats,
    history_with,
    sample,
)

days = pytest.mark.parametrize(
    "day",
    [
        {"start_hour": 0},
        {"start_hour": 9},
        {"start_hour": 21},
        {"start_hour": 4, "shape": "working"},
        {"start_hour": 20, "busy": False},
    ],
    ids=str,
)
lengths = pytest.mark.parametrize("hours", [12, 7 * 24])


def severities(history, hours=None):
    found = findings(history, "HeapLeak", hours and hours * HOUR)
    return [finding.severity for finding in found if finding.severity != "info"]


@days
@lengths
def test_a_cache_under_a_daily_cycle_never_warns(hours, day):
    history = daily_service(hours, lambda seconds: 150 + 200 * min(seconds / 300, 1), **day)
    assert severities(history) == []
    assert [severities(history, hours * eighths / 8) for eighths in range(3, 9)] == [[]] * 6


@days
@lengths
def test_a_slow_leak_warns_and_is_not_critical(hours, day):
    history = daily_service(hours, lambda seconds: 150 + 300 * seconds / (hours * HOUR), **day)
    assert severities(history) == severities(history, hours) == ["warning"]


@lengths
def test_a_leak_is_critical_when_memory_runs_out_soon(hours):
    """With 20 MiB to go."""
    history = daily_service(hours, lambda seconds: 200 + 800 * seconds / (hours * HOUR) + 4, swing_mib=5)
    assert "critical" not in severities(history, hours / 2)
    assert severities(history, hours) == ["critical"]


def test_a_leak_that_begins_after_six_healthy_days_is_seen_within_hours():
    history = daily_service(
        6 * 24 + 5, lambda seconds: 200 + 90 * max(seconds - 6 * DAY, 0) / HOUR, points=900
    )
    assert severities(history, 6 * 24) == []
    assert severities(history, 6 * 24 + 5) == ["critical"]


def test_one_step_up_is_no_leak():
    history = daily_service(12, lambda seconds: 200 if seconds < 10 * HOUR else 500, swing_mib=0)
    assert [severities(history, hours) for hours in (10.2, 11, 12)] == [[]] * 3


@pytest.mark.parametrize(
    ("floors_mib", "run_seconds", "expected"),
    [
        ({1: 10, 2: 20, 4: 40, 8: 80, 16: 160}, 20, ["warning"]),
        ({1: 10, 2: 20, 4: 40, 8: 80, 16: 160}, 60, []),
        ({0: 2, 1: 14, 2: 28, 4: 43, 7: 47, 10: 49}, 10, ["info"]),
    ],
    ids=["to the end", "a table that was loaded", "ever more slowly"],
)
def test_a_heap_that_is_collected_when_it_has_doubled(floors_mib, run_seconds, expected):
    ghc = SHOP._replace(runtime="ghc")
    samples = [
        sample("HeapFloor.live_bytes", when, mib * MIB, ghc, basis="live") for when, mib in floors_mib.items()
    ]
    history = history_with(samples + heartbeats(0, run_seconds, ghc), width_seconds=1)
    assert [finding.severity for finding in findings(history, "HeapLeak")] == expected


@pytest.mark.parametrize(
    ("is_busy", "expected"),
    [(lambda second: not 100 < second < 220, ["warning"]), (lambda second: second < 100, [])],
    ids=["a lull", "calm after the start-up"],
)
def test_a_floor_that_rises_with_the_work_done(is_busy, expected):
    samples, floor_mib = [], 50
    for second in range(0, 300, 5):
        allocated_mib = 500 if is_busy(second) else 1
        floor_mib += allocated_mib / 100
        samples += [
            sample("AllocStat.allocated_bytes", second, allocated_mib * MIB),
            sample("HeapFloor.live_bytes", second, floor_mib * MIB, basis="live"),
        ]
    assert severities(history_with(samples, width_seconds=1)) == expected


def test_the_forecast():
    """50 MiB a day from 200, with a mean load of 75: 625 after a week, and full eight days later."""
    history = daily_service(7 * 24, lambda seconds: 200 + 50 * seconds / DAY)
    trend = floor_trend(history.query, SHOP.id)
    assert trend.bytes_per_second == pytest.approx(50 * MIB / DAY, rel=0.05)
    assert trend.full_at_ns == pytest.approx(at(15 * DAY), abs=36 * HOUR_NS)
    assert floor_trend(daily_service(7 * 24, lambda seconds: 200).query, SHOP.id) is None
