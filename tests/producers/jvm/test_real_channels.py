"""JFR and hsperfdata from real JVMs, against `jfr print` and `jcmd PerfCounter.print`."""

from collections import Counter
from datetime import datetime

import pytest

from tests.support.binary_files import read_batches, read_events
from tests.support.processes import eventually
from tests.support.stepped_jvm import (
    COLLECTORS,
    EVERY_JVM,
    SteppedJvm,
    age_table,
    duration_ns,
    jfr_print,
    of_type,
)

PRINTED = "GCPhasePause GarbageCollection TenuringDistribution GCHeapSummary ZAllocationStall"
YOUNG, FULL = {"DefNew", "ParallelScavenge", "G1New"}, {"SerialOld", "ParallelOld", "G1Full"}


@pytest.mark.parametrize(("version", "collector"), EVERY_JVM)
def test_both_agree_with_the_jdks_tools(processes, tmp_path, version, collector):
    recording = "-XX:StartFlightRecording=settings=profile,filename=run.jfr"
    jvm = SteppedJvm(processes, version, *COLLECTORS[collector], recording)
    jvm.do("churn 150", "full", "churn 150")

    def counters_agree():
        # A concurrent collector may still be at work.
        assert_counters(jvm.counters(), jvm.counters_path().read_bytes(), collector.split()[0], version)

    eventually(counters_agree, 30)
    jvm.end()
    assert_recording(tmp_path / "run.jfr", collector.split()[0], version)


def assert_info(events, collector, version):
    info = of_type(events, "ProcessInfo")[-1]
    assert (info.collector, info.max_heap_bytes) == (collector, 64 << 20)
    assert info.runtime_version.startswith(f"{version}")


def assert_counters(printed, saved, collector, version):
    events = read_events(saved)
    assert_info(events, collector, version)
    assert not of_type(events, "GcPause")
    totals = of_type(events, "GcTotals")
    assert (
        sum(total.time_ns for total in totals)
        == sum(printed.get(f"collector.{i}.time", 0) for i in range(3))
        > 0
    )
    if collector == "Shenandoah":
        assert [(total.stops_world, total.collections) for total in totals] == [(False, None)]
    else:
        counts = [printed.get(f"collector.{index}.invocations") for index in range(3)]
        assert [total.collections for total in totals] == [count for count in counts if count]
    ages = {row.age: row.size_bytes for row in of_type(events, "TenuringDistribution")}
    assert ages == age_table(printed)
    assert bool(ages) == (collector in ("Serial", "G1"))
    thresholds = [(row.threshold, row.desired_survivor_bytes) for row in of_type(events, "TenuringThreshold")]
    expected = printed.get("policy.tenuringThreshold"), printed.get("policy.desiredSurvivorSize")
    assert thresholds == ([expected] if collector in ("Serial", "Parallel", "G1") else [])
    pools = {pool.generation: pool.live_bytes for pool in of_type(events, "GenerationStat")}
    assert pools.get("old", pools.get("heap")) == printed["generation.1.space.0.used"]
    assert pools["metaspace"] == printed["metaspace.used"]


def assert_recording(path, collector, version):
    printed, batches = jfr_print(path, *PRINTED.split()), read_batches(path.read_bytes())
    events = [event for batch in batches for event in batch.events]
    assert {batch.process.service for batch in batches} == {"Steps"}
    assert not of_type(events, "Skipped")
    assert_info(events, collector, version)

    pauses = sorted(of_type(events, "GcPause"), key=lambda pause: pause.time)
    expected = sorted(printed["GCPhasePause"], key=lambda pause: datetime.fromisoformat(pause["startTime"]))
    assert len(pauses) == len(expected) > 3
    collections = {collection["gcId"]: collection for collection in printed["GarbageCollection"]}
    heap = {(summary["gcId"], summary["when"]): summary["heapUsed"] for summary in printed["GCHeapSummary"]}
    for pause, theirs in zip(pauses, expected, strict=True):
        assert pause.gc_id == theirs["gcId"]
        assert pause.duration_ns == pytest.approx(duration_ns(theirs["duration"]), abs=2)
        began_ns = datetime.fromisoformat(theirs["startTime"]).timestamp() * 1e9
        assert pause.time - pause.duration_ns == pytest.approx(began_ns, abs=10_000, rel=0)
        if (name := collections.get(pause.gc_id, {}).get("name")) in YOUNG | FULL:
            assert pause.kind in (("young", "mixed") if name in YOUNG else ("full",))
            assert pause.cause == collections[pause.gc_id]["cause"]
            assert pause.heap_before_bytes == heap[pause.gc_id, "Before GC"]
            assert pause.heap_after_bytes == heap[pause.gc_id, "After GC"]
    assert "System.gc()" in {event.cause for event in pauses + of_type(events, "GcCycle")}
    assert "live" in {floor.basis for floor in of_type(events, "HeapFloor")}

    ages = Counter({(row.gc_id, row.age): row.size_bytes for row in of_type(events, "TenuringDistribution")})
    assert +ages == +Counter(
        {(row["gcId"], row["age"]): row["size"] for row in printed["TenuringDistribution"]}
    )
    stalls = [stall for stall in of_type(events, "Stall") if stall.kind == "allocation"]
    assert len(stalls) == len(printed["ZAllocationStall"])
    if collector == "ZGC":
        assert {cycle.gc_id for cycle in of_type(events, "GcCycle")} == collections.keys()
