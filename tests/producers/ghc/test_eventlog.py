"""Generated eventlogs of other versions than Debian's."""

import struct

import pytest

from heapwatch_producers.reading.reader import UnreadableError
from heapwatch_schemas.events import (
    AllocStat,
    GcCycle,
    GcPause,
    GenerationStat,
    HeapCensus,
    HeapFloor,
    ProcessInfo,
    Skipped,
    SparkStat,
    Stall,
)
from tests.producers.ghc.generated import (
    END,
    GHC_7_0,
    GHC_7_10,
    GHC_8_2,
    GHC_9_0,
    GHC_9_10,
    GLOBAL,
    VARIABLE,
    Writer,
)
from tests.producers.ghc.reading import batches, new_stream, of, read, samples, total, values

SECOND = 10**9
new = Writer(GHC_9_10)


@pytest.mark.parametrize("layouts", [GHC_7_10, GHC_8_2, GHC_9_10])
def test_only_the_leaders_interval_is_a_pause(layouts):
    ghc = Writer(layouts)
    follower = ghc.block(1, ghc.record(9, 50), ghc.record(10, 900))
    leader = ghc.block(0, ghc.collection(100, 130), ghc.collection(200, 270, 1, 4096, wait_ns=25))
    events = read(ghc.log(follower, leader), finish=False)
    assert values(GcPause, events, "time", "duration_ns", "kind") == [(130, 30, "young"), (270, 70, "full")]
    assert values(Stall, events, "time", "duration_ns") == [(100, 10), (200, 25)]
    assert values(HeapFloor, events, "live_bytes", "basis") == [(4096, "live")]
    assert values(GenerationStat, events, "live_bytes", "slop_bytes", "fragmentation_bytes")[1] == (
        4096,
        20,
        3,
    )


def test_before_statistics_the_requester_leads():
    ghc = Writer(GHC_7_0)
    follower = ghc.block(0, ghc.record(9, 50), ghc.record(10, 900))
    leader = ghc.block(1, ghc.record(12, 90), ghc.record(9, 100), ghc.record(10, 130))
    assert values(GcPause, read(ghc.log(follower, leader)), "duration_ns", "kind") == [(30, "unknown")]
    assert values(GcPause, read(ghc.log(follower)), "duration_ns") == [(850,)]


def test_a_run_keeps_to_one_clock():
    clock = new.block(GLOBAL, new.record(43, 1000, 0, 1_700_000_000, 500), new.record(45, 1000, 0))
    pause = new.block(0, new.collection(2000, 3000))
    early, late = read(new.log(clock, pause)), read(new.log(pause, clock))
    assert values(GcPause, early, "time", "clock") == [(1_700_000_000 * SECOND + 2500, "wall")]
    assert {event.clock for event in early} == {"wall"}
    assert {event.clock for event in late} == {"uptime"}


def test_unknown_and_lengthened_records_are_skipped_by_their_size():
    ghc = Writer(GHC_9_10 | {53: "IH3QI5Q", 77: "3Q", 300: "H", 301: VARIABLE, 34: "Q"})
    lookalike = ghc.collection(11, 12)
    noise = [ghc.record(77, 0), ghc.record(300, 0), ghc.record(301, 0, lookalike), ghc.record(34, 0, 5)]
    messages = [ghc.record(19, 0, lookalike.ljust(size, b"\n")) for size in (0, 255, 256, 65535)]
    events = read(ghc.log(ghc.block(0, *noise, *messages, ghc.collection(100, 130))))
    assert values(GcPause, events, "duration_ns") == [(30,)]
    assert not of(Skipped, events) + of(SparkStat, events)


def test_the_environment_is_not_read():
    facts = new.record(29, 0, b"\0\0\0\0GHC-9.10.3 rts_thr"), new.record(31, 0, b"\0\0\0\0TOKEN=hunter2\0")
    found = batches(new.log(new.block(GLOBAL, *facts), new.block(0, new.collection(100, 130))))
    assert values(ProcessInfo, found[0].events, "runtime_version") == [("9.10.3",)]
    assert "hunter2" not in repr(found)


def test_spark_counters_become_increments_by_capability():
    first = new.block(0, new.record(34, 1, 10, 1, 2, 3, 4, 5, 6), new.record(34, 2, 20, 1, 2, 9, 4, 5, 0))
    events = read(new.log(first, new.block(1, new.record(34, 1, 7), new.record(34, 2, 7))))
    fields = "capability", "created", "dud", "overflowed", "converted", "gcd", "fizzled", "remaining"
    assert values(SparkStat, events, *fields) == [
        (0, 10, 1, 2, 3, 4, 5, 6),
        (0, 10, 0, 0, 6, 0, 0, 0),
        (1, 7, 0, 0, 0, 0, 0, 0),
    ]


def test_frequent_totals_are_thinned_but_stay_exact_where_a_kill_leaves_the_file():
    hour = 3600 * SECOND
    burst = [new.record(49, hour + n * 1000, 0, n * 8) for n in range(1, 10_001)]
    quiet = [new.record(1, 2 * hour)] * 1000
    events = read(new.header() + new.block(0, *burst, *quiet)[:-4000], finish=False)
    assert values(AllocStat, events, "time", "allocated_bytes") == [(hour + 10**7, 80_000)]
    events = read(new.header() + new.block(0, *burst)[: -22 * 100], finish=False)
    assert total(AllocStat, events, "allocated_bytes") == 9900 * 8
    assert len(events) < 400


def test_a_burst_is_not_moved_to_the_next_reading():
    readings = [new.record(49, seconds * SECOND, 0, size) for seconds, size in [(100, 5), (700, 6)]]
    events = read(new.log(new.block(0, *readings, *[new.record(1, 0)] * 1000)))
    assert values(AllocStat, events, "time", "allocated_bytes") == [(100 * SECOND, 5), (700 * SECOND, 1)]


