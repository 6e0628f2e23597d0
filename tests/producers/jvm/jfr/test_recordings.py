"""A recording of two chunks, made by tests/workloads/jvm/record_jfr.py: whole, cut, joined and damaged."""

import lzma
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heapwatch_producers.jvm.jfr.encoding import read_integer
from heapwatch_producers.jvm.jfr.repository import Repository
from heapwatch_producers.jvm.jfr.schema import skipper
from heapwatch_schemas.envelope import Process
from tests.support.binary_files import assert_sendable, assert_survives_damage, read_batches, read_events
from tests.support.jdks import jdk_tool
from tests.support.processes import events_of, heapwatch
from tests.support.stepped_jvm import duration_ns, jfr_print, of_type

DATA = lzma.decompress(Path(__file__).with_name("g1-two-chunks.jfr.xz").read_bytes())
FIRST_BYTES = int.from_bytes(DATA[8:16])
CHUNKS = DATA[:FIRST_BYTES], DATA[FIRST_BYTES:]
PROCESS = Process(1, "jvm", "steps", "", "host", {})


def records(chunk):
    """Each record's start, end and type, by the plainest walk."""
    start = 68
    while start < len(chunk):
        size, offset = read_integer(chunk, start)
        yield start, start + size, read_integer(chunk, offset)[0]
        start += size


def flush_ends(chunk):
    """A flush ends with a checkpoint that holds a copy of the header."""
    return [end for start, end, kind in records(chunk) if kind == 1 and b"FLR\0" in chunk[start:end]]


def left_open(chunk, size):
    """The chunk as it was when it had this size."""
    return chunk[:8] + size.to_bytes(8) + chunk[16:64] + b"\5" + chunk[65:size]


def pauses(events):
    return sorted((pause.time, pause.duration_ns) for pause in of_type(events, "GcPause"))


def unplaced(events):
    return sorted(repr(event._replace(position=0)) for event in events)


# Most of the file is metadata, so offsets are drawn from the ends of records too.
RECORD_ENDS = [
    base + end for base, chunk in zip((0, FIRST_BYTES), CHUNKS, strict=True) for _, end, _ in records(chunk)
]
offsets = st.integers(0, len(DATA) - 1) | st.builds(
    lambda end, back: end - back, st.sampled_from([80, FIRST_BYTES + 70, *RECORD_ENDS]), st.integers(1, 70)
)


@pytest.fixture(scope="module")
def whole():
    return read_events(DATA)


def test_cohorts_are_paired_across_flushes_and_chunks(whole):
    assert len(flush_ends(CHUNKS[0])) > 2
    rows = of_type(whole, "TenuringDistribution")
    tables = {row.gc_id: {r.age: r.size_bytes for r in rows if r.gc_id == row.gc_id} for row in rows}
    previous = dict(zip(list(tables)[1:], tables.values(), strict=False))
    assert len(previous) > 8
    for row in rows:
        assert row.previous_size_bytes == (previous.get(row.gc_id, {}).get(row.age - 1) or None)


def test_a_concurrent_cycle_is_no_pause(whole):
    [cycle] = of_type(whole, "GcCycle")
    phases = [pause for pause in of_type(whole, "GcPause") if pause.gc_id == cycle.gc_id]
    assert [(pause.kind, pause.cause) for pause in phases] == [("phase", "Remark"), ("phase", "Cleanup")]
    assert cycle.duration_ns > sum(pause.duration_ns for pause in phases)


def test_allocation_is_what_the_workload_made(whole):
    """It made 400 MB, less what came before the first collection and after the last."""
    assert 320e6 < sum(stat.allocated_bytes or 0 for stat in of_type(whole, "AllocStat")) < 430e6


def test_without_pause_events_the_sum_of_pauses_stands_in(tmp_path):
    (tmp_path / "all.jfr").write_bytes(DATA)
    scrub = [jdk_tool(25, "jfr"), "scrub", "--exclude-events", "jdk.GCPhasePause", "all.jfr", "less.jfr"]
    subprocess.run(scrub, cwd=tmp_path, check=True, capture_output=True)
    printed = jfr_print(tmp_path / "less.jfr", "GarbageCollection")["GarbageCollection"]
    found = of_type(read_events((tmp_path / "less.jfr").read_bytes()), "GcPause")
    expected = {collection["gcId"]: duration_ns(collection["sumOfPauses"]) for collection in printed}
    assert {pause.gc_id: pause.duration_ns for pause in found} == pytest.approx(expected, abs=2)


@given(st.lists(offsets, max_size=12))
def test_any_pieces_give_the_same_events(whole, cuts):
    batches = read_batches(DATA, cuts)
    assert [event for batch in batches for event in batch.events] == whole
    assert_sendable(batches)


@given(offsets.filter(lambda size: size > 16))
def test_any_cut_gives_the_pauses_of_its_complete_records(whole, size):
    batches = read_batches(DATA[:size])
    events = [event for batch in batches for event in batch.events]
    assert_sendable(batches)
    assert of_type(events, "Skipped") or size == FIRST_BYTES
    expected = 0
    for base, chunk in zip((0, FIRST_BYTES), CHUNKS, strict=True):
        complete = [
            chunk[start:end] if kind else None for start, end, kind in records(chunk) if base + end <= size
        ]
        if None in complete:
            names = b"GC Pause", b"Pause Remark", b"Pause Cleanup"
            expected += sum(record.endswith(names) for record in complete if record and len(record) < 60)
    assert len(pauses(events)) == expected
    assert set(pauses(events)) <= set(pauses(whole))


