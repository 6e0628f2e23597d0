"""The rules that need a container, a fleet or a pipeline, on simulated data."""

import pytest

from heapwatch_core.clock import SECOND_NS
from heapwatch_schemas.envelope import PIPELINE
from tests.support.samples import process
from tests.support.simulated import HOUR, MIB, SHOP, ending, findings, heartbeats, history_with, pause, sample


def container(resident_mib, heap_mib, max_heap_mib=900, owner=SHOP, first=0):
    """Ten minutes in a container of 1000 MiB."""
    return [
        each
        for seconds in range(0, 601, 10)
        for each in (
            sample("MemoryStat.resident_bytes", first + seconds, resident_mib(seconds) * MIB, owner),
            sample("MemoryStat.cgroup_bytes", first + seconds, (resident_mib(seconds) + 5) * MIB, owner),
            sample("MemoryStat.cgroup_limit_bytes", first + seconds, 1000 * MIB, owner),
            sample("HeapFloor.live_bytes", first + seconds, heap_mib(seconds) * MIB, owner, basis="live"),
            sample("HeapFloor.max_bytes", first + seconds, max_heap_mib * MIB, owner, basis="live"),
        )
    ]


def rising(seconds):
    return 195 + seconds


@pytest.mark.parametrize(("heap_mib", "where"), [(lambda _: 50, "off-heap"), (lambda at: 50 + at, "heap")])
def test_memory_that_heads_for_the_limit_is_placed(heap_mib, where):
    [found] = findings(history_with(container(rising, heap_mib)), "MemoryLimitNear", 600)
    assert (found.severity, found.evidence["where"]) == ("critical", where)
    assert found.evidence["full_in_ns"] == pytest.approx(200 * SECOND_NS, rel=0.05)


@pytest.mark.parametrize(
    "samples",
    [
        container(lambda seconds: min(400 + 2 * seconds, 880), lambda _: 50),
        container(rising, lambda seconds: 50 + seconds, max_heap_mib=700),
    ],
    ids=["levelled off", "a heap that fits"],
)
def test_memory_that_will_stop_short_of_the_limit(samples):
    assert findings(history_with(samples), "MemoryLimitNear", 600) == []


def test_a_death_for_memory_has_its_last_minutes_and_earlier_restarts():
    first, second, neighbour = process(2), process(3), process(4)._replace(host="other")
    samples = [*heartbeats(0, 50, first), ending(50, first, "killed_for_memory")]
    samples += [*heartbeats(60, 90, second), ending(90, second), *heartbeats(0, 50, neighbour)]
    samples += [*container(rising, lambda _: 50, 100, first=1000), ending(1600, reason="killed_for_memory")]
    [found] = findings(history_with(samples), "OutOfMemory", 2000)
    assert (found.process_id, found.severity) == (SHOP.id, "critical")
    assert (found.evidence["earlier_restarts"], found.evidence["earlier_memory_deaths"]) == (2, 1)
    assert found.evidence["resident_last_bytes"] == 795 * MIB
    assert "outside the heap" in found.advice
    assert findings(history_with(samples), "OutOfMemory", 2600) == []


def life(owner, first=0, last=600, pause_ms=20, allocated_mib=100, floor_mib=lambda age: 100):
    return [
        each
        for seconds in range(first, last + 1, 10)
        for each in (
            pause(seconds, pause_ms, owner),
            sample("AllocStat.allocated_bytes", seconds, allocated_mib * MIB, owner),
            sample("HeapFloor.live_bytes", seconds, floor_mib(seconds - first) * MIB, owner, basis="live"),
        )
    ]


WORSE = pytest.mark.parametrize(
    ("habit", "measure"),
    [
        ({"pause_ms": 90}, "mean_pause_ns"),
        ({"allocated_mib": 400}, "allocated_bytes_per_second"),
        ({"floor_mib": lambda age: 400}, "floor_bytes"),
    ],
)


@WORSE
def test_an_outlier(habit, measure):
    peers = [each for number in range(2, 7) for each in life(process(number), pause_ms=17 + number)]
    assert findings(history_with(peers + life(SHOP)), "FleetOutlier", 600) == []
    [found] = findings(history_with(peers + life(SHOP, **habit)), "FleetOutlier", 600)
    assert (found.process_id, found.evidence["measure"]) == (SHOP.id, measure)


def test_the_highest_of_unlike_peers_is_no_outlier():
    peers = [each for number in range(1, 8) for each in life(process(number), pause_ms=3 * number**2)]
    assert findings(history_with(peers), "FleetOutlier", 600) == []


@WORSE
@pytest.mark.parametrize("old_until", [1000, 1600], ids=["before it", "beside it"])
def test_a_worse_release(habit, measure, old_until):
    old, new = life(SHOP, 0, old_until), process(2, version="2")
    assert findings(history_with(old + life(new, 1000, 1600)), "ReleaseRegression", 1600) == []
    history = history_with(old + life(new, 1000, 1600, **habit))
    [found] = findings(history, "ReleaseRegression", 1600)
    assert (found.evidence["version"], found.evidence["measure"]) == ("2", measure)
    assert measure == "floor_bytes" or findings(history, "ReleaseRegression", 1050) == []