def test_collections_are_counted_at_their_own_time_whichever_capability_led():
    padding = [new.record(1, 0)] * 1000
    leaders = [[new.collection(s * SECOND, s * SECOND + 5) for s in range(first, 9, 2)] for first in (1, 2)]
    events = read(new.log(*(new.block(number, *led, *padding) for number, led in enumerate(leaders))))
    assert sorted(values(AllocStat, events, "time", "gc_count")) == [(s * SECOND + 5, 1) for s in range(1, 9)]


def test_a_cut_after_the_statistics_keeps_the_pause():
    log = new.log(new.block(0, new.collection(100, 130)))
    assert values(GcPause, read(log[: log.rindex(new.record(10, 130))]), "duration_ns") == [(30,)]


def test_cost_centres_and_info_tables_are_named():
    names = [
        new.record(161, 0, b"\0\0\0\1main\0Main\0Main.hs:1:1\0\0"),
        new.record(161, 0, b"\0\0\0\2CAF\0Data.Cache\0<entire-module>\0c"),
        new.record(
            169, 0, struct.pack(">Q", 0x4B2C08) + b"sat_s1_info\x0015\0[Int]\0go\0Main\0Main.hs:9:3\0"
        ),
    ]
    stacks = [new.stack_band(stack, 8) for stack in ([], [1, 2], [9])]
    strings = [new.band(name, 16) for name in (b"0x4b2c08", b"0x99", b"(3)Main.main", "λ".encode())]
    log = new.log(new.block(GLOBAL, *names, new.record(162, 5), *stacks, *strings, new.record(165, 6)))
    assert samples(read(log)) == [
        dict.fromkeys(["MAIN", "main/Data.Cache.CAF", "9"], 8)
        | dict.fromkeys(["Main.go :: [Int] at Main.hs:9:3", "0x99", "Main.main", "λ"], 16)
    ]


def test_a_sample_without_an_end_record_needs_its_successor_or_the_end_of_data():
    ghc = Writer(GHC_8_2)
    log = ghc.log(
        ghc.block(GLOBAL, ghc.record(162, 5), ghc.band(b"A", 1), ghc.record(162, 9), ghc.band(b"A", 2))
    )
    assert samples(read(log)) == [{"A": 1}, {"A": 2}]
    assert samples(read(log[:-2])) == [{"A": 1}]


def test_biographical_samples_carry_their_own_time():
    log = new.log(new.block(GLOBAL, new.record(166, 900, 1, 40), new.band(b"LAG", 8), new.record(165, 901)))
    assert values(HeapCensus, read(log), "time", "band") == [(40, "LAG")]


@pytest.mark.parametrize(("layouts", "block_size"), [(GHC_9_0, 5), (GHC_9_10, 32)])
def test_a_nonmoving_cycle(layouts, block_size):
    ghc = Writer(layouts)
    marks = [(200, 100), (202, 150), (202, 151), (200, 152), (203, 160), (203, 161), (205, 400)]
    census = [ghc.record(207, 401, block_size, 1, 2, 1000), ghc.record(207, 402, block_size, 0, 1, 24)]
    events = read(ghc.log(ghc.block(GLOBAL, *(ghc.record(*mark) for mark in marks), *census)))
    assert values(GcPause, events, "kind", "duration_ns") == [("phase", 10)]
    assert values(GcCycle, events, "duration_ns") == [(300,)]
    assert values(GenerationStat, events, "live_bytes", "capacity_bytes") == [(32 << 10, 128 << 10)]


def test_reading_goes_on_at_the_block_after_damage():
    damaged = new.block(
        0, new.collection(100, 101), new.record(9, 150), b"\xbe\xef" * 9, new.collection(200, 202)
    )
    events = read(new.log(damaged, new.block(0, new.record(10, 290), new.collection(300, 303))))
    assert values(GcPause, events, "duration_ns") == [(1,), (3,)]
    assert len(of(Skipped, events)) == 1


@pytest.mark.parametrize("lost_bytes", [0, 2])
def test_joined_logs_are_separate_runs(lost_bytes):
    log = new.log(new.block(0, new.record(49, 1, 0, 64), new.collection(100, 130)))
    found = batches(log[: len(log) - lost_bytes] + log)
    assert len({batch.process.id for batch in found}) == 2
    assert [total(AllocStat, batch.events, "allocated_bytes") for batch in found] == [64, 64]


def test_the_end_marker_may_close_the_last_block():
    stream = new_stream()
    [batch] = stream.feed(new.header() + new.block(0, new.collection(100, 130)) + new.block(GLOBAL, END))
    assert not of(Skipped, batch.events)
    assert stream.output.advice is None


def test_ghc_6_is_refused_by_name():
    with pytest.raises(UnreadableError, match="GHC 6"):
        read(Writer(GHC_7_0 | {0: "Q"}).log())


def test_a_damaged_header_is_refused():
    with pytest.raises(UnreadableError, match="header is damaged"):
        read(b"hdrbhetb" + struct.pack(">4sHHI", b"etb", 1, 4, 2**31))


@pytest.mark.parametrize(
    ("layouts", "advice"), [(GHC_9_0, "-S<file>"), (GHC_9_10, "--eventlog-flush-interval")]
)
def test_a_log_is_buffered_until_it_shows_regular_flushes(layouts, advice):
    ghc, stream = Writer(layouts), new_stream()
    stream.feed(ghc.header() + ghc.block(0))
    assert stream.output.is_buffered
    assert advice in stream.output.advice
    stream.feed(ghc.block(0) * 3)
    assert (stream.output.is_buffered, stream.output.advice) == (False, None)
