import copy

from hypothesis import given
from hypothesis import strategies as st

from heapwatch_schemas.envelope import Batch, Process
from heapwatch_schemas.events import AllocStat
from heapwatch_streams.marks import Marks
from heapwatch_streams.tables import batch_tables

PROCESS = Process(1, "jvm", "shop", "", "host", {})
STRETCHES = st.tuples(st.integers(1, 2), st.integers(0, 30), st.integers(1, 8))


@given(st.lists(st.tuples(st.lists(STRETCHES, min_size=1, max_size=5), st.booleans()), max_size=12))
def test_each_position_is_admitted_once_through_restarts(rounds):
    store, seen = {}, set()

    def restarted():
        return Marks(lambda segments: copy.deepcopy({key: store[key] for key in segments if key in store}))

    marks = restarted()
    for stretches, restart in rounds:
        batches, expected = [], []
        for segment, after, length in stretches:
            positions = range(after + 1, after + length + 1)
            events = [AllocStat(position, 0, "wall", segment) for position in positions]
            batches.append(Batch(PROCESS, segment, after, after + length, events))
            expected += [(segment, position) for position in positions if (segment, position) not in seen]
            seen.update(expected)
        tables = batch_tables(batches)
        table = tables.events[0].table.filter(*marks.admit(tables))
        assert [(row["allocated_bytes"], row["position"]) for row in table.to_pylist()] == expected
        store.update(copy.deepcopy(marks.changes()))
        marks.committed()
        marks = restarted() if restart else marks


def test_idle_marks_leave_memory_and_are_loaded_again():
    loads = []
    marks = Marks(lambda segments: loads.append(segments) or {})
    batch = batch_tables([Batch(PROCESS, 9, 0, 1, [AllocStat(1, 0, "wall", 1)])])
    for idle_commits in (1, 100, 0):
        marks.admit(batch)
        for _ in range(idle_commits):
            marks.committed()
    assert loads == [[9], [9]]
