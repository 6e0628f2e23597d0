"""Generated logcat output, in the wordings of ART's and Dalvik's sources."""

import json
import os
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heapwatch_producers.reading.files import read_paths
from heapwatch_schemas.envelope import BIASED_LABEL
from heapwatch_schemas.events import AllocStat, GcCycle, GcPause, HeapFloor, Stall
from tests.support.readers import Read, assert_any_chunking_is_alike, assert_damage_is_survived
from tests.workloads.art.logcat import LAYOUTS, collections, line, logcat

END = datetime(2026, 1, 1, 0, 0, 10, 250_000, UTC)
APPS = ("com.example.generated", "com.example.other")
FOUND = collections(END, 6, apps=APPS)
MESSAGE = FOUND[0].message()
KB, MB = 1 << 10, 1 << 20


def ns(time):
    return round(time.timestamp() * 1000) * 10**6


def read_messages(*messages):
    return Read("".join(line(END, 9, "com.example.a", message, "epoch") for message in messages))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("banner", [True, False])
def test_each_format_across_a_new_year(layout, banner):
    text = logcat(FOUND, layout).split("\n", 0 if banner else 1)[-1]
    read = Read(text, written_ns=ns(END + timedelta(days=5)))
    pauses = [(process, event) for process, event in read.owned if type(event) is GcPause]
    expected = [(each, pause_us * 1000) for each in FOUND for pause_us in each.pauses_us]
    assert [event.duration_ns for _, event in pauses] == [pause_ns for _, pause_ns in expected]
    for (process, event), (each, _) in zip(pauses, expected, strict=True):
        assert event.time == (
            None if layout in ("brief", "process", "thread", "tag", "raw") else ns(each.time)
        )
        assert process.labels.get("process.pid") == (None if layout in ("tag", "raw") else str(each.pid))
        assert process.labels[BIASED_LABEL] == "true"
        if layout not in ("process", "thread", "raw"):
            assert process.service == (each.app if "studio" in layout else each.app[-15:])
    assert len({process.id for process, _ in pauses}) == (1 if layout == "raw" else 2)


def test_android_studios_export():
    header = {"logLevel": "INFO", "pid": 12, "tid": 13, "applicationId": APPS[0], "processName": APPS[0]}
    header |= {"tag": "ample.generated", "timestamp": {"seconds": 1_700_000_000, "nanos": 5000}}
    read = Read(
        json.dumps({"metadata": {}, "logcatMessages": [{"header": header, "message": MESSAGE}]}, indent=2)
    )
    assert {(p.service, e.time) for p, e in read.owned} == {(APPS[0], 1_700_000_000_000_005_000)}


@pytest.mark.parametrize(
    ("message", "pauses", "cycle_ns", "floor", "freed_bytes"),
    [
        (
            "Explicit concurrent mark compact GC freed 2MB AllocSpace bytes, 1(16KB) LOS objects, 49% free, "
            "3000KB/7MB, paused 57us,1.309ms total 1.2s",
            [(57_000, "phase"), (1_309_000, "phase")],
            1_200_000_000,
            (3000 * KB, "live"),
            2 * MB + 16 * KB,
        ),
        (
            "Background young concurrent copying GC freed 10(300KB) AllocSpace objects, 0(0B) LOS objects, "
            "0% free, 9MB/9MB, paused 5ms, 2,500ms total 20ms",
            [(5_000_000, "phase"), (2_500_000, "phase")],
            20_000_000,
            (9 * MB, "upper_bound"),
            300 * KB,
        ),
        (
            "HomogeneousSpaceCompact marksweep + semispace GC freed 9(512B) AllocSpace objects, 0(0B) LOS "
            "objects, 40% free, 6MB/10MB, paused 31.005ms total 31.005ms",
            [(31_005_000, "full")],
            None,
            (6 * MB, "live"),
            512,
        ),
        (
            "GC_CONCURRENT freed 300K, 50% free 2000K/4000K, paused 2ms+3ms, total 40ms",
            [(2_000_000, "phase"), (3_000_000, "phase")],
            40_000_000,
            (2000 * KB, "live"),
            300 * KB,
        ),
        (
            "GC_FOR_MALLOC freed <1K, 50% free 500K/1000K, external 70K/90K, paused 33ms",
            [(33_000_000, "full")],
            None,
            (500 * KB, "live"),
            KB,
        ),
        ("GC freed 120 objects / 6400 bytes in 88ms", [(88_000_000, "full")], None, None, 6400),
    ],
)
def test_each_wording(message, pauses, cycle_ns, floor, freed_bytes):
    read = read_messages(message)
    assert [(pause.duration_ns, pause.kind) for pause in read.of(GcPause)] == pauses
    assert [cycle.duration_ns for cycle in read.of(GcCycle)] == ([cycle_ns] if cycle_ns else [])
    assert [(found.live_bytes, found.basis) for found in read.of(HeapFloor)] == ([floor] if floor else [])
    assert [stat.reclaimed_bytes for stat in read.of(AllocStat)] == [freed_bytes]