def test_releases_are_compared_at_a_like_age():
    def warming(age):
        return 400 if age < 700 else 100

    samples = life(SHOP, 0, 3600, floor_mib=warming) + life(
        process(2, version="2"), 3000, 3600, floor_mib=warming
    )
    assert findings(history_with(samples), "ReleaseRegression", 3600) == []


def test_more_traffic_is_not_the_fault_of_a_release():
    samples = life(SHOP, 0, 2000) + life(SHOP, 2010, 3600, allocated_mib=400)
    samples += life(process(2, version="2"), 3000, 3600, allocated_mib=400)
    assert findings(history_with(samples), "ReleaseRegression", 3600) == []


def counters(first, last, state):
    """The heartbeats of a discovered JVM."""
    status = {"source": "pid 7", "channel": "hsperfdata", "state": state}
    return [sample("SourceStatus.lag_bytes", seconds, 0, **status) for seconds in range(first, last + 1, 10)]


@pytest.mark.parametrize(
    ("samples", "is_silent"),
    [
        (counters(0, 300, "failing"), False),
        (counters(0, 100, "following") + counters(110, 300, "failing"), True),
        (counters(0, 250, "following") + counters(260, 300, "failing"), False),
        ([*heartbeats(0, 290, state="failing"), ending(290)], False),
        (heartbeats(0, 100), True),
        (heartbeats(0, 300, state="failing"), True),
        (heartbeats(0, 300, state="buffered"), False),
        ([*heartbeats(0, 100), ending(100)], False),
        (heartbeats(0, 100) + heartbeats(110, 110, state="ended"), False),
        ([pause(100, 5)], False),
    ],
)
def test_silence(samples, is_silent):
    assert len(findings(history_with(samples), "SourceSilent", 300)) == is_silent


def test_a_server_that_is_behind_blames_itself():
    history = history_with(heartbeats(0, 100))
    assert findings(history, "SourceSilent", 300, lag_seconds=200) == []
    [found] = findings(history, "PipelineLagging", 300, lag_seconds=200)
    assert found.evidence == {"lag_ns": 200 * SECOND_NS}


def test_a_fleet_that_falls_silent_is_one_alert():
    owners = [process(number, f"service-{number}")._replace(host=f"host-{number}") for number in range(1, 9)]
    history = history_with([each for owner in owners for each in heartbeats(0, 100, owner)])
    assert findings(history, "SourceSilent", 300) == []
    [found] = findings(history, "PipelineLagging", 300)
    assert (found.severity, found.evidence) == ("critical", {"silent_hosts": 8})


def test_lost_data_is_a_fault_and_an_unreadable_line_is_not():
    samples = [
        sample("Skipped.records", 10, 7, PIPELINE, reason="messages lost to retention"),
        sample("Skipped.records", 10, 3, reason="more than 7 days late"),
        sample("Skipped.records", 10, 100, reason="unreadable GC record"),
    ]
    [found] = findings(history_with(samples), "PipelineLagging", 60)
    assert found.evidence == {"dropped_records": 10}
    assert findings(history_with(samples), "PipelineLagging", HOUR) == []


def test_concurrent_work_is_no_pause():
    samples = [
        each
        for seconds in range(0, 120, 10)
        for each in (
            pause(seconds, 1, kind="phase"),
            sample("GcCycle.duration_ns", seconds, 9 * SECOND_NS),
            sample("GcTotals.time_ns", seconds, 9 * SECOND_NS, kind="concurrent", stops_world=False),
            sample("GcTotals.collections", seconds, 1, kind="concurrent", stops_world=False),
        )
    ]
    history = history_with(samples)
    assert findings(history, "GcPauseLong", 120) + findings(history, "GcOverheadHigh", 120) == []


def test_totals_alone_show_long_pauses_and_overhead():
    totals = {"time_ns": 3 * SECOND_NS, "collections": 2}
    history = history_with(
        [
            sample(f"GcTotals.{field}", seconds, value, kind="young", stops_world=True)
            for seconds in range(0, 120, 10)
            for field, value in totals.items()
        ]
    )
    assert "at least 1.5 s" in findings(history, "GcPauseLong", 120)[0].summary
    assert findings(history, "GcOverheadHigh", 120)[0].evidence["stopped_share"] == pytest.approx(
        0.3, rel=0.1
    )


@pytest.mark.parametrize("seconds", [None, 10 * HOUR])
def test_wide_windows_inflate_nothing(seconds):
    samples = [pause(at, 100) for at in range(0, 10 * HOUR + 1, 10)]
    samples += [pause(at, 100, kind="full", cause="System.gc()") for at in range(0, 10 * HOUR, HOUR)]
    history = history_with(samples, 6 * HOUR)
    assert findings(history, "GcOverheadHigh", seconds) + findings(history, "ExplicitGc", seconds) == []
