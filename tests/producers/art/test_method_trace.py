"""Generated method traces, against dmtracedump and against times worked out by hand."""

import re
import subprocess
import sys
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heapwatch_producers.art import call_stacks
from heapwatch_producers.reading.reader import UnreadableError
from heapwatch_schemas.events import AllocStat, MethodStat, MethodTrace
from tests.support.processes import need
from tests.support.readers import Read, assert_any_chunking_is_alike, assert_damage_is_survived
from tests.workloads.art.traces import ENTER, EXIT, UNWIND, method_name, random_records, trace

RECORDS = random_records(60, methods=6, threads=2)
LAYOUTS = [(1, "global"), (2, "thread-cpu"), (2, "wall"), (3, "dual"), (3, "wall")]


def figures(read):
    """Calls, and inclusive and exclusive microseconds."""
    return {e.method: (e.calls, e.inclusive_ns / 1000, e.exclusive_ns / 1000) for e in read.of(MethodStat)}


def dmtracedump(path):
    report = subprocess.check_output([need("dmtracedump", "dmtracedump"), path], text=True)
    exclusive = re.findall(
        r"^ *(\d+) +[\d.]+ +[\d.]+ +\[\d+\] (com\.\S+ \S+)", report.split("Inclusive elapsed")[0], re.M
    )
    exclusive_us = {name: int(time) for time, name in exclusive}
    inclusive = re.findall(r"^\[\d+\] +[\d.]+% +(\d+)\+(\d+) +(\d+) (com\.\S+ \S+)", report, re.M)
    return {name: (int(a) + int(b), int(time), exclusive_us.get(name, 0)) for a, b, time, name in inclusive}


@pytest.mark.parametrize(("version", "clock"), LAYOUTS)
def test_times_agree_with_dmtracedump(version, clock, tmp_path):
    records = random_records(5000, seed=version, methods=150)
    (tmp_path / "generated.trace").write_bytes(content := trace(records, version, clock))
    expected = dmtracedump(tmp_path / "generated.trace")
    assert len(expected) > 100
    # It leaves out the methods that took no time.
    found = figures(Read(content))
    assert {name: times for name, times in found.items() if times[1]} == expected
    if version > 1:
        assert figures(Read(trace(records, version, clock, streaming=True))) == found


@pytest.mark.parametrize(
    ("steps", "expected", "skips"),
    [
        pytest.param(
            [(1, ENTER, 0), (2, ENTER, 1), (1, ENTER, 3), (1, EXIT, 7), (2, EXIT, 15), (1, EXIT, 31)],
            {1: (2, 31, 21), 2: (1, 14, 10)},
            [],
            id="recursion counts once",
        ),
        pytest.param(
            [(1, ENTER, 0), (2, ENTER, 1), (2, ENTER, 3), (2, UNWIND, 7), (2, UNWIND, 8), (1, EXIT, 20)],
            {1: (1, 20, 13), 2: (2, 7, 7)},
            [],
            id="an exception",
        ),
        pytest.param(
            [(2, ENTER, 0), (2, EXIT, 4), (1, EXIT, 6), (1, EXIT, 9), (3, UNWIND, 10)],
            {1: (0, 9, 5), 2: (1, 4, 4), 3: (0, 10, 1)},
            [],
            id="entered before tracing began",
        ),
        pytest.param(
            [(1, ENTER, 2**32 - 5), (2, ENTER, 2**32 + 5), (2, EXIT, 2**32 + 2**31), (1, EXIT, 2**33 + 1)],
            {1: (1, 2**32 + 6, 2**31 + 11), 2: (1, 2**31 - 5, 2**31 - 5)},
            [],
            id="the clock wraps twice",
        ),
        pytest.param(
            [(1, ENTER, 10), (1, EXIT, 8)], {1: (1, 0, 0)}, ["trace clock ran backwards"], id="a step back"
        ),
        pytest.param(
            [(1, ENTER, 0), (2, ENTER, 1), (3, EXIT, 2), (1, EXIT, 5)],
            {1: (1, 5, 1), 2: (1, 4, 4)},
            ["exit from a method that is not on the stack", "method without an exit"],
            id="lost records",
        ),
    ],
)
def test_times_worked_out_by_hand(steps, expected, skips):
    read = Read(trace([(1, *step) for step in steps]))
    assert figures(read) == {method_name(method): times for method, times in expected.items()}
    assert [reason for reason, _ in read.skips] == skips


