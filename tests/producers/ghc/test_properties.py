"""What holds for every format: any chunking, any cut, any damage."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heapwatch_producers.reading.reader import UnreadableError
from heapwatch_schemas.events import AllocStat, GcPause, GenerationStat
from tests.producers.ghc.generated import GHC_9_10, Writer
from tests.producers.ghc.reading import identified, of, read, samples, total, values

RUN = "Sparks mixed 1 +RTS -N2 -l -hT -i0.02 -Sout.txt"
FILES = {
    "eventlog": ([RUN], ".eventlog"),
    "non-moving": (["Heap leak 3 +RTS --nonmoving-gc -l -ln"], ".eventlog"),
    "profile": (["Heap steady 1 +RTS -hT -i0"], ".hp"),
    "lines": ([RUN], ".txt"),
    "machine": (["Sparks mixed 1 +RTS -N2 -l -t --machine-readable"], "stderr"),
    "tables": (["Heap steady 1 +RTS -Dg -S", "-debug"], "stderr"),
}

# Places are fractions of a recording, whose length differs from run to run.
places = st.floats(0, 1)
cuts = st.lists(places, max_size=8)
damage = st.lists(st.tuples(places, st.integers(0, 40), st.binary(max_size=12)), min_size=1, max_size=6)
quick = settings(max_examples=30)


@pytest.fixture(scope="module", params=FILES)
def data(request, record):
    command, suffix = FILES[request.param]
    return record(*command)[suffix]


def at(data, place):
    return int(len(data) * place)


@quick
@given(cuts)
def test_any_chunking_gives_the_same_events(data, cuts):
    whole = identified(data)
    assert whole
    assert identified(data, [at(data, cut) for cut in cuts]) == whole


def test_a_byte_at_a_time(record):
    data = record("Heap steady 1 +RTS -l -hT -i0")[".eventlog"]
    data = data + data[:4000] + b"\xbe\xef" * 20 + data[4000:]
    assert identified(data, range(len(data))) == identified(data)


@quick
@given(places)
def test_any_cut_gives_the_events_before_it(data, place):
    cut, whole = at(data, place), read(data)
    complete = [event for event in whole if event.position <= cut]
    assert read(data[:cut], finish=False) == complete
    ended = read(data[:cut])
    assert len(of(GcPause, ended)) - len(of(GcPause, complete)) in (0, 1)
    assert samples(ended) == samples(whole)[: len(samples(ended))]
    assert total(AllocStat, ended, "allocated_bytes") <= total(AllocStat, whole, "allocated_bytes")


@quick
@given(damage, cuts)
def test_damage_never_crashes_or_depends_on_the_chunking(data, damage, cuts):
    for place, lost_bytes, inserted in damage:
        data = data[: at(data, place)] + inserted + data[at(data, place) + lost_bytes :]
    with suppress(UnreadableError):
        assert read(data, [at(data, cut) for cut in cuts]) == read(data)


@given(
    st.lists(st.tuples(st.sampled_from(sorted(GHC_9_10)), st.binary(min_size=70, max_size=70)), max_size=30)
)
def test_records_with_any_content_give_only_possible_values(records):
    ghc = Writer(GHC_9_10)

    def filled(tag, noise):
        if GHC_9_10[tag] is None:
            return ghc.record(tag, noise[0], noise[: noise[1] % 40])
        return tag.to_bytes(2) + noise[: len(ghc.record(tag, 0)) - 2]

    events = read(ghc.log(*(filled(*record) for record in records)))
    sizes = values(GcPause, events, "duration_ns") + values(GenerationStat, events, "capacity_bytes")
    assert all(0 <= (size or 0) <= 2**53 for (size,) in sizes)


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 10**9), st.integers(0, 10**6)), max_size=40), places
)
def test_a_cut_logs_allocation_is_that_of_its_complete_records(readings, place):
    ghc = Writer(GHC_9_10)
    log, totals, time_ns, ends = ghc.header(), [0] * 4, 0, []
    for capability, gap_ns, allocated in readings:
        totals[capability] += allocated
        time_ns += gap_ns
        log += ghc.block(
            capability, ghc.record(49, time_ns, 0, totals[capability]), ghc.record(19, 0, bytes(9000))
        )
        ends.append((len(log) - 9012, allocated))
    cut = at(log, place)
    expected = sum(allocated for end, allocated in ends if end <= cut)
    assert total(AllocStat, read(log[:cut]), "allocated_bytes") == expected