def test_waits_that_hold_up_the_app_and_the_heaps_limit():
    read = read_messages(
        MESSAGE,
        "WaitForGcToComplete blocked Alloc on Background for 12.500ms",
        "WaitForGcToComplete blocked for 7ms for cause Alloc",
        "WaitForGcToComplete blocked ProfileSaver on Background for 90ms",
        "WAIT_FOR_CONCURRENT_GC blocked 4ms",
        "Suspending all threads took: 6.001ms",
        "Clamp target GC heap from 270MB to 256MB",
        MESSAGE,
    )
    waits = [(stall.duration_ns // 1000, stall.kind) for stall in read.of(Stall)]
    assert waits == [
        (12_500, "allocation"),
        (7000, "allocation"),
        (4000, "allocation"),
        (6001, "synchronise"),
    ]
    assert [floor.max_bytes for floor in read.of(HeapFloor)] == [None, 256 * MB]


def test_a_start_names_the_process_and_a_reused_pid_is_another():
    def start(message):
        return line(END, 1, "", message, "epoch", "ActivityManager")

    collection = line(END, 9, "", MESSAGE, "epoch", "zygote64")
    text = start("Start proc 9:com.example.first/u0a7 for activity x") + collection
    text += start("Start proc com.example.second:sync for service x: pid=9 uid=10007") + collection
    floors = [process for process, event in Read(text).owned if type(event) is HeapFloor]
    assert [process.service for process in floors] == ["com.example.first", "com.example.second:sync"]
    assert floors[0].id != floors[1].id


def test_a_stated_zone_wins_over_the_assumed_one():
    tokyo, written_ns = ZoneInfo("Asia/Tokyo"), ns(END)
    assumed = Read(line(END.astimezone(tokyo), 9, "a.b", MESSAGE), written_ns=written_ns, zone=tokyo)
    elsewhere = END.astimezone(timezone(-timedelta(hours=3, minutes=30)))
    stated = Read(line(elsewhere, 9, "a.b", MESSAGE, "threadtime,year,zone"), zone=tokyo)
    assert assumed.of(GcPause)[0].time == stated.of(GcPause)[0].time == ns(END)
    assert "-v epoch" in Read(line(END, 9, "a.b", MESSAGE), written_ns=written_ns, zone=None).advice


@pytest.mark.parametrize(("speed", "is_learnt"), [(1, True), (0, False), (10, False)])
def test_the_zone_is_learnt_only_from_lines_that_arrive_as_they_are_logged(speed, is_learnt):
    stream, nepal = Read("", zone=None).stream, ZoneInfo("Asia/Kathmandu")
    for second in range(8):
        logged = END + timedelta(seconds=second * speed)
        text = line(logged.astimezone(nepal), 9, "a.b", MESSAGE)
        [batch] = stream.feed(text.encode(), ns(END + timedelta(seconds=second + 0.4)))
    assert (stream.output.advice is None) == is_learnt
    assert batch.events[-1].time == ns(logged) or not is_learnt


def test_another_programs_time_stamps_are_not_taken_for_logcat():
    assert Read("2026-01-01 12:00:00.123 I started\n01-01 12:00:00.123 W slow\n").stream.format is None


def test_a_leap_day_and_a_time_since_boot():
    leap_day = datetime(2024, 2, 29, 12, tzinfo=UTC)
    assert Read(line(leap_day, 9, "a.b", MESSAGE), written_ns=ns(END)).of(GcPause)[0].time == ns(leap_day)
    [pause, _] = Read(f"    61.500     9    16 I art     : {MESSAGE}\n").of(GcPause)
    assert (pause.time, pause.clock) == (61_500_000_000, "uptime")


@given(st.data(), st.sampled_from(sorted(LAYOUTS)))
def test_cuts_chunking_and_damage(data, layout):
    text = logcat(FOUND, layout) + line(
        END, 5, "", "GC_CONCURRENT freed 3K, 5% free 2K/4K, paused 2ms+13ms", layout
    )
    whole, cut = Read(text).of(GcPause), data.draw(st.integers(0, len(text)))
    found = [pause[1:] for pause in Read(text[:cut]).of(GcPause)]
    assert found == [pause[1:] for pause in whole[: len(found)]] and len(found) % 2 == 0
    assert len(found) >= sum(pause.position <= cut for pause in whole)
    assert_any_chunking_is_alike(text.encode(), data.draw)
    assert_damage_is_survived(text.encode(), data.draw)


def by_process(batches):
    pauses = {}
    for batch in batches:
        found = [event.duration_ns // 1000 for event in batch.events if type(event) is GcPause]
        pauses.setdefault(batch.process.id, []).extend(found)
    return sorted(pauses.values())


def logged_by_app(found):
    return sorted([us for each in found if each.app == app for us in each.pauses_us] for app in APPS)


@pytest.mark.parametrize("layout", ["threadtime", "epoch", "time", "long", "studio"])
@pytest.mark.parametrize("second_from", [0, 3, 5])
def test_dumps_that_overlap_count_their_shared_lines_once(tmp_path, layout, second_from):
    found = collections(END, 12, apps=APPS)
    dumps = [logcat(part, layout) for part in (found[:6], found[second_from:10], found[8:])]
    for name, dump in zip(["c.txt", "a.txt", "b.txt"], dumps, strict=True):
        (tmp_path / name).write_text(dump)
        os.utime(tmp_path / name, ns=(ns(END), ns(END)))
    in_files = read_paths([tmp_path], print, lambda size_bytes: None)
    joined = Read("".join(dumps), written_ns=ns(END)).batches
    assert by_process(in_files) == by_process(joined) == logged_by_app(found)


def test_two_devices_with_the_same_pids_and_times_stay_apart(tmp_path):
    devices = [collections(END, 6, apps=APPS, seed=seed) for seed in (1, 2)]
    for number, found in enumerate(devices):
        (tmp_path / f"device-{number}").write_text(logcat(found))
    expected = sorted(pauses for found in devices for pauses in logged_by_app(found))
    assert by_process(read_paths([tmp_path], print, lambda size_bytes: None)) == expected


def test_lines_that_are_only_alike_are_no_repeats():
    waits = (
        "--------- beginning of main\n"
        + line(END, 9, "a.b", "WAIT_FOR_CONCURRENT_GC blocked 4ms", "time") * 2
    )
    assert len(Read(waits * 2, written_ns=ns(END)).of(Stall)) == 2
    assert len(Read(logcat(FOUND, "brief") * 2).of(GcCycle)) == 2 * len(FOUND)


def test_a_repeated_start_begins_no_second_process():
    start = line(
        END - timedelta(hours=1), 1, "", "Start proc 4000:com.example.generated/u0a7 for x", tag="Am"
    )
    found = collections(END, 4)
    read = Read(start + logcat(found[:2]) + start + logcat(found), written_ns=ns(END))
    assert by_process(read.batches) == [[us for each in found for us in each.pauses_us]]
