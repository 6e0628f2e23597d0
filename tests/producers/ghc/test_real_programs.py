"""Real programs, against what their own runtime prints of the same run."""

import re
import subprocess
from collections import Counter

import pytest

from heapwatch_schemas.events import (
    AllocStat,
    GcCycle,
    GcPause,
    GcTotals,
    GenerationStat,
    HeapCensus,
    HeapFloor,
    ProcessInfo,
    Skipped,
    SparkStat,
    Stall,
)
from tests.producers.ghc.reading import of, read, samples, total, values

OUTCOMES = ("converted", "overflowed", "dud", "gcd", "fizzled")


def figure(text, phrase):
    return int(re.search(rf"([\d,]+) {phrase}", text.decode())[1].replace(",", ""))


def printed_sparks(text):
    headline, *counts = map(int, re.findall(rb"\d+", re.search(rb"SPARKS:.*", text)[0]))
    sparks = dict(zip(OUTCOMES, counts, strict=True))
    return sparks | {"created": headline - sparks["dud"] - sparks["overflowed"]}


def spark_totals(events):
    return {name: total(SparkStat, events, name) for name in ("created", *OUTCOMES)}


def printed_generations(text):
    rows = re.findall(rb"Gen +\d +(\d+) colls, +\d+ par +\S+ +(\S+)s +\S+ +(\S+)s", text)
    return [(int(count), float(elapsed) * 1e9, float(longest) * 1e9) for count, elapsed, longest in rows]


def assert_equals_summary(events, text):
    assert not of(Skipped, events)
    assert total(AllocStat, events, "allocated_bytes") == figure(text, "bytes allocated")
    assert total(AllocStat, events, "copied_bytes") == figure(text, "bytes copied")
    assert max(floor.live_bytes for floor in of(HeapFloor, events)) == figure(text, "bytes maximum residency")
    assert total(AllocStat, events, "gc_count") == sum(count for count, _, _ in printed_generations(text))


def assert_pauses_equal_summary(events, text):
    for generation, (count, elapsed_ns, longest_ns) in enumerate(printed_generations(text)):
        durations = [pause.duration_ns for pause in of(GcPause, events) if pause.generation == generation]
        assert len(durations) == count
        assert sum(durations) == pytest.approx(elapsed_ns, abs=500_001)
        assert max(durations, default=0) == pytest.approx(longest_ns, abs=50_001)


@pytest.mark.parametrize(
    ("mode", "outcome"),
    [
        ("convert", "converted"),
        ("fizzle", "fizzled"),
        ("overflow", "overflowed"),
        ("dud", "dud"),
        ("gc", "gcd"),
    ],
)
def test_an_eventlogs_totals_equal_the_summary(record, mode, outcome):
    files = record(f"Sparks {mode} 4 +RTS -N2 -l -sout.txt")
    events, printed = read(files[".eventlog"]), printed_sparks(files[".txt"])
    assert printed[outcome] >= 100
    assert spark_totals(events) == spark_totals(read(files[".txt"])) == printed
    assert_equals_summary(events, files[".txt"])
    assert_pauses_equal_summary(events, files[".txt"])
    assert len(of(Stall, events)) == len(of(GcPause, events))
    version = subprocess.check_output(["ghc", "--numeric-version"], text=True).strip()
    assert values(ProcessInfo, events, "runtime_version", "processors") == [(version, 2)]


def test_a_leaks_census_equals_its_hp_file(record):
    files = record("Heap leak 12 +RTS -l -hT -i0 -M200m -sout.txt")
    printed = [
        sum((Counter({band: int(size)}) for band, size in re.findall(r"(.+)\t(\d+)", sample)), Counter())
        for sample in files[".hp"].decode().split("END_SAMPLE")
        if "\t" in sample
    ]
    logged, profiled = read(files[".eventlog"]), read(files[".hp"])
    assert samples(logged) == samples(profiled) == printed
    # 60,000 records of a header and four fields.
    assert max(sample["main:Main.Session"] for sample in printed) == 12 * 5000 * 5 * 8
    assert set(values(HeapCensus, profiled, "clock")) == {("mutator",)}
    assert set(values(HeapCensus, logged, "mutator_ns")) == {(None,)}
    assert values(ProcessInfo, logged, "max_heap_bytes") == [(200 << 20,)]
    assert_equals_summary(logged, files[".txt"])
    heaps = of(GenerationStat, logged)
    assert max(heap.slop_bytes for heap in heaps if heap.live_bytes) == figure(
        files[".txt"], "bytes maximum slop"
    )
    assert max(heap.capacity_bytes for heap in heaps) >> 20 == figure(files[".txt"], "MiB total")