@pytest.mark.parametrize("streaming", [False, True])
def test_the_summary_is_reported_without_waiting_for_the_file_to_end(streaming):
    keys = {"alloc_count": 7, "alloc_size": 900, "gc_count": 0, "data_file_overflow": "true", "pid": 42}
    read = Read(trace(RECORDS, streaming=streaming, elapsed_time_usec=50, **keys))
    [allocated], [summary] = read.of(AllocStat), read.of(MethodTrace)
    assert (allocated.allocated_objects, allocated.allocated_bytes, allocated.gc_count) == (7, 900, 0)
    assert summary[1:] == (5_000_000_050_000, "uptime", "thread-cpu", True, len(RECORDS), 50_000, 2500)
    assert summary in read.before_end and read.owned[0][0].labels == {"process.pid": "42"}
    assert read.skips == [("method trace overflowed its buffer", 1)] and "overflowed" in read.advice


def test_absent_allocation_counts_are_not_zero_and_dalviks_start_is_a_wall_time():
    read = Read(trace(RECORDS, start_us=1_700_000_000_000_000, elapsed_time_usec=5))
    assert not read.of(AllocStat) and not read.of(MethodTrace)[0].overflowed
    assert {stat[1:3] for stat in read.of(MethodStat)} == {(1_700_000_000_000_005_000, "wall")}


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("flags", [0, 0xF0])
def test_the_packet_format_is_refused_by_name(version, flags):
    with pytest.raises(UnreadableError, match=f"version {version}"):
        Read(b"SLOW" + bytes([version | flags]) + bytes(40))


@given(st.data())
def test_any_cut_gives_the_complete_records(data):
    content = trace(RECORDS)
    cut = data.draw(st.integers(16, len(content) - 1))
    complete = max(len(RECORDS) + (cut - len(content)) // 14, 0)
    read = Read(content[:cut])
    assert figures(read) == figures(Read(trace(RECORDS[:complete])))
    assert read.skips == [("method trace cut short", 1)]


@given(st.data())
def test_any_cut_of_a_stream_gives_the_complete_records(data):
    content = trace(RECORDS, streaming=True)
    read = Read(content[: data.draw(st.integers(16, len(content) - 1))])
    complete = sum(summary.records for summary in read.of(MethodTrace))
    assert figures(read) == figures(Read(trace(RECORDS[:complete])))
    assert read.skips == [("method trace cut short", 1)]


@given(st.data(), st.sampled_from([(1, False), (2, True), (3, False), (3, True)]))
def test_chunking_and_damage(data, layout):
    content = trace(RECORDS, layout[0], streaming=layout[1])
    assert_any_chunking_is_alike(content, data.draw)
    assert_damage_is_survived(content, data.draw)


@given(
    st.lists(st.tuples(st.integers(1, 2), st.integers(1, 4), st.integers(0, 3), st.integers(0, 2**32 - 1)))
)
def test_any_records_give_consistent_figures(records):
    found = figures(Read(trace(records))).values()
    assert all(0 <= exclusive_us <= inclusive_us for _, inclusive_us, exclusive_us in found)
    assert sum(calls for calls, _, _ in found) == sum(record[2] == ENTER for record in records)


@pytest.mark.parametrize("block_records", [1, 2, 7])
@given(st.lists(st.tuples(st.integers(1, 2), st.integers(1, 3), st.integers(0, 3), st.integers(0, 99))))
def test_the_size_of_a_block_does_not_matter(block_records, records):
    with mock.patch.object(call_stacks, "_BLOCK_RECORDS", block_records):
        in_blocks = Read(trace(records)).owned
    assert in_blocks == Read(trace(records)).owned


@given(st.data(), st.integers(0, len(RECORDS) - 1))
def test_records_beyond_the_summarys_count_are_a_skip_however_they_arrive(data, counted):
    content = trace(RECORDS, num_method_calls=counted)
    read = Read(content, [len(content) - 14 * (len(RECORDS) - counted)])
    assert read.owned == Read(content).owned
    # A count of none says nothing.
    assert figures(read) == figures(Read(trace(RECORDS[: counted or None])))
    assert read.skips == [("bytes after the end of a method trace", 1)] * bool(counted)
    assert_any_chunking_is_alike(content, data.draw)


def test_a_trace_with_too_many_threads_is_refused():
    with pytest.raises(UnreadableError, match="over 10,000 threads"):
        Read(trace([(thread, 1, ENTER, 0) for thread in range(1, 10_002)]))


def test_numpy_is_not_loaded_before_a_trace_is_met():
    code = "import sys, heapwatch_producers.runtimes as r; r.known_formats(); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
