"""Real processes: who writes a log, their memory, and how they end."""

import platform
import re
import signal
import subprocess
import sys
import time
from decimal import Decimal

import psutil
import pytest

from heapwatch_producers.live.system.cgroups import Cgroup
from heapwatch_producers.live.system.exits import exit_reason
from tests.support.collecting import Collecting
from tests.support.processes import REPOSITORY, clean_environment, eventually, need

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="needs /proc")
CHURN = REPOSITORY / "tests/workloads/jvm/Churn.java"


def exits(reading):
    return [event.reason for event in reading.collect().events("ProcessExit")]


def waiting(processes, ending, **options):
    program = f"import os, sys; held = b'x' * 50_000_000; print(flush=True); input(); {ending}"
    child = processes.start(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
    )
    child.stdout.readline()
    return child


def test_a_rotating_jvm_that_is_watched_and_discovered_is_one_process(tmp_path, processes):
    log, whole = tmp_path / "gc.log", tmp_path / "whole"
    flags = [
        f"-Xlog:gc*:file={log}::filecount=100,filesize=4k",
        f"-Xlog:gc:file={whole}:time",
        "-XX:+UseG1GC",
    ]
    jvm = processes.start([need("java", "a JDK"), "-Xmx32m", *flags, CHURN, 1_000_000])
    reading = Collecting(tmp_path / "state", log)
    eventually(lambda: len(reading.collect().durations()) >= 10)
    host = reading.collector.host
    process = host.local_process(jvm.pid, "jvm", "Churn")
    host.follow(type(log)(f"/proc/{jvm.pid}/root{log}"), process)
    eventually(lambda: len(reading.collect().durations()) >= 20)
    reading.restart()
    eventually(lambda: len(reading.collect().durations()) >= 30)
    jvm.terminate()
    eventually(lambda: exits(reading) == ["clean"])

    lines = re.findall(r"\[(\S+)\] GC\(\d+\) Pause .* ([\d.]+)ms\n", whole.read_text())
    pauses = reading.events("GcPause", process.id)
    assert [pause.duration_ns for pause in pauses] == [int(Decimal(ms) * 10**6) for _, ms in lines]
    assert list(reading.processes) == [process.id]
    assert reading.processes[process.id].service == "Churn"
    assert len(list(tmp_path.glob("gc.log.*"))) > 3
    assert reading.events("MemoryStat")[0].resident_bytes > 10_000_000
    assert reading.events("SourceStatus")[-1].state == "ended"
    assert reading.events("Skipped") == []
    assert psutil.boot_time() * 1e9 < pauses[0].time < pauses[-1].time <= time.time_ns()


@pytest.mark.parametrize(
    ("runtime", "ending", "reason"),
    [
        ("jvm", "pass", "clean"),
        ("jvm", "sys.exit(3)", "unknown"),
        ("jvm", "os.kill(os.getpid(), 9)", "killed"),
        ("ghc", "sys.exit(251)", "out_of_memory"),
    ],
)
@pytest.mark.parametrize("is_collected", [False, True])
def test_how_a_process_ended(tmp_path, processes, runtime, ending, reason, is_collected):
    child, reading = waiting(processes, ending), Collecting(tmp_path)
    reading.collector.host.local_process(child.pid, runtime, "child")
    assert 50_000_000 < reading.collect().events("MemoryStat")[0].resident_bytes < 100_000_000
    child.stdin.write(b"\n")
    child.stdin.close()
    if is_collected:
        child.wait()
        if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (6, 15):
            reason = "unknown"
    eventually(lambda: bool(exits(reading)))
    assert exits(reading) == [reason]


def test_an_exit_while_the_agent_was_down_is_reported_once(tmp_path, processes):
    child, reading = waiting(processes, "pass"), Collecting(tmp_path)
    reading.collector.host.local_process(child.pid, "jvm", "child")
    reading.collect()
    child.kill()
    child.wait()
    assert exits(reading.restart()) == exits(reading.restart()) == ["unknown"]


def test_only_chosen_labels_are_taken_from_the_environment(tmp_path, processes):
    attributes = "service.version=1.2%20beta,password=hunter2,service.name=other"
    environment = clean_environment(OTEL_SERVICE_NAME="shop", OTEL_RESOURCE_ATTRIBUTES=attributes)
    child = waiting(processes, "pass", env=environment)
    process = Collecting(tmp_path).collector.host.local_process(child.pid, "jvm", "Main")
    assert (process.service, process.version) == ("shop", "1.2 beta")
    assert "hunter2" not in repr(process)


@pytest.mark.parametrize(
    ("code", "flags", "reason"),
    [
        (128 + signal.SIGKILL, {"was_killed_for_memory": True}, "killed_for_memory"),
        (None, {"was_killed_for_memory": True}, "killed_for_memory"),
        (0, {"was_killed_for_memory": True, "ran_out": True}, "clean"),
        (1, {"ran_out": True}, "out_of_memory"),
        (3, {"quits_when_out": True}, "out_of_memory"),
        (None, {}, "unknown"),
    ],
)
def test_exit_reasons(code, flags, reason):
    unset = dict.fromkeys(["was_killed_for_memory", "ran_out", "quits_when_out"], False)
    assert exit_reason(code, "jvm", **unset | flags) == reason


UID, CONTAINER = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0", "ab" * 32
VERSIONS = {
    "1": (
        f"5:cpu,cpuacct:/other\n4:memory:/kubepods/pod{UID}/{CONTAINER}\n0::/\n",
        "cgroup cgroup rw,memory",
        {
            "memory.usage_in_bytes": "900",
            "memory.stat": "inactive_file 1\ntotal_inactive_file 200",
            "memory.limit_in_bytes": "9223372036854771712",
            "memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 2",
            "../memory.limit_in_bytes": "1000",
        },
    ),
    "2": (
        f"0::/kubepods.slice/kubepods-pod{UID.replace('-', '_')}.slice/cri-containerd-{CONTAINER}.scope\n",
        "cgroup2 cgroup2 rw",
        {
            "memory.current": "900",
            "memory.stat": "active_file 1\ninactive_file 200",
            "memory.max": "max",
            "memory.events": "oom 5\noom_kill 2\noom_group_kill 0",
            "../memory.max": "1000",
        },
    ),
}


@pytest.mark.parametrize("version", VERSIONS)
def test_generated_cgroup_files_of_both_versions(tmp_path, version):
    membership, source, files = VERSIONS[version]
    group = tmp_path / "sys" / re.search("/(kubepods.*)", membership)[1]
    for folder in (group, tmp_path / "7", tmp_path / "self"):
        folder.mkdir(parents=True)
    (tmp_path / "7/cgroup").write_text(membership)
    (tmp_path / "self/mountinfo").write_text(
        f"30 1 0:2 / / rw - ext4 /dev/a rw\n40 30 0:3 / {tmp_path}/sys rw shared:4 - {source}\n"
    )
    for name, text in files.items():
        (group / name).write_text(text + "\n")
    cgroup = Cgroup(7, tmp_path)
    assert (cgroup.working_set_bytes(), cgroup.limit_bytes(), cgroup.kills()) == (700, 1000, {str(group): 2})
    assert (cgroup.pod_uid, cgroup.container_id) == (UID, CONTAINER)
