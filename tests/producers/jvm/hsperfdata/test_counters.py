"""Generated counter files, in the layout of HotSpot's perfMemory.hpp."""

import struct
from io import FileIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heapwatch_producers.jvm.hsperfdata.polling import CounterFile, CounterPoller
from heapwatch_schemas.envelope import Process
from tests.support.binary_files import assert_sendable, assert_survives_damage, read_batches, read_events
from tests.support.stepped_jvm import of_type


def serial(young=0, full=0, ages=(), old=1000, is_running=False, threshold=15):
    """Young collections take 2 ms and full ones 30. A full one, if any, came last."""
    gc = {
        "policy.name": "Copy:MSC",
        "lastCause": "System.gc()" if full else "Allocation Failure",
        "policy.tenuringThreshold": threshold,
        "collector.0.invocations": young + is_running,
        "collector.0.time": young * 2000,
        "collector.0.lastEntryTime": 100 * (young + is_running),
        "collector.0.lastExitTime": 100 * young + 1,
        "collector.1.invocations": full,
        "collector.1.time": full * 30_000,
        "collector.1.lastEntryTime": 0,
        "collector.1.lastExitTime": full and 100 * young + 50,
        "generation.0.maxCapacity": 1 << 20,
        "generation.1.maxCapacity": 2 << 20,
        "generation.0.space.0.used": 7777,
        "generation.0.space.1.used": sum(ages),
        "generation.1.space.0.used": old,
        "generation.0.agetable.size": 16,
    } | {f"generation.0.agetable.bytes.{age:02}": dict(enumerate(ages, 1)).get(age, 0) for age in range(16)}
    return {f"sun.gc.{name}": value for name, value in gc.items()} | {
        "sun.os.hrt.frequency": 10**6,
        "sun.rt.createVmBeginTime": 1_700_000_000_000,
        "sun.rt.javaCommand": "/srv/orders-1.4.2.jar --password hunter2",
    }


def stored(counters, order="<"):
    entries = b""
    for name, value in counters.items():
        named = name.encode().ljust(len(name) // 8 * 8 + 12, b"\0")
        data = value.encode().ljust(64, b"\0") if isinstance(value, str) else struct.pack(order + "q", value)
        shape = (64, b"B") if isinstance(value, str) else (0, b"J")
        entries += (
            struct.pack(order + "IIIc3xI", 20 + len(named + data), 20, *shape, 20 + len(named)) + named + data
        )
    sizes = struct.pack(order + "I12xII", 32 + len(entries), 32, len(counters))
    return b"\xca\xfe\xc0\xc0" + bytes([order == "<", 2, 0, 1]) + sizes + entries


DATA = stored(serial(young=3, full=1, ages=[500, 40])) + bytes(100)
offsets = st.integers(0, len(DATA) - 1)


@pytest.mark.parametrize("order", "<>")
def test_a_saved_file_gives_the_totals_of_the_whole_run(order):
    [batch] = read_batches(stored(serial(young=3, full=1, ages=[500, 40]), order))
    assert batch.process.service == "orders"
    assert [total[3:] for total in of_type(batch.events, "GcTotals")] == [
        ("young", True, 3, 6_000_000, None, None),
        ("full", True, 1, 30_000_000, 30_000_000, "System.gc()"),
    ]
    assert [row[4:] for row in of_type(batch.events, "TenuringDistribution")] == [
        (1, 500, None),
        (2, 40, None),
    ]
    assert [floor[3:] for floor in of_type(batch.events, "HeapFloor")] == [(1540, 3 << 20, "upper_bound")]


@given(st.lists(offsets, max_size=6))
def test_any_pieces_give_the_same_events(cuts):
    assert read_events(DATA, cuts) == read_events(DATA)


@given(st.integers(4, len(DATA)))
def test_a_cut_gives_all_or_a_counted_skip(size):
    events = read_events(DATA[:size])
    assert events == (read_events(DATA) if size >= len(DATA) - 100 else of_type(events, "Skipped")) != []


@given(st.lists(st.tuples(offsets, st.binary(min_size=1, max_size=8)), min_size=1, max_size=4))
def test_damage_never_crashes(changes):
    assert_survives_damage(DATA, changes, "hsperfdata format")


@given(
    st.dictionaries(
        st.sampled_from([n for n, v in serial().items() if isinstance(v, int)]),
        st.integers(-(2**63), 2**63 - 1),
    )
)
def test_no_value_of_a_counter_gives_an_impossible_event(values):
    assert_sendable(read_batches(stored(serial(young=3) | values)))


def polled(path, *states):
    path.write_bytes(stored(states[0]))
    with FileIO(path) as file:
        poller = CounterPoller(CounterFile(file), Process(1, "jvm", "orders", "", "host", {}))
        for state in states:
            path.write_bytes(stored(state))
            batches = poller.poll()
            assert_sendable(batches)
            yield [(batch.segment, event) for batch in batches for event in batch.events]


def fields(events, name):
    return [event[3:] for event in of_type([event for _, event in events], name)]


def test_polling_gives_increments_after_a_baseline(tmp_path):
    baseline, idle, running, one, two, full = polled(
        tmp_path / "1",
        serial(young=10, ages=[500, 40]),
        serial(young=10, ages=[500, 40]),
        serial(young=10, ages=[500, 40], is_running=True),
        serial(young=11, ages=[600, 90], old=1025),
        serial(young=13, ages=[700, 80], old=1100),
        serial(young=13, full=1, old=300),
    )
    assert fields(baseline, "GcTotals") == idle == running == []
    assert fields(baseline, "TenuringDistribution") == [(None, 1, 500, None), (None, 2, 40, None)]
    assert fields(one, "GcTotals") == [("young", True, 1, 2_000_000, 2_000_000, "Allocation Failure")]
    assert fields(one, "TenuringDistribution") == [(None, 1, 600, None), (None, 2, 90, 500), (None, 3, 0, 40)]
    assert [stat[2:4] for stat in fields(one, "AllocStat") + fields(two, "AllocStat")] == [(25, 1), (75, 2)]
    assert fields(two, "TenuringDistribution") == [(None, 1, 700, None), (None, 2, 80, None)]
    assert fields(full, "HeapFloor") == [(300, 3 << 20, "live")]
    assert fields(full, "TenuringDistribution") == []


def test_an_agent_that_starts_again_repeats_only_identities_that_were_seen(tmp_path):
    _, seen = polled(tmp_path / "1", serial(young=1, ages=[5]), serial(young=2, ages=[9]))
    [again] = polled(tmp_path / "1", serial(young=2, ages=[9]))
    assert {(segment, event.position) for segment, event in again} == {
        (s, event.position) for s, event in seen
    }
