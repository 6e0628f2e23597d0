"""Three channels report the same collections, one a second. Each must be passed on once."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heapwatch_producers.jvm.discovery.ownership import Ownership
from heapwatch_schemas.envelope import Batch, Process
from heapwatch_schemas.events import GcPause, GcTotals, TenuringThreshold

SECOND_NS = 10**9
START_NS = 1_700_000_000 * SECOND_NS
PROCESS = Process(1, "jvm", "orders", "", "host", {})
# The channels' clocks disagree, and totals are read a while after the collection.
SKEW_NS = {"log gc.log": 3_000_000, "jfr": 0, "hsperfdata": 400_000_000}


def offer(ownership, channel, number, kind=GcPause):
    """Tells whether collection `number` was passed on."""
    stamp = number + 1, START_NS + number * SECOND_NS + SKEW_NS[channel], "wall"
    if kind is TenuringThreshold:
        event = TenuringThreshold(*stamp, 15)
    elif channel == "hsperfdata":
        event = GcTotals(*stamp, "young", True, 1)
    else:
        event = GcPause(*stamp, 1, 1, "young", gc_id=number)
    ownership.heard(channel, stamp[1])
    return bool(ownership.sift(channel, Batch(PROCESS, hash(channel), number, number + 1, [event])).events)


@pytest.fixture
def ownership(tmp_path):
    return Ownership(tmp_path / "owners.json", START_NS)


@given(st.lists(st.sampled_from(list(SKEW_NS)), max_size=40))
def test_in_any_order_of_arrival_each_collection_passes_once_and_a_restart_agrees(tmp_path_factory, turns):
    path = tmp_path_factory.mktemp("state") / "owners.json"
    ownership, next_number, passed = Ownership(path, START_NS), dict.fromkeys(SKEW_NS, 0), []
    for channel in [*turns, *list(SKEW_NS) * 20]:
        if (number := next_number[channel]) < 20:
            next_number[channel] += 1
            passed += [(number, channel)] * offer(ownership, channel, number)
    assert sorted(number for number, _ in passed) == list(range(20))

    again = Ownership(path, START_NS + 25 * SECOND_NS)
    repeated = [
        (n, channel) for channel in ("jfr", "log gc.log") for n in range(20) if offer(again, channel, n)
    ]
    assert sorted(repeated) == sorted(entry for entry in passed if entry[1] != "hsperfdata")


def test_a_lesser_channel_keeps_what_the_better_one_lacks(ownership):
    assert offer(ownership, "log gc.log", 0)
    assert not offer(ownership, "hsperfdata", 0)
    assert offer(ownership, "hsperfdata", 0, TenuringThreshold)


def test_a_log_that_begins_late_leaves_no_hole(ownership):
    assert offer(ownership, "jfr", 0)
    assert offer(ownership, "log gc.log", 3)
    assert [offer(ownership, "jfr", number) for number in (1, 2, 3, 4)] == [True, True, False, False]


def test_an_owner_that_falls_silent_is_replaced_until_it_speaks_again(ownership):
    assert offer(ownership, "log gc.log", 0)
    assert [offer(ownership, "hsperfdata", number) for number in (0, 100, 101)] == [False, True, True]
    assert [offer(ownership, "log gc.log", number) for number in (101, 102)] == [False, True]
    assert not offer(ownership, "hsperfdata", 102)


class Counting:
    """Pauses of 10 ns, one a second, through a channel that gives only some, and totals of every fifth."""

    def __init__(self, ownership):
        self.ownership, self.events = ownership, []

    def give(self, channel, event):
        self.ownership.heard(channel, event.time)
        batch = Batch(PROCESS, hash(channel), event.position - 1, event.position, [event])
        self.events += self.ownership.sift(channel, batch).events + self.ownership.take_missed()

    def run(self, collections, given, read_after_ns):
        for number in range(collections):
            time_ns = START_NS + number * SECOND_NS
            for channel, numbers in given.items():
                # Totals wait for a better channel, whose clock can put the next pause before their reading.
                for told in {0: [0, 1]}.get(number, [number + 1]):
                    if told in numbers and told < collections:
                        stamp = told + 1, START_NS + told * SECOND_NS + SKEW_NS[channel], "wall"
                        self.give(channel, GcPause(*stamp, 10, 1, "young", gc_id=told))
            if number % 5 == 4:
                totals = GcTotals(number + 1, time_ns + read_after_ns, "wall", "young", True, 5, 50)
                self.give("hsperfdata", totals)
        self.ownership.finish()
        self.events += self.ownership.take_missed()

    def totals(self):
        singles = sum(type(event) is GcPause for event in self.events)
        totals = [event for event in self.events if type(event) is GcTotals]
        return singles + sum(t.collections for t in totals), 10 * singles + sum(t.time_ns for t in totals)


@given(st.integers(6, 40), st.integers(1, 45), st.sampled_from([400_000_000, 1_010_000_000]))
def test_a_log_that_is_on_for_any_stretch_changes_no_total(tmp_path_factory, first, length, read_after_ns):
    counting = Counting(Ownership(tmp_path_factory.mktemp("state") / "owners.json", START_NS))
    counting.run(100, {"log gc.log": range(first, first + length)}, read_after_ns)
    assert counting.totals() == (100, 1000)


def test_a_recording_gives_the_pauses_since_the_log_fell_silent(ownership):
    counting = Counting(ownership)
    counting.run(100, {"log gc.log": range(22), "jfr": range(100)}, 400_000_000)
    assert counting.totals() == (100, 1000)


def test_a_stretch_that_was_dropped_is_marked_with_the_next(ownership):
    assert offer(ownership, "hsperfdata", 0)
    assert not offer(ownership, "jfr", 0)
    pause = GcPause(2, START_NS + SECOND_NS, "wall", 1, 1, "young")
    assert ownership.sift("jfr", Batch(PROCESS, hash("jfr"), 1, 2, [pause])).after == 0
