"""Terms and crash dumps that real nodes write, against folds made in Erlang and by plain counting."""

import json
import re
import subprocess
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heapwatch_producers.beam import external_terms
from heapwatch_producers.beam.external_terms import MAX_TERM_BYTES, decode, encode
from heapwatch_producers.reading.reader import UnreadableError
from heapwatch_schemas.events import CarrierStat, GenerationStat, HeapFloor, ProcessExit, ProcessInfo, Skipped
from tests.support.erlang import erl_command
from tests.support.readers import Read, assert_any_chunking_is_alike, assert_damage_is_survived

FORMS = ["printed", "one-line", "term-each", "unnamed", "recon", "map", "external", "compressed"]
INSTANCE = """{instance,1,[{mbcs,[{blocks,[{ets_alloc,[{count,2,9,9},{size,20,99,99}]},
 {binary_alloc,[{count,1,9,9},{size,300,999,999}]}]},{carriers,1,5,5},{carriers_size,4096,9999,9999}]}]}"""
ROW = ["ets_alloc", 1, "mbcs", 1, 4096, 3, 320, 300]


def record(release, folder, *flags, code="carriers:start(fragmenting)"):
    code += ', carriers:save("."), carriers:main(["healthy", "series", "2", "1"]), halt("a private slogan")'
    subprocess.run(erl_command(release, folder, code, *flags), cwd=folder, capture_output=True, timeout=200)
    return folder


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folders = {}

    def of(release="system"):
        if release not in folders:
            folders[release] = record(release, tmp_path_factory.mktemp(release))
        return folders[release]

    return of


def rows(read):
    return sorted([*row[4:11], row.foreign_block_bytes or 0] for row in read.of(CarrierStat))


