"""Unified logs written for the purpose, in HotSpot's wordings, with the right values worked out by hand."""

import re
import textwrap

import pytest

from heapwatch_schemas.events import (
    AllocStat,
    GcCpu,
    GcCycle,
    GcPause,
    GenerationStat,
    HeapFloor,
    ProcessExit,
    ProcessInfo,
    Skipped,
    Stall,
    TenuringDistribution,
)
from tests.support.gc_logs import MB, RECORDED, new_stream, only, read, read_processes, recording, unplaced


def g1(*pauses):
    """A bare log of pauses, each a name and the megabytes that it leaves."""
    lines = [
        f"[{n}.000s][info][gc] GC({n}) Pause {name} 90M->{after}M(128M) 1.000ms\n"
        for n, (name, after) in enumerate(pauses)
    ]
    return "".join(lines)


YOUNG, MIXED = "Young (Normal) (G1 Evacuation Pause)", "Young (Mixed) (G1 Evacuation Pause)"


def live_megabytes(log):
    return [floor.live_bytes // MB for floor in only(HeapFloor, read(log)) if floor.basis == "live"]


@pytest.mark.parametrize(
    ("words", "kind", "cause", "failure"),
    [
        ("Young (G1 Evacuation Pause)", "young", "G1 Evacuation Pause", None),
        ("Young (Prepare Mixed) (G1 Evacuation Pause)", "young", "G1 Evacuation Pause", None),
        ("Young (Concurrent Start) (System.gc())", "young", "System.gc()", None),
        ("Initial Mark (G1 Humongous Allocation)", "young", "G1 Humongous Allocation", None),
        ("Mixed (G1 Evacuation Pause)", "mixed", "G1 Evacuation Pause", None),
        (f"{MIXED} (Evacuation Failure)", "mixed", "G1 Evacuation Pause", "evacuation"),
        (f"{YOUNG} (Evacuation Failure: Allocation / Pinned)", "young", "G1 Evacuation Pause", "evacuation"),
        (f"{YOUNG} (Evacuation Failure: Pinned)", "young", "G1 Evacuation Pause", None),
        ("Full (Heap Dump Initiated GC)", "full", "Heap Dump Initiated GC", None),
        ("Full", "full", None, None),
        ("Remark", "phase", "Remark", None),
        ("Final Mark (process weakrefs) (unload classes)", "phase", "Final Mark", None),
        ("Degenerated GC (Outside of Cycle)", "full", "Degenerated GC", "degenerated"),
        ("Degenerated GC (Young) (Mark)", "young", "Degenerated GC", "degenerated"),
    ],
)
def test_a_pauses_name_gives_its_kind_cause_and_failure(words, kind, cause, failure):
    (pause,) = only(GcPause, read(f"[1,500s] GC(7) Pause {words} 9M->3M(16M) 2,345ms\n"))
    assert pause[1:11] == (1_500_000_000, "uptime", 2_345_000, 1000, kind, cause, 9 * MB, 3 * MB, 7, failure)


@pytest.mark.parametrize(
    ("pauses", "live"),
    [
        ([(YOUNG, 50), (YOUNG, 60), (YOUNG, 70)], []),
        ([("Cleanup", 80), (YOUNG, 70), (MIXED, 50), (MIXED, 40), (YOUNG, 45), (YOUNG, 46)], [40]),
        ([("Cleanup", 80), (YOUNG, 70), (YOUNG, 71), (YOUNG, 72)], [70]),
        ([("Cleanup", 80), (YOUNG, 70), (MIXED, 60), ("Full (System.gc())", 30), (YOUNG, 31)], [30]),
        ([("Cleanup", 80), (YOUNG, 70), (f"{MIXED} (Evacuation Failure)", 90), (YOUNG, 90)], []),
    ],
)
def test_g1s_floor_is_live_only_once_marking_has_been_acted_on(pauses, live):
    assert live_megabytes(g1(*pauses)) == live


def test_g1s_regions_give_promotion_and_humongous_allocation_even_without_the_region_size():
    log = """\
GC(4) Eden regions: 20->0(18)
GC(4) Survivor regions: 0->2(3)
GC(4) Old regions: 10->11
GC(4) Humongous regions: 4->1
GC(4) Pause Young (Normal) (G1 Evacuation Pause) 130M->53M(256M) 1.000ms
GC(5) Eden regions: 18->0(18)
GC(5) Survivor regions: 2->2(3)
GC(5) Old regions: 11->14
GC(5) Humongous regions: 6->6
GC(5) Metaspace: 900K(1024K)->900K(1024K) NonClass: 800K(896K)->800K(896K) Class: 100K(128K)->100K(128K)
GC(5) Pause Young (Normal) (G1 Evacuation Pause) 143M->85M(256M) 1.000ms
"""
    events = read(log)
    first, second = only(AllocStat, events)
    assert (first.allocated_bytes, first.promoted_bytes, first.humongous_bytes) == (None, 4 * MB, None)
    assert (second.allocated_bytes, second.promoted_bytes, second.humongous_bytes) == (
        90 * MB,
        12 * MB,
        20 * MB,
    )
    sample = [pool for pool in only(GenerationStat, events) if pool.position == second.position]
    assert {pool.generation: (pool.live_bytes, pool.capacity_bytes) for pool in sample} == {
        "eden": (0, 72 * MB),
        "survivor": (8 * MB, 12 * MB),
        "old": (56 * MB, None),
        "humongous": (24 * MB, None),
        "metaspace": (900 << 10, MB),
        "heap": (85 * MB, 256 * MB),
    }


def aged(gc_id, threshold, sizes, name):
    lines = [f"Desired survivor size 64 bytes, new threshold {threshold} (max threshold 15)"]
    lines += [f"- age {age:3}: {size:10} bytes, {size:10} total" for age, size in sizes.items()]
    return "".join(f"GC({gc_id}) {line}\n" for line in [*lines, f"Pause {name} 9M->3M(16M) 1.000ms"])


def cohorts(log, gc_id):
    return [row[4:] for row in only(TenuringDistribution, read(log)) if row.gc_id == gc_id]


def test_a_cohort_that_died_gets_a_zero_row_and_one_that_was_promoted_gets_none():
    first = {1: 100, 2: 50, 3: 20}
    expected = [(1, 90, None), (2, 40, 100), (3, 0, 50)]
    # G1 prints the threshold that it is about to apply, and Serial the one for its next collection.
    assert cohorts(aged(0, 15, first, YOUNG) + aged(1, 3, {1: 90, 2: 40}, YOUNG), 1) == expected
    serial = "Young (Allocation Failure)"
    assert (
        cohorts("Using Serial\n" + aged(0, 3, first, serial) + aged(1, 15, {1: 90, 2: 40}, serial), 1)
        == expected
    )


def test_ages_are_not_paired_across_a_full_collection():
    full = "GC(1) Pause Full (System.gc()) 9M->3M(16M) 1.000ms\n"
    assert cohorts(aged(0, 15, {1: 100}, YOUNG) + full + aged(2, 15, {1: 7}, YOUNG), 2) == [(1, 7, None)]


@pytest.mark.parametrize("has_first_lines", [True, False])
def test_a_full_collection_inside_a_young_one_is_one_pause(has_first_lines):
    first_lines = "GC(1) Pause Young (Allocation Failure)\nGC(2) Pause Full (Allocation Failure)\n"
    log = f"""\
Using Serial
GC(0) Pause Young (Allocation Failure) 9M->3M(16M) 1.000ms
{first_lines * has_first_lines}GC(2) Pause Full (Allocation Failure) 15M->5M(16M) 20.000ms
GC(1) Pause Young (Allocation Failure) 14M->5M(16M) 23.000ms
GC(3) Pause Full (Allocation Failure) 15M->5M(16M) 30.000ms
"""
    pauses = only(GcPause, read(log))
    assert [(pause.kind, pause.duration_ns / 1e6) for pause in pauses] == [
        ("young", 1),
        ("full", 23),
        ("full", 30),
    ]
    assert pauses[-1].position < len(log)


def test_concurrent_time_is_counted_once_and_has_no_cpu_times():
    log = f"""\
GC(0) Pause {YOUNG} 9M->3M(16M) 1.000ms
GC(0) User=0.03s Sys=0.01s Real=0.02s
GC(1) Concurrent Mark From Roots 4.000ms
GC(1) Concurrent Mark 5.000ms
GC(1) Concurrent Mark Cycle 7.000ms
GC(1) User=0.00s Sys=0.00s Real=0.50s
"""
    events = read(log)
    assert [cycle.duration_ns for cycle in only(GcCycle, events)] == [7_000_000]
    assert [cpu[3:6] for cpu in only(GcCpu, events)] == [(30_000_000, 10_000_000, 20_000_000)]


def safepoint(operation, reaching_ms, total_ms):
    return (
        f'Safepoint "{operation}", Time since last: 5 ns, Reaching safepoint: {reaching_ms}000000 ns, '
        f"At safepoint: {total_ms - reaching_ms}000000 ns, Total: {total_ms}000000 ns\n"
    )


def test_stalls_hold_only_the_stopped_time_outside_pauses():
    log = g1((YOUNG, 3)) + safepoint("G1CollectForAllocation", 40, 41) + safepoint("ThreadDump", 1, 6)
    log += "GC(1) Pause Full (Heap Dump Initiated GC) 9M->3M(16M) 10.000ms\n" + safepoint(
        "HeapDumper", 2, 912
    )
    log += "Allocation Stall (worker for alice@example.com (3)) 8.000ms\n"
    assert [(stall.duration_ns / 1e6, stall.kind, stall.cause) for stall in only(Stall, read(log))] == [
        (40, "synchronise", "G1CollectForAllocation"),
        (6, "safepoint", "ThreadDump"),
        (2, "synchronise", "HeapDumper"),
        (900, "safepoint", "HeapDumper"),
        (8, "allocation", "Allocation Stall"),
    ]


def test_a_major_zgc_collection_adds_up_both_generations_round_a_minor_one():
    log = """\
GC(8) Y: Max Capacity: 200M(100%)
GC(8) Y: Soft Max Capacity: 100M(50%)
GC(8) Y:      Live:         -        6M (3%)      5M (2%)      4M (2%)
GC(9) y:      Live:         -        9M (4%)      9M (4%)      9M (4%)
GC(9) Minor Collection (Allocation Rate) 120M(60%)->70M(35%) 0.010s
GC(8) O:      Live:         -       30M (15%)    30M (15%)    30M (15%)
GC(8) Major Collection (Proactive) 100M(50%)->80M(40%) 0.200s
"""
    events = read(log)
    assert [floor[3:] for floor in only(HeapFloor, events)] == [
        (70 * MB, 200 * MB, "upper_bound"),
        (36 * MB, 200 * MB, "live"),
    ]
    assert [cycle[3:6] for cycle in only(GcCycle, events)] == [
        (10_000_000, "Minor Collection", "Allocation Rate"),
        (200_000_000, "Major Collection", "Proactive"),
    ]


def test_a_damaged_or_unfinished_pause_is_counted():
    log = f"GC(0) Pause {YOUNG} 9M->3\0\0\nGC(1) Pause {YOUNG}\nGC(2) Pause {YOUNG}\n"
    events = read(log + f"GC(2) Pause {YOUNG} 9M->3M(16M) 1.000ms\n")
    assert [skipped.reason for skipped in only(Skipped, events)] == [
        "unreadable GC record",
        "GC record without its end",
    ]
    assert [pause.gc_id for pause in only(GcPause, events)] == [2]


@pytest.mark.parametrize("header", ["[0.003s][info][gc] Using G1\n", ""])
def test_a_restart_is_a_new_process(header):
    run = header + g1((YOUNG, 3), (YOUNG, 4), (YOUNG, 5))
    assert [len(only(GcPause, events)) for events in read_processes(run * 3).values()] == [3, 3, 3]


def test_a_run_that_begins_a_file_is_the_same_process_without_the_files_before():
    earlier, later = g1((YOUNG, 3), (YOUNG, 4)), "[0.003s][info][gc] Using G1\n" + g1((YOUNG, 9))
    assert list(read_processes(earlier, later))[1:] == list(read_processes(later))


def test_an_out_of_memory_error_that_the_jvm_outlives_is_no_exit():
    error = 'Exception in thread "pool-1" java.lang.OutOfMemoryError: Java heap space\n'
    log = g1((YOUNG, 3)) + error
    assert only(ProcessExit, read(log)) == []
    assert only(ProcessExit, read(log + "[500.000s][info][gc,heap,exit] Heap\n")) == []
    assert len(only(ProcessExit, read(log + "[0.500s][info][gc,heap,exit] Heap\n"))) == 1


def test_advice_names_the_flags_that_are_missing():
    stream = new_stream()
    stream.feed(g1((YOUNG, 3), (YOUNG, 4)).encode())
    assert all(flag in stream.output.advice for flag in ("gc*", "gc+age=trace", "safepoint", "time"))


def test_a_zgc_cycle_that_ends_fuller_than_it_began_leaves_what_it_began_with():
    log = "GC(3) Garbage Collection (Warmup) 60M(30%)->90M(45%)\n"
    assert live_megabytes(log + "GC(4) Garbage Collection (Warmup) 120M(60%)->70M(35%)\n") == [60, 70]


def shenandoah(gc_id, expected_mb, end="Concurrent cleanup 200M->90M(256M)", generation=""):
    lines = [
        "Pause Init Mark",
        *([f"Pacer for Mark. Expected Live: {expected_mb << 10}K, Free: 1M"] if expected_mb else []),
        *(f"Pause Init Mark{generation} 1.000ms", "Pause Final Update Refs 1.000ms", f"{end} 1.000ms"),
    ]
    return "".join(f"[{gc_id}.000s][gc] GC({gc_id}) {line}\n" for line in lines)


def test_shenandoahs_floor_is_what_it_marked_where_its_pacer_tells():
    degenerated = "Pause Degenerated GC (Mark) 250M->50M(256M)"
    log = shenandoah(0, 25) + shenandoah(1, 40) + shenandoah(2, 41, degenerated) + shenandoah(3, 77)
    live = [floor for floor in only(HeapFloor, read(log)) if floor.basis == "live"]
    assert [(floor.time / 1e9, floor.live_bytes / MB) for floor in live] == [(0, 40), (1, 41), (2, 50)]
    assert live_megabytes(shenandoah(0, None) + shenandoah(1, None)) == [90, 90]


def test_shenandoahs_mean_is_passed_over_while_it_holds_another_kind_of_marking():
    full = "GC(1) Pause Full 250M->50M(256M) 9.000ms\n"
    later = "".join(shenandoah(gc_id, 40 + gc_id) for gc_id in range(2, 9))
    assert live_megabytes(shenandoah(0, 25) + full + later) == [50, 47, 48]
    young = shenandoah(0, 25, generation=" (Young)")
    assert live_megabytes(young + shenandoah(1, 5) + shenandoah(2, 20)) == [90, 90]


@pytest.mark.parametrize("indent", [" ", "    ", "\t"])
@pytest.mark.parametrize("name", RECORDED)
def test_an_indented_log_without_decorators_gives_the_same_events(name, indent):
    log = re.sub(r"(?m)^(?:\[[^]\n]*\])+ ", "", recording(name))
    assert unplaced(read(textwrap.indent(log, indent))) == unplaced(read(log))


def test_an_indented_log_keeps_its_version_and_heap_limit():
    log = "Using G1\nVersion: 21.0.2+13 (release)\nHeap Max Capacity: 64M\n" + g1((YOUNG, 3))
    [info] = only(ProcessInfo, read(textwrap.indent(log, "    ")))
    assert (info.runtime_version, info.collector, info.max_heap_bytes) == ("21.0.2+13", "G1", 64 * MB)
