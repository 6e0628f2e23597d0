"""Each collector of real JVMs, against the JVM's own beans and safepoint timer."""

import subprocess
from pathlib import Path
from statistics import median

import pytest

from heapwatch_schemas.events import GcCycle, GcPause, GenerationStat, ProcessExit, ProcessInfo, Stall
from tests.support.gc_logs import (
    MB,
    RECORDED,
    check_against_the_jvm,
    counted_by_beans,
    only,
    pauses_round_the_count,
    read,
    read_processes,
    recording,
)
from tests.support.jdks import jdk_tool

SOURCE = Path(__file__).parents[3] / "workloads/jvm/Pressure.java"
EVERYTHING = "gc*,gc+age=trace,safepoint"
COLLECTORS = {
    "Serial": ["-XX:+UseSerialGC"],
    "Parallel": ["-XX:+UseParallelGC"],
    "G1": ["-XX:+UseG1GC"],
    "ZGC": ["-XX:+UseZGC"],
    "Shenandoah": ["-XX:+UseShenandoahGC"],
    "generational Shenandoah": ["-XX:+UseShenandoahGC", "-XX:ShenandoahGCMode=generational"],
}
RUNS = [(17, name) for name in list(COLLECTORS)[:-1]] + [(25, name) for name in COLLECTORS]


@pytest.fixture(scope="module")
def pressure(tmp_path_factory):
    classes = tmp_path_factory.mktemp("classes")
    subprocess.run([jdk_tool(17, "javac"), "-d", classes, SOURCE], check=True)

    def run(version, flags, *arguments):
        command = [jdk_tool(version), "-Xmx64m", *flags, "-cp", classes, "Pressure", "40", *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout

    return run


@pytest.mark.parametrize(("version", "collector"), RUNS)
def test_a_log_agrees_with_the_jvms_own_figures(pressure, version, collector):
    log = pressure(version, [*COLLECTORS[collector], f"-Xlog:{EVERYTHING}"], "exhaust")
    events = check_against_the_jvm(log)

    is_concurrent = collector not in ("Serial", "Parallel", "G1")
    pauses = [pause for pause in only(GcPause, events) if is_concurrent or pause.kind != "phase"]
    earliest, latest = pauses_round_the_count(log, pauses)
    assert earliest - 1 <= counted_by_beans(log) <= latest + 1
    (info,) = only(ProcessInfo, events)
    assert info.runtime_version.startswith(str(version))
    assert (info.collector, info.max_heap_bytes) == (collector.split()[-1], 64 * MB)
    assert "metaspace" in {pool.generation for pool in only(GenerationStat, events)}
    if collector == "ZGC":
        assert sum(stall.kind == "allocation" for stall in only(Stall, events)) == log.count("tion Stall (")
    if collector not in ("Serial", "Parallel"):
        cycles = only(GcCycle, events)
        assert 0 < len(cycles) <= 2 * len({cycle.gc_id for cycle in cycles})


@pytest.mark.parametrize("name", RECORDED)
def test_a_recording_of_an_older_jdk_agrees_with_the_jvms_own_figures(name):
    log = recording(name)
    events = check_against_the_jvm(log)
    if "parallel" in name or "g1" in name:
        pauses = [pause for pause in only(GcPause, events) if pause.kind != "phase"]
        earliest, latest = pauses_round_the_count(log, pauses)
        assert earliest <= counted_by_beans(log) <= latest


def test_any_decorators_give_the_same_pauses_and_times(pressure, tmp_path):
    clocks = {
        "none": "none",
        "pid,tid,level,tags": "none",
        "uptime": "uptime",
        "uptimemillis,hostname": "uptime",
        "timenanos,uptimenanos": "uptime",
        "time,level": "wall",
        "utctime,uptime": "wall",
        "timemillis,tags": "wall",
    }
    flags = [f"-Xlog:{EVERYTHING}:file={tmp_path / str(n)}:{names}" for n, names in enumerate(clocks)]
    pressure(25, ["-XX:+UseG1GC", "-Duser.timezone=Asia/Kolkata", *flags])
    logs = [only(GcPause, read((tmp_path / str(n)).read_text())) for n in range(len(clocks))]

    assert len(logs[0]) > 5
    by_clock = {}
    for pauses, clock in zip(logs, clocks.values(), strict=True):
        assert [pause[3:] for pause in pauses] == [pause[3:] for pause in logs[0]]
        assert {pause.clock for pause in pauses} == {clock}
        times = [pause.time or 0 for pause in pauses]
        # The JVM reads each decorator's clock in turn, so a loaded machine may part those of a few lines.
        gaps_ns = [abs(a - b) for a, b in zip(times, by_clock.setdefault(clock, times), strict=True)]
        assert median(gaps_ns) <= 2e6


def test_a_rotation_in_mid_collection_loses_nothing_and_a_restart_is_a_new_process(pressure, tmp_path):
    rotated = f"-Xlog:{EVERYTHING}:file={tmp_path}/gc.log::filesize=4k,filecount=99"
    whole = pressure(17, ["-XX:+UseG1GC", rotated, f"-Xlog:{EVERYTHING}"])
    files = [path.read_text() for path in [*sorted(tmp_path.glob("gc.log.*")), tmp_path / "gc.log"]]
    again = pressure(25, ["-XX:+UseZGC", f"-Xlog:{EVERYTHING}"])

    first, second = read_processes(*files, again).values()

    assert len(files) > 3
    assert [event[1:] for event in first] == [event[1:] for event in read(whole)]
    assert second == read(again)
    assert only(ProcessExit, first + second) == []


def test_exit_on_out_of_memory_is_seen_in_a_bare_log(pressure):
    log = pressure(17, ["-XX:+UseSerialGC", "-XX:+ExitOnOutOfMemoryError", "-Xlog:gc"], "exhaust")
    assert [ended.reason for ended in only(ProcessExit, read(log))] == ["out_of_memory"]
