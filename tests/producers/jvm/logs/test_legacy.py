"""Legacy logs written for the purpose, in HotSpot's wordings, with the right values worked out by hand."""

import pytest

from heapwatch_schemas.events import AllocStat, GcCpu, GcCycle, GcPause, HeapFloor, ProcessInfo, Skipped
from tests.support.gc_logs import only, read, read_processes

BANNER = "OpenJDK 64-Bit Server VM (25.402-b06) for linux-amd64 JRE (1.8.0_402-b06), built on Jan 1 2024\n"
FLAGS = "CommandLine flags: -XX:MaxHeapSize=4096000 -XX:OnError=secret -XX:+UseConcMarkSweepGC\n"


def young(uptime, young_kb=(900, 100), heap_kb=(1900, 1150)):
    return (
        f"{uptime}.000: [GC (Allocation Failure) {uptime}.000: "
        f"[ParNew: {young_kb[0]}K->{young_kb[1]}K(1000K), "
        f"0.0090000 secs] {heap_kb[0]}K->{heap_kb[1]}K(4000K), 0.0100000 secs]\n"
    )


@pytest.mark.parametrize(
    ("record", "kind", "cause", "failure"),
    [
        ("[GC 900K->300K(999K), 0.25 secs]", "young", None, None),
        ("[ParNew 900K->300K(999K), 0.25 secs]", "young", None, None),
        ("[GC-- [PSYoungGen: 90K->90K(99K)] 900K->300K(999K), 0.25 secs]", "young", None, "promotion"),
        ("[Full GC (System) 900K->300K(999K), 0,25 secs]", "full", "System.gc()", None),
        ("[Full GCsaving order 7\n 900K->300K(999K), 0.25 secs]", "full", None, None),
        ("[GC pause (partial)-- 900K->300K(999K), 0.25 secs]", "mixed", None, "evacuation"),
        ("[GC pause (young), 0.25 secs]\n   [ 900K->300K(999K)]", "young", None, None),
        (
            "[GC pause (GCLocker Initiated GC) (young)2.001: [GC concurrent-mark-end, 0.5 secs]\n"
            "2.1: [SoftReference, 0 refs, 0.01 secs] (to-space exhausted), 0.25 secs]\n"
            "   [Eden: 8.0K(8.0K)->0.0B(8.0K) Survivors: 0.0B->1024.0B Heap: 900.0K(999.0K)->300.0K(999.0K)]",
            "young",
            "GCLocker Initiated GC",
            "evacuation",
        ),
        (
            "[GC 2.000: [ParNew (promotion failed): 90K->90K(99K), 0.01 secs]2.010: [Heap Dump: , 0.1 secs]"
            "2.110: [CMS[Unloading class A]\n: 810K->300K(900K), 0.1 secs] 900K->300K(999K), "
            "[CMS Perm : 5K->5K(9K)] icms_dc=7 , 0.25 secs]",
            "full",
            None,
            "promotion",
        ),
        (
            "[Full GC [PSYoungGen: 90K->0K(99K)] [PSOldGen: 810K->300K(900K)] 900K->300K(999K) "
            "[PSPermGen: 5K->5K(9K)]\tGC time would exceed GCTimeLimit of 98%\n, 0.25 secs]",
            "full",
            None,
            None,
        ),
    ],
)
def test_a_record_is_one_pause_that_ends_a_duration_after_its_stamp(record, kind, cause, failure):
    log = f"1.000: [GC 9K->3K(99K), 0.1 secs]\n2.000: {record}\n"
    _, pause = only(GcPause, read(log))
    assert pause[1:4] == (2_250_000_000, "uptime", 250_000_000)
    assert pause[5:11] == (kind, cause, 900 << 10, 300 << 10, None, failure)


