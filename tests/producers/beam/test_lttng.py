"""A generated CTF trace, through the real babeltrace2."""

import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heapwatch_schemas.events import AllocStat, CarrierActivity, CarrierStat, GcCycle
from tests.support.processes import events_of, heapwatch, need
from tests.support.readers import Read, assert_any_chunking_is_alike, assert_damage_is_survived
from tests.workloads.beam.lttng import write_ctf

MIDNIGHT_NS = 1_700_006_400 * 10**9
EVENTS = [
    (MIDNIGHT_NS + offset_ns, pid, name, values)
    for offset_ns, pid, name, values in [
        (-9000, 7, "dyntrace:gc_minor_end", ["<0.9.0>", 1, 233, 0]),
        (-8000, 7, "otp:carrier_create", ["ets_alloc", 2, 1024, 3, 4096, 40, 3000, 1, 900, 1, 800]),
        (-7000, 7, "otp:carrier_pool_get", ["ets_alloc", 2, 48]),
        (-6000, 7, "otp:carrier_pool_put", ["ets_alloc", 2, 2048]),
        (-500, 7, "dyntrace:gc_major_start", ["<0.80.0>", 8, 233, 0]),
        (-400, 8, "dyntrace:gc_major_start", ["<0.80.0>", 8, 233, 0]),
        (-300, 7, "dyntrace:gc_minor_start", ["<0.81.0>", 8, 233, 0]),
        (200, 7, "dyntrace:gc_major_end", ["<0.80.0>", 10, 233, 0]),
        (600, 8, "dyntrace:gc_major_end", ["<0.80.0>", 100, 233, 0]),
        (900, 7, "dyntrace:gc_minor_end", ["<0.81.0>", 1000, 233, 0]),
        (1000, 7, "otp:carrier_destroy", ["ets_alloc", 1, 1024, 2, 3072, 4, 300, 0, 0, 0, 0]),
    ]
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    need("babeltrace2", "babeltrace2")
    folder = tmp_path_factory.mktemp("session") / "ust/uid/0/64-bit"
    write_ctf(folder, EVENTS, discarded=5)
    return folder


def printed(folder, *options):
    return subprocess.run(["babeltrace2", *options, folder], check=True, capture_output=True).stdout


@pytest.fixture(scope="module")
def text(folder):
    return printed(folder, "--clock-seconds")


@pytest.mark.parametrize(
    "options", ["--clock-seconds", "--clock-gmt", "--clock-date", "--no-delta", "--names=all"]
)
def test_each_way_of_printing_gives_the_same_figures(folder, options):
    read = Read(printed(folder, options))
    assert [row[4:11] for row in read.of(CarrierStat)] == [
        ("ets_alloc", 2, "mbcs", 3, 4096, 40, 3000),
        ("ets_alloc", 2, "sbcs", 1, 900, 1, 800),
        ("ets_alloc", 1, "mbcs", 2, 3072, 4, 300),
        ("ets_alloc", 1, "sbcs", 0, 0, 0, 0),
    ]
    activities = [(each.action, each.size_bytes) for each in read.of(CarrierActivity)]
    assert activities == [("create", 1024), ("search", 48), ("abandon", 2048), ("destroy", 1024)]
    cycles = [(p.labels["process.pid"], e.kind, e.duration_ns) for p, e in read.owned if type(e) is GcCycle]
    assert cycles == [("7", "major", 700), ("8", "major", 1000), ("7", "minor", 1200)]
    assert sum(stat.reclaimed_bytes for stat in read.of(AllocStat)) == 1111 * 8
    assert read.skips == [("collection without its start", 1)]


def test_a_session_folder_has_wall_times_and_counts_what_the_tracer_dropped(folder):
    found = events_of(folder.parents[3])
    carriers = [(e["time"], e["clock"]) for e in found if e["type"] == "CarrierStat"]
    assert carriers == [(MIDNIGHT_NS - 8000, "wall")] * 2 + [(MIDNIGHT_NS + 1000, "wall")] * 2
    assert (found[-1]["reason"], found[-1]["records"]) == ("events lost by LTTng", 5)


def test_a_folder_that_cannot_be_converted_gets_one_line(folder, tmp_path):
    without = heapwatch("events", folder, PATH=tmp_path)
    (tmp_path / "metadata").write_text("/* CTF 1.8 */ nonsense")
    for done, cause in [(without, "needs babeltrace2"), (heapwatch("events", tmp_path), "damaged CTF trace")]:
        [line] = done.stderr.splitlines()
        assert done.returncode and cause in line


@given(st.data())
def test_any_cut_gives_the_complete_records(text, data):
    whole, cut = Read(text).of(CarrierStat), data.draw(st.integers(0, len(text)))
    expected = [row[1:] for row in whole if row.position <= cut + 1]
    assert [row[1:] for row in Read(text[:cut]).of(CarrierStat)] == expected


@given(st.data())
def test_chunking_and_damage(text, data):
    assert_any_chunking_is_alike(text, data.draw)
    assert_damage_is_survived(text, data.draw)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
@pytest.mark.parametrize("levels_up", [0, 3])
def test_a_trace_in_an_archive_is_read_like_its_folder(folder, tmp_path, kind, levels_up):
    archive = shutil.make_archive(tmp_path / "trace", kind, [folder, *folder.parents][levels_up])
    assert events_of(archive) == events_of(folder) != []
