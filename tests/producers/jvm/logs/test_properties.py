"""What holds for any cut, chunking or damage of a GC log."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heapwatch_schemas.events import GcPause, Skipped
from tests.support.gc_logs import RECORDED, only, read, read_processes, recording, unplaced

LOGS = {name: recording(name)[:60_000].rpartition("\n")[0] + "\n" for name in RECORDED}
EVENTS = {name: read(log) for name, log in LOGS.items()}
names = st.sampled_from(RECORDED)
places = st.floats(0, 1)
few = settings(max_examples=40)


def pieces(log, shares):
    cuts = sorted(int(share * len(log)) for share in shares)
    return [log[start:end] for start, end in zip([0, *cuts], [*cuts, len(log)], strict=True)]


def line_start(log, share):
    return log.rfind("\n", 0, int(share * len(log))) + 1


@few
@given(names, st.lists(places, max_size=20))
def test_any_chunking_gives_the_same_events(name, shares):
    assert read(pieces(LOGS[name], shares)) == EVENTS[name]


@pytest.mark.parametrize("name", RECORDED)
def test_line_by_line_across_restarts_gives_the_same_processes(name):
    log = LOGS["8-g1"][:9000].rpartition("\n")[0] + "\n" + LOGS["11-g1"] + LOGS[name]
    assert read_processes(log.splitlines(keepends=True)) == read_processes(log)


@pytest.mark.parametrize("name", RECORDED)
@pytest.mark.parametrize("decorators", ["", r"(?m)^(\[[^\]]*\])+ (?=\S)"], ids=["as it is", "undecorated"])
def test_spaces_at_the_ends_of_lines_change_nothing(name, decorators):
    log = re.sub(decorators, "", LOGS[name])
    assert unplaced(read(log.replace("\n", " \n"))) == unplaced(read(log))


@few
@given(names, places)
def test_any_cut_gives_the_pauses_that_are_complete(name, share):
    cut = int(share * len(LOGS[name]))
    whole = only(GcPause, EVENTS[name])
    complete = [pause for pause in whole if pause.position <= cut]
    pauses = only(GcPause, read(LOGS[name][:cut]))
    assert pauses[: len(complete)] == complete
    # One more may have its duration, and lack only its sizes or the pause round it.
    assert len(pauses) <= len(complete) + 1


@few
@given(names, places)
def test_a_rotation_at_any_line_changes_nothing(name, share):
    log = LOGS[name]
    cut = line_start(log, share)
    assert unplaced(read(log[:cut], log[cut:])) == unplaced(EVENTS[name])


@few
@given(names, places)
def test_a_lost_start_leaves_one_process_with_the_later_pauses(name, share):
    log = LOGS[name]
    cut = line_start(log, share)
    later = [pause.duration_ns for pause in only(GcPause, EVENTS[name]) if pause.position > cut][2:]
    processes = read_processes(log[cut:])
    durations = [pause.duration_ns for events in processes.values() for pause in only(GcPause, events)]
    assert len(processes) <= 1
    assert durations[len(durations) - len(later) :] == later


APPLICATION_LINES = [
    "12:00:01.123 INFO [main] cache 5K->7K(9K) in [GC friendly mode], 3 left",
    "[INFO] Using G1",
    "[http-8080-1] Pause requested; Using Serial",
    "\x1b[32mMax Capacity: 12M\x1b[m [[[",
    "\tat com.example.Job.run(Job.java:17) ]]",
    "Version: of the application",
    "x" * 50_000,
]


@few
@given(names, st.lists(st.tuples(places, st.sampled_from(APPLICATION_LINES)), max_size=10))
def test_an_applications_lines_change_nothing(name, insertions):
    log = LOGS[name]
    for share, line in insertions:
        at = line_start(log, share)
        log = f"{log[:at]}{line}\n{log[at:]}"
    assert unplaced(read(log)) == unplaced(EVENTS[name])


@settings(max_examples=150)
@given(
    names,
    st.lists(
        st.tuples(places, st.integers(0, 300), st.text("0199[]()KMG.,:-> \n٣", max_size=30) | places),
        max_size=40,
    ),
)
def test_damage_never_crashes_or_overflows(name, damages):
    log = LOGS[name][:12_000]
    for share, length, filling in damages:
        at = int(share * len(log))
        if isinstance(filling, float):
            filling = log[int(filling * len(log)) :][:200]
        log = log[:at] + filling + log[at + length :]
    events = read(log)
    assert all(0 <= field < 1 << 63 for event in events for field in event if isinstance(field, int))
    assert all(len(skipped.reason) < 40 for skipped in only(Skipped, events))
    assert read(log.splitlines(keepends=True)) == events