def test_a_concurrent_phase_spliced_into_a_pause_keeps_its_own_times():
    log = (
        "2020-03-01T10:00:00.000+0100: 5.000: [Full GC 5.000: [CMS5.100: "
        "[CMS-concurrent-mark: 0.100/0.700 secs] "
        "[Times: user=9.00 sys=9.00, real=0.70 secs] \n"
        " (concurrent mode failure): 800K->300K(900K), 0.9 secs] "
        "890K->300K(999K), 1.0 secs] [Times: user=0.80 sys=0.10, real=1.00 secs] \n"
    )
    events = read(log)
    (pause,), (cpu,), (cycle,) = (only(kind, events) for kind in (GcPause, GcCpu, GcCycle))
    assert (pause.time, pause.clock, pause.failure) == (1_583_053_201 * 10**9, "wall", "concurrent_mode")
    assert (cpu.user_ns, cycle.duration_ns) == (800_000_000, 700_000_000)


def test_a_sweep_makes_the_next_floor_live_and_hides_no_allocation():
    sweep = "2.000: [CMS-concurrent-sweep: 0.010/0.010 secs]\n"
    events = read(BANNER + FLAGS + young(1) + sweep + young(3, (950, 80), (1350, 500)))
    assert [floor[3:] for floor in only(HeapFloor, events)] == [
        (1150 << 10, 4096000, "upper_bound"),
        (500 << 10, 4096000, "live"),
    ]
    assert [(report.allocated_bytes, report.promoted_bytes) for report in only(AllocStat, events)] == [
        (None, 50 << 10),
        (850 << 10, 20 << 10),
    ]
    assert [info[3:6] for info in only(ProcessInfo, events)] == [("1.8.0_402-b06", "CMS", 4096000)]
    assert "secret" not in repr(events)


def test_shenandoah_on_jdk_8():
    log = """\
1.000: [Pause Init Mark (process weakrefs), start]
1.000: [Pause Init Mark (process weakrefs), 0.500 ms]
1.001: [Concurrent marking (process weakrefs) 30M->31M(64M), 7.000 ms]
1.010: [Pause Final Update Refs, 0.250 ms]
1.011: [Concurrent cleanup 33M->12M(64M), 1.000 ms]
"""
    events = read(log)
    assert [(pause.cause, pause.duration_ns) for pause in only(GcPause, events)] == [
        ("Init Mark", 500_000),
        ("Final Update Refs", 250_000),
    ]
    assert [cycle.duration_ns for cycle in only(GcCycle, events)] == [8_000_000]
    assert [(floor.live_bytes >> 20, floor.basis) for floor in only(HeapFloor, events)] == [(12, "live")]


@pytest.mark.parametrize(
    ("between", "later", "processes"),
    [
        ("", 60, 1),
        ("", 1, 2),
        (BANNER + FLAGS, 60, 2),
        ("2020-03-01 10:00:00 GC log file created gc.log.1\n" + BANNER + FLAGS, 60, 1),
        ("51.00051.000: : [GC 9K->3K(99K), 0.1 secs]\n", 60, 1),
    ],
)
def test_a_restart_is_told_from_a_rotation(between, later, processes):
    assert len(read_processes(BANNER + young(40) + young(50), between + young(later))) == processes


def test_an_upgrade_of_the_jdk_goes_on_in_the_same_log():
    unified = "[0.003s][info][gc] Using G1\n[1.000s][info][gc] GC(0) Pause Full 9M->3M(16M) 1.000ms\n"
    processes = read_processes(young(40), unified, BANNER + young(1))
    assert [len(only(GcPause, events)) for events in processes.values()] == [1, 1, 1]


def test_an_applications_line_that_looks_like_a_unified_one_hides_nothing():
    assert len(only(GcPause, read("[gc] tuning is on\n" + young(1) + young(2)))) == 2


def test_a_record_that_lacks_either_end_is_counted_once():
    events = read(young(1) + young(2)[:60] + "\n" + young(3) + young(4)[40:] + young(5))
    assert len(only(GcPause, events)) == 3
    assert [skipped.records for skipped in only(Skipped, events)] == [1, 1]