@pytest.mark.parametrize(
    ("generations", "kinds"), [(1, {"full"}), (2, {"young", "full"}), (3, {"young", "mixed", "full"})]
)
def test_the_lines_of_capital_s_agree_with_the_eventlog(record, generations, kinds):
    files = record(f"Heap leak 12 +RTS -G{generations} -l -Sout.txt")
    logged, printed = read(files[".eventlog"]), read(files[".txt"])
    assert values(GcPause, printed, "kind", "generation") == values(GcPause, logged, "kind", "generation")
    assert {pause.kind for pause in of(GcPause, logged)} == kinds
    assert values(HeapFloor, printed, "live_bytes") == values(HeapFloor, logged, "live_bytes")
    for exact, rounded in zip(of(GcPause, logged), of(GcPause, printed), strict=True):
        assert abs(exact.duration_ns - rounded.duration_ns) <= rounded.resolution_ns / 2
    assert_equals_summary(printed, files[".txt"])
    assert not of(GcTotals, printed)


def test_a_program_without_threads(record):
    files = record("Heap sawtooth 12 +RTS -l -sout.txt", "-eventlog")
    events = read(files[".eventlog"])
    assert_equals_summary(events, files[".txt"])
    assert_pauses_equal_summary(events, files[".txt"])
    assert not of(SparkStat, events) + of(Stall, events)


def test_the_nonmoving_collector(record):
    files = record("Heap leak 20 5000 +RTS --nonmoving-gc -l -ln -Sout.txt")
    logged, printed = read(files[".eventlog"]), read(files[".txt"])
    syncs = files[".txt"].count(b"# sync")
    assert syncs > 0
    for events in (logged, printed):
        assert sum(pause.kind == "phase" for pause in of(GcPause, events)) == syncs
    assert len(of(GcCycle, logged)) == syncs
    assert_pauses_equal_summary(logged, files[".txt"])
    live = [heap.live_bytes for heap in of(GenerationStat, logged) if heap.generation == "non-moving"]
    assert len(live) == syncs
    assert max(live) > 5000 * 5 * 8


def test_the_summary_gives_totals_by_generation(record):
    text = record("Sparks convert 4 +RTS -N2 -l -sout.txt")[".txt"]
    events = read(text)
    assert_equals_summary(events, text)
    assert values(GcTotals, events, "kind", "collections", "time_ns", "longest_ns") == [
        (kind, *map(round, row))
        for kind, row in zip(["young", "full"], printed_generations(text), strict=True)
    ]


@pytest.mark.parametrize("flags", ["-t", "-t --machine-readable"])
def test_the_short_summaries_agree_with_the_eventlog(record, flags):
    files = record(f"Sparks mixed 1 +RTS -N2 -l {flags}")
    logged, printed = read(files[".eventlog"]), read(files["stderr"], finish=False)
    assert total(AllocStat, printed, "allocated_bytes") == total(AllocStat, logged, "allocated_bytes")
    assert total(GcTotals, printed, "collections") == len(of(GcPause, logged))
    assert total(GcTotals, printed, "time_ns") == pytest.approx(
        total(GcPause, logged, "duration_ns"), abs=1e6
    )
    if "machine" in flags:
        assert spark_totals(printed) == spark_totals(logged)
        assert total(SparkStat, printed, "dud") == 2000


def test_the_debug_runtimes_tables(record):
    text = record("Heap steady 1 +RTS -Dg -S", "-debug")["stderr"].decode()
    events = read(text)
    totals = re.findall(r"^ {40,}(\d+) +(\d+)$", text, re.MULTILINE)
    rows = of(GenerationStat, events)
    assert len(rows) == 2 * len(totals) > 0
    for young, old, (live, slop) in zip(rows[::2], rows[1::2], totals, strict=True):
        assert (young.generation, old.generation, young.sample_id) == ("gen 0", "gen 1", old.sample_id)
        assert (young.live_bytes + old.live_bytes, young.slop_bytes + old.slop_bytes) == (
            int(live),
            int(slop),
        )
        assert old.blocks * 4096 == old.capacity_bytes
    traced_bytes = {int(size) for size in re.findall(r"mut_list_size: (\d+)", text)}
    assert {row.mutable_list_bytes for row in rows} == traced_bytes | {0} != {0}
    assert len(of(GcPause, events)) == text.count("(Gen:")