@pytest.mark.parametrize("release", ["22", "system", "newest"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_nodes_own_fold(recorded, release, form):
    read = Read((recorded(release) / form).read_bytes())
    assert rows(read) == sorted(json.loads((recorded(release) / "totals").read_text()))
    assert {row.sample_id for row in read.of(CarrierStat)} == {1}
    assert bool(read.of(HeapFloor)) == (form == "recon")
    assert not read.skips


def test_a_series_has_a_sample_and_a_time_for_each_snapshot(recorded):
    text = (recorded() / "series").read_text()
    times = [int(time) for time in re.findall(r"\{time_ns,(\d+)", text)]
    read = Read(text)
    assert sorted({row[1:4] for row in read.of(CarrierStat)}) == [
        (times[0], "wall", 1),
        (times[1], "wall", 2),
    ]
    totals = [int(total) for total in re.findall(r"\{total,(\d+)", text)]
    assert [floor.live_bytes for floor in read.of(HeapFloor)] == totals


def test_foreign_blocks_before_otp_23_are_added_to_the_pools_own():
    pool = "{foreign_blocks,[{sl_alloc,[{blocks,5},{blocks_size,50}]}]},{blocks,1},{blocks_size,7}"
    mbcs = "{blocks,2,3,3},{blocks_size,4,5,5}"
    read = Read(f"[{{ets_alloc,[{{instance,1,[{{mbcs,[{mbcs}]}},{{mbcs_pool,[{pool}]}}]}}]}}].")
    assert [row[9:13] for row in read.of(CarrierStat)] == [(2, 4, None, None), (6, 57, 5, 50)]


@pytest.mark.parametrize(
    "text",
    [
        f"Eshell V13 (abort with ^G)\n1> f([{{a, b}}).\n[{{ets_alloc,[{INSTANCE}]}}]\n2> it's over]\n",
        f"[{{'ets_alloc',\n[{INSTANCE}]}}].",
        """iex(1)> IO.inspect(snapshot, limit: :infinity)
[
  ets_alloc: [
    {:instance, 1,
     [
       {:versions, ~c"0.9", '3.0'},
       {:mbcs,
        [
          {:blocks, [ets_alloc: [{:count, 2, 9, 9}, {:size, 20, 99, 99}],
                     binary_alloc: [{:count, 1, 9, 9}, {:size, 300, 999, 999}]]},
          {:carriers, 1, 5, 5},
          {:carriers_size, 4096, 9999, 9999}
        ]}
     ]}
  ]
]""",
    ],
)
def test_terms_copied_from_a_shell(text):
    assert rows(Read(text)) == [ROW]


def test_an_elixir_keyword_list_is_one_snapshot_with_its_time():
    read = Read(f"[\n  time_ns: 1700000000000000000,\n  allocators: [\n    ets_alloc: [{INSTANCE}]\n  ]\n]\n")
    assert rows(read) == [ROW] and read.of(CarrierStat)[0].time == 1_700_000_000_000_000_000


def test_a_shortened_term_gives_advice_and_no_partial_totals(recorded):
    read = Read((recorded() / "shortened").read_bytes())
    assert not read.of(CarrierStat) and read.skips and "Print it whole" in read.advice


def test_a_snapshot_after_a_damaged_one_is_read():
    whole = f"[{{ets_alloc,[{INSTANCE}]}}].\n"
    read = Read(whole.replace("{carriers,1,5,5}", "{carriers,1,5,5]") + whole)
    assert rows(read) == [ROW] and read.skips == [("damaged allocator snapshot", 1)]


def test_allocators_that_are_off_are_named(tmp_path):
    code = 'file:write_file("off", io_lib:format("~p.", [erlang:system_info({allocator, [binary_alloc]})]))'
    command = erl_command("system", tmp_path, code + ', halt("x")', "+Mea", "min")
    subprocess.run(command, cwd=tmp_path, capture_output=True)
    for name in ("off", "erl_crash.dump"):
        assert "+Mea min" in Read((tmp_path / name).read_bytes()).advice


@pytest.mark.parametrize("release", ["22", "system", "newest"])
def test_a_crash_dump(recorded, release):
    dump = (recorded(release) / "erl_crash.dump").read_bytes()
    read = Read(dump)

    def counted(figure):
        return sum(
            map(int, re.findall(rb"^(?:mbcs|sbcs|mbcs_pool) " + figure + rb": (\d+)", dump, re.MULTILINE))
        )

    sums = [sum(column) for column in list(zip(*read.of(CarrierStat), strict=True))[7:11]]
    figures = [b"carriers", b"carriers size", rb"blocks(?:\[\w+\] count)?", rb"blocks(?:\[\w+\])? size"]
    assert sums == list(map(counted, figures)) and sums[3] > 10e6
    total = int(re.search(rb"=memory\ntotal: (\d+)", dump)[1])
    assert sum(part.capacity_bytes for part in read.of(GenerationStat)) == total
    assert read.of(ProcessInfo)[0].processors == 2 and read.of(ProcessExit)[0].reason == "unknown"
    assert "private" not in repr(read.owned) and not read.skips and not read.advice


def test_a_dump_for_want_of_memory_says_so():
    slogan = 'Slogan: eheap_alloc: Cannot allocate 123 bytes of memory (of type "heap").'
    [ended] = Read(f"=erl_crash_dump:0.5\nThu Jan  1 00:00:00 2026\n{slogan}\n=proc:<0.0.0>\n").of(
        ProcessExit
    )
    assert ended.reason == "out_of_memory"


@pytest.mark.parametrize(
    "data",
    [
        b"\x83P\0\0\0\x10" + zlib.compress(b"m\x7f\xff\xff\xff" + bytes(MAX_TERM_BYTES), 1),
        b"\x83" + b"h\x01" * 100_000,
        b"[{ets_alloc,[{" + b"[" * 100_000,
    ],
    ids=["inflating", "nested", "nested text"],
)
def test_input_past_the_limits_is_a_counted_skip(data):
    assert Read(data).skips == [("damaged allocator snapshot", 1)]


def test_another_kind_of_term_is_refused():
    with pytest.raises(UnreadableError, match="not from"):
        Read(encode([("some", "configuration"), ("more", 1)]))


@given(
    st.recursive(
        st.integers(-(2**31), 2**31 - 1) | st.text(max_size=9), lambda t: st.lists(t) | st.tuples(t, t)
    )
)
def test_what_is_encoded_is_decoded(term):
    assert decode(encode(term) * 2) == [term, term]


@pytest.mark.parametrize("form", ["series", "external", "compressed", "erl_crash.dump"])
@settings(max_examples=15)
@given(data=st.data())
def test_cuts_chunking_and_damage(recorded, form, data):
    content = (recorded() / form).read_bytes()[:150_000]
    whole, cut = Read(content).of(CarrierStat), data.draw(st.integers(0, len(content)))
    found = [row[1:] for row in Read(content[:cut]).of(CarrierStat)]
    assert found == [row[1:] for row in whole[: len(found)]]
    assert len(found) >= sum(row.position <= cut for row in whole)
    assert_any_chunking_is_alike(content, data.draw)
    assert_damage_is_survived(content, data.draw)


SNAPSHOT = encode([("ets_alloc", [("instance", 1, [("mbcs", [("carriers", 1, 5, 5)])])])])
SQUEEZED = b"\x83P" + len(SNAPSHOT).to_bytes(4) + zlib.compress(SNAPSHOT[1:])


@pytest.mark.parametrize(
    ("sound", "rest"),
    [
        pytest.param(b"", b"junk", id="no term"),
        pytest.param(SNAPSHOT[:8], b"\xee" + SNAPSHOT[9:], id="unknown tag"),
        pytest.param(SQUEEZED[:7], b"\0" + SQUEEZED[8:], id="zlib header"),
        pytest.param(SQUEEZED[:-1], bytes([SQUEEZED[-1] ^ 1]) + SNAPSHOT, id="zlib checksum"),
        pytest.param(b"\x83m\0\0\1\0" + bytes(194), bytes(62) + b"junk", id="too long"),
    ],
)
def test_damage_is_placed_at_the_byte_that_shows_it_however_it_arrives(monkeypatch, sound, rest):
    monkeypatch.setattr(external_terms, "MAX_TERM_BYTES", 200)
    data = SNAPSHOT + sound + rest
    for cuts in [range(len(data)), *([cut] for cut in range(len(data)))]:
        [skipped] = Read(data, cuts).of(Skipped)
        assert skipped.position == len(SNAPSHOT + sound) + 1