@settings(max_examples=150)
@given(st.lists(st.tuples(offsets, st.binary(min_size=1, max_size=9)), min_size=1, max_size=4))
def test_damage_never_crashes(changes):
    assert_survives_damage(DATA, changes, "JFR format")


def test_a_damaged_chunk_is_counted_and_the_next_is_read():
    start = flush_ends(CHUNKS[0])[0]
    events = read_events(DATA[:start] + b"\0" + DATA[start + 1 :])
    assert of_type(events, "Skipped")
    assert set(pauses(read_events(CHUNKS[1]))) <= set(pauses(events))


@given(
    st.lists(st.tuples(st.integers(0, 300), st.integers(0, 300), st.booleans()), max_size=20),
    st.integers(0, 9),
)
def test_skipping_stops_only_between_records_and_never_passes_a_wanted_one(shapes, missing_bytes):
    data, starts, wanted = b"", [], frozenset({0, 1, 10, 92, 200})
    for type_id, length, is_padded in shapes:
        body = (
            bytes([type_id]) if type_id < 128 else bytes([type_id % 128 + 128, type_id // 128])
        ) + b"\n" * length
        size = len(body) + 4
        starts.append((len(data), type_id))
        data += (
            bytes([size % 128 + 128, size // 128 + 128, 128, 0])
            if is_padded or size > 130
            else bytes([size - 3])
        ) + body
    end = skipper(wanted)(data, 0, max(len(data) - missing_bytes, 0)).end()
    assert end in [start for start, _ in starts] + [len(data)]
    assert not any(type_id in wanted for start, type_id in starts if start < end)


def test_an_open_chunk_is_read_as_far_as_its_last_flush():
    size = flush_ends(CHUNKS[0])[-2]
    flushed = read_events(left_open(CHUNKS[0], size))
    assert pauses(flushed)
    assert not of_type(flushed, "Skipped")
    assert unplaced(read_events(left_open(CHUNKS[0], size) + CHUNKS[0][size : size + 50])) == unplaced(
        flushed
    )
    assert pauses(read_events(left_open(CHUNKS[0], size) + CHUNKS[1])) == pauses(
        flushed + read_events(CHUNKS[1])
    )


def test_recordings_of_two_runs_joined_are_two_processes(whole):
    later = DATA[:32] + (int.from_bytes(DATA[32:40]) + 3600 * 10**9).to_bytes(8) + CHUNKS[0][40:]
    batches = read_batches(DATA + later)
    first, _ = dict.fromkeys(batch.process.id for batch in batches)
    assert [event for batch in batches if batch.process.id == first for event in batch.events] == whole


@pytest.mark.parametrize(
    ("version", "named"), [(b"\0\0\0\x09", "JFR format 0.9"), (b"\0\3\0\0", "JFR format 3.0")]
)
def test_other_versions_are_refused_by_name(tmp_path, version, named):
    (tmp_path / "old").write_bytes(DATA[:4] + version + DATA[8:])
    done = heapwatch("events", tmp_path / "old")
    [line] = done.stderr.splitlines()
    assert done.returncode
    assert named in line


def test_a_repository_that_was_left_behind_is_one_process(tmp_path, whole):
    folder = tmp_path / "2026_10_25_02_59_58_4242"
    folder.mkdir()
    # The clocks went back between the two.
    (folder / "2026_10_25_02_59_58.jfr").write_bytes(CHUNKS[0])
    (folder / "2026_10_25_02_00_03.jfr").write_bytes(left_open(CHUNKS[1], len(CHUNKS[1])))
    events = events_of(folder)
    assert len({event["process"] for event in events}) == 1
    assert sum(event["type"] == "GcPause" for event in events) == len(pauses(whole))
    assert events_of(shutil.make_archive(tmp_path / "left", "tar", tmp_path, folder.name)) == events


def identities(batches):
    assert_sendable(batches)
    return [(batch.segment, event) for batch in batches for event in batch.events]


@settings(max_examples=25)
@given(st.randoms(use_true_random=False))
def test_a_growing_repository_gives_the_same_identities_whenever_it_is_read(tmp_path_factory, whole, random):
    folder = tmp_path_factory.mktemp("repository")
    repository, batches = Repository(folder, PROCESS), []
    for index, chunk in enumerate(CHUNKS):
        # Bytes are written ahead of the header that declares them.
        states = [left_open(chunk, size) + chunk[size : size + 30] for size in (68, *flush_ends(chunk)[:-1])]
        for state in [*states, chunk[:64] + b"\xff" + chunk[65:], chunk]:
            (folder / f"2026_01_01_00_00_0{index}.jfr").write_bytes(state)
            if random.random() < 0.6:
                batches += repository.poll()
    batches += [*repository.poll(), *repository.close()]
    again = Repository(folder, PROCESS)
    assert identities(batches) == identities([*again.poll(), *again.close()])
    assert unplaced(event for _, event in identities(batches)) == unplaced(whole)
