"""Real JVMs, found as the agent finds them. The test runs the rounds itself."""

import os
import subprocess
import time
from collections import Counter

import psutil
import pytest

from heapwatch_producers.jvm.discovery import channels, ownership
from heapwatch_producers.jvm.discovery.scan import Scanner
from heapwatch_producers.live.collector import Collector
from heapwatch_producers.live.settings import CollectorSettings
from tests.support.jdks import jdk_tool
from tests.support.processes import eventually, need
from tests.support.stepped_jvm import (
    COLLECTORS,
    SteppedJvm,
    age_table,
    classes,
    duration_ns,
    jfr_print,
    logged_pauses_ns,
    of_type,
)

G1 = "-XX:+UseG1GC"
RECORDING = "-XX:StartFlightRecording=filename=run.jfr,settings=profile"


@pytest.fixture(autouse=True)
def wait_for_jfr(monkeypatch):
    """On a busy machine a flush can be late, and the counters would then rightly go first."""
    monkeypatch.setattr(channels, "_WAIT_FOR_JFR_NS", 600 * 10**9)


class Agent:
    """Keeps one JVM's events, without those whose stretch was seen before. Other JVMs may be running."""

    def __init__(self, folder, pid, **settings):
        self._folder, self._pid, self._settings = folder, pid, CollectorSettings(**settings)
        self._stretches = []
        self.events, self.processes = [], {}
        self._collector = None
        self.restart("state")

    def restart(self, state):
        if self._collector:
            self._collector.close()
        self._collector = Collector(self._settings, self._folder / state)
        self.round()

    def round(self):
        self._collector.collect(time.time_ns(), self._deliver)

    def _deliver(self, batches):
        for process, segment, after, through, events in batches:
            if process.labels.get("process.pid") == str(self._pid):
                self.processes[process.id] = process
                seen = [(low, high) for known, low, high in self._stretches if known == segment]
                self.events += [e for e in events if not any(low < e.position <= high for low, high in seen)]
                self._stretches.append((segment, after, through))

    def until(self, check):
        eventually(lambda: (self.round(), bool(check()))[1], 60)

    def of(self, name):
        return of_type(self.events, name)

    def pauses_ns(self):
        return sorted(pause.duration_ns for pause in self.of("GcPause"))

    def collections(self):
        return sum(total.collections for total in self.of("GcTotals")) + len(self.of("GcPause"))

    def advice(self):
        return [status.advice for status in self.of("SourceStatus") if status.channel == "hsperfdata"][-1:]

    def see_the_end(self, jvm):
        jvm.end()
        self.until(lambda: self.of("ProcessExit"))
        # A scan that finds the JVM gone lets out all that was held back.
        self._collector.collect(time.time_ns() + 2 * 10**9, self._deliver)


def total(counters, name):
    return sum(counters.get(f"collector.{index}.{name}", 0) for index in range(3))


@pytest.mark.parametrize(("version", "collector"), [(17, "G1"), (25, "G1"), (25, "Serial"), (17, "Parallel")])
def test_with_no_flags_the_counters_give_totals_and_age_tables(processes, tmp_path, version, collector):
    # Left to themselves, the collectors size the young generation by how long their pauses take.
    jvm = SteppedJvm(processes, version, *COLLECTORS[collector], "-Xmn16m", "-XX:-UseAdaptiveSizePolicy")
    jvm.do("young", "young")
    before = jvm.counters()
    agent = Agent(tmp_path, jvm.pid)
    assert {row.age: row.size_bytes for row in agent.of("TenuringDistribution")} == age_table(before)
    assert not agent.of("GcTotals")
    assert "Single pauses are unknown" in agent.advice()[0]
    assert "-Xlog:gc*" in agent.advice()[0]

    agent.restart("lost")
    jvm.do("young")
    agent.round()
    rows, after = agent.of("TenuringDistribution")[len(age_table(before)) :], jvm.counters()
    assert {row.age: row.size_bytes for row in rows if row.size_bytes} == age_table(after)
    assert all(row.previous_size_bytes == age_table(before).get(row.age - 1) for row in rows)

    for step in ("churn 100", "churn 100", "churn 100", "full"):
        jvm.do(step)
        agent.round()
    after = jvm.counters()
    assert agent.collections() == total(after, "invocations") - total(before, "invocations")
    assert sum(totals.time_ns for totals in agent.of("GcTotals")) == total(after, "time") - total(
        before, "time"
    )
    assert [totals.cause for totals in agent.of("GcTotals") if totals.kind == "full"] == ["System.gc()"]
    assert 250e6 < sum(stat.allocated_bytes for stat in agent.of("AllocStat")) < 450e6
    assert agent.of("HeapFloor")[-1][3:] == (after["generation.1.space.0.used"], 64 << 20, "live")
    assert [process.service for process in agent.processes.values()] == ["Steps"]


@pytest.mark.parametrize(("version", "collector"), [(17, "G1"), (25, "ZGC")])
def test_with_every_channel_on_the_log_gives_each_pause_once(processes, tmp_path, version, collector):
    log = tmp_path / "gc.log"
    jvm = SteppedJvm(processes, version, *COLLECTORS[collector], "-Xlog:gc*:gc.log", RECORDING)
    jvm.do("churn 100")
    agent = Agent(tmp_path, jvm.pid, watch=[str(log)])
    jvm.do("churn 100", "full")
    # This log has no safepoints, so they come from JFR.
    agent.until(lambda: any(stall.kind == "safepoint" for stall in agent.of("Stall")))
    for state in ("state", "lost"):
        agent.restart(state)
        jvm.do("churn 50")
        agent.round()
    agent.see_the_end(jvm)

    assert len(agent.processes) == 1
    assert agent.pauses_ns() == sorted(logged_pauses_ns(log.read_text()))
    assert not agent.of("GcTotals")
    assert agent.advice() == [None]
    assert [status.state for status in agent.of("SourceStatus") if status.channel == "hsperfdata"][
        -1
    ] == "ended"
    if collector == "G1":
        printed = jfr_print(tmp_path / "run.jfr", "TenuringDistribution")["TenuringDistribution"]
        sizes = [
            (row.gc_id, row.age, row.size_bytes) for row in agent.of("TenuringDistribution") if row.size_bytes
        ]
        assert sorted(sizes) == sorted(
            (row["gcId"], row["age"], row["size"]) for row in printed if row["size"]
        )


@pytest.mark.parametrize("version", [17, 25])
def test_a_repository_is_read_as_it_grows_and_only_once(processes, tmp_path, version):
    jvm = SteppedJvm(processes, version, G1, RECORDING)
    jvm.do("young", "young")
    agent = Agent(tmp_path, jvm.pid)
    agent.until(lambda: len(agent.pauses_ns()) >= 2)
    agent.restart("lost")
    jvm.do("young")
    jvm.jcmd("JFR.dump", "filename=starts-a-new-chunk.jfr")
    jvm.do("full")
    agent.until(lambda: "full" in {pause.kind for pause in agent.of("GcPause")})
    jvm.do("young")
    agent.see_the_end(jvm)

    printed = jfr_print(tmp_path / "run.jfr", "GCPhasePause")["GCPhasePause"]
    assert agent.pauses_ns() == pytest.approx(
        sorted(duration_ns(pause["duration"]) for pause in printed), abs=2
    )
    assert not agent.of("GcTotals") + agent.of("Skipped")


def test_channels_that_come_and_go_count_each_collection_once(processes, tmp_path):
    jvm = SteppedJvm(processes, 25, "-XX:+UseSerialGC")
    before = total(jvm.counters(), "invocations")
    agent = Agent(tmp_path, jvm.pid)

    def collect_until(check):
        """Goes on collecting, since only a JVM at work is searched for new channels."""
        eventually(lambda: (jvm.do("young"), agent.round(), bool(check()))[2], 90)

    def sources():
        return Counter(pause.resolution_ns for pause in agent.of("GcPause"))

    collect_until(lambda: agent.of("GcTotals"))
    jvm.jcmd("JFR.start", "name=brief")
    collect_until(lambda: sources()[1])
    jvm.jcmd("VM.log", "output=late.log", "what=gc", "decorators=time,tags")
    collect_until(lambda: sources()[1000])
    after = total(jvm.counters(), "invocations")
    agent.see_the_end(jvm)
    assert agent.collections() == after - before


def test_counters_that_stand_by_repeat_nothing_and_take_over_from_a_silent_log(
    processes, tmp_path, monkeypatch
):
    jvm = SteppedJvm(processes, 17, G1, "-Xlog:gc*,gc+age=trace:gc.log:time,tags")
    jvm.do("young", "young")
    agent = Agent(tmp_path, jvm.pid)
    agent.until(lambda: agent.collections() == 2)
    jvm.do("young")
    agent.until(lambda: agent.collections() == 3)

    # The agent is held up for longer than a log may be silent, with that collection not yet polled.
    monkeypatch.setattr(ownership, "SILENCE_NS", 15 * 10**8)
    monkeypatch.setattr(channels, "_STANDING_BY_NS", 5 * 10**8)
    for seconds in (1.6, 0.6):
        time.sleep(seconds)
        agent.round()
    assert agent.collections() == 3

    jvm.jcmd("VM.log", "disable")
    agent.until(lambda: jvm.do("young") or agent.of("GcTotals"))
    collections = total(jvm.counters(), "invocations")
    agent.see_the_end(jvm)
    assert agent.collections() == collections


def test_a_watched_log_that_is_turned_on_later_repeats_nothing(processes, tmp_path, monkeypatch):
    monkeypatch.setattr(channels, "_SEARCH_EVERY_ROUND_NS", 0)
    monkeypatch.setattr(channels, "_SEARCH_NS", 3600 * 10**9)
    jvm = SteppedJvm(processes, 17, "-XX:+UseSerialGC")
    agent = Agent(tmp_path, jvm.pid, watch=[str(tmp_path / "late.log")])
    jvm.do("young")
    agent.round()
    jvm.do("young")
    jvm.jcmd("VM.log", "output=late.log", "what=gc", "decorators=time,tags")
    for _ in range(3):
        jvm.do("young")
        agent.round()
    agent.see_the_end(jvm)
    assert (agent.collections(), bool(agent.of("GcPause"))) == (5, True)


def test_the_counters_take_over_when_a_recording_stops(processes, tmp_path):
    jvm = SteppedJvm(processes, 17, "-XX:+UseSerialGC", "-XX:StartFlightRecording=name=brief")
    agent = Agent(tmp_path, jvm.pid)
    before = total(jvm.counters(), "invocations")
    jvm.do("young")
    agent.until(agent.pauses_ns)
    jvm.do("young")
    jvm.jcmd("JFR.stop", "name=brief")
    jvm.do("young")
    agent.until(lambda: agent.advice()[0])
    jvm.do("young", "young")
    collections = total(jvm.counters(), "invocations")
    agent.see_the_end(jvm)
    assert agent.collections() == collections - before


@pytest.mark.parametrize(
    ("flags", "variables", "name"),
    [
        (["-Xlog:gc"], {}, "output"),
        ([], {"JAVA_TOOL_OPTIONS": "-Xlog:gc:gc-%p.log:none"}, "gc-{pid}.log"),
        (["-Dlong=" + "x" * 2000, "-verbose:gc"], {}, "output"),
        (["-XX:+PerfDisableSharedMem"], {"JAVA_TOOL_OPTIONS": "-Xlog:gc*:gc.log"}, "gc.log"),
    ],
    ids=["standard output", "placeholder", "after long flags", "no counters"],
)
def test_a_log_is_found(processes, tmp_path, flags, variables, name):
    with (tmp_path / "output").open("wb") as output:
        jvm = SteppedJvm(processes, 17, G1, *flags, variables=variables, stdout=output)
    jvm.do("churn 100")
    agent = Agent(tmp_path, jvm.pid)
    expected = sorted(logged_pauses_ns((tmp_path / name.format(pid=jvm.pid)).read_text()))
    assert expected
    agent.until(lambda: agent.pauses_ns() == expected)
    assert [process.service for process in agent.processes.values()] == ["Steps"]


def test_a_bare_zgc_log_names_the_cycles_and_the_counters_time_the_pauses(processes, tmp_path):
    jvm = SteppedJvm(processes, 17, "-XX:+UseZGC", "-Xlog:gc:gc.log")
    agent = Agent(tmp_path, jvm.pid)
    jvm.do("full")
    agent.until(lambda: {totals.kind for totals in agent.of("GcTotals")} == {"concurrent", "phase"})
    requested = [totals[3:] for totals in agent.of("GcTotals") if totals.cause == "System.gc()"]
    assert requested == [("concurrent", False, 1, None, None, "System.gc()")]
    assert "Single pauses are unknown" in agent.advice()[0]


def test_a_new_run_does_not_inherit_the_pauses_of_the_last(processes, tmp_path):
    for _ in range(2):
        with (tmp_path / "output").open("ab") as output:
            earlier = len(logged_pauses_ns((tmp_path / "output").read_text()))
            jvm = SteppedJvm(processes, 17, G1, "-Xlog:gc", stdout=output)
        jvm.do("churn 100")
        if not earlier:
            jvm.end()
    agent = Agent(tmp_path, jvm.pid)
    agent.until(agent.pauses_ns)
    assert agent.pauses_ns() == sorted(logged_pauses_ns((tmp_path / "output").read_text())[earlier:])


def test_a_jvm_that_offers_nothing_says_so(processes, tmp_path):
    jvm = SteppedJvm(processes, 17, "-XX:-UsePerfData")
    [status] = Agent(tmp_path, jvm.pid).of("SourceStatus")
    assert status.state == "failing"
    assert "-Xlog:gc*" in status.advice


def test_a_script_that_becomes_a_jvm_is_found_at_the_next_scan(processes):
    script = ["sh", "-c", 'read go; exec "$@"', "sh", jdk_tool(17), "-cp", classes(), "Steps"]
    started = processes.start(script, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    scanner = Scanner()

    def scan(seconds):
        found, ended = scanner.scan((1000 + seconds) * 10**9)
        return started.pid in [sighting.pid for sighting in found], started.pid in ended

    assert scan(0) == (False, False)
    print("go\nstart", file=started.stdin, flush=True)
    assert "done\n" in iter(started.stderr.readline, "")
    assert [scan(2), scan(4)] == [(True, False), (False, False)]
    started.stdin.close()
    started.wait()
    assert scan(6) == (False, True)


def test_uptime_counts_from_the_jvms_start_and_not_its_scripts(processes, tmp_path):
    prefix = ["sh", "-c", 'sleep 2; date +%s%N >started; exec "$@"', "sh"]
    jvm = SteppedJvm(processes, 17, G1, "-Xlog:gc:gc.log", prefix=prefix)
    jvm.do("young")
    agent = Agent(tmp_path, jvm.pid)
    agent.until(agent.pauses_ns)
    assert int((tmp_path / "started").read_text()) < agent.of("GcPause")[0].time


def test_root_finds_another_users_jvm(processes, tmp_path):
    user = {} if os.geteuid() else {"user": 65534, "group": 65534, "cwd": "/"}
    jvm = SteppedJvm(processes, 17, G1, **user)
    jvm.do("young")
    assert Agent(tmp_path, jvm.pid).of("TenuringDistribution")
    jvm.end()


def test_nothing_is_found_without_discovery(processes, tmp_path):
    assert Agent(tmp_path, SteppedJvm(processes, 17).pid, discover=False).events == []


def test_two_containers_with_the_same_pid_and_paths_stay_apart(processes, tmp_path):
    unshare = [need("unshare", "util-linux"), "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    unshare += ["--map-root-user"] * bool(os.geteuid())
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("namespaces are not permitted here")
    # The classes are in the host's /tmp, so the JVM's own folders are hidden one by one.
    folders = "/tmp/hsperfdata_root logs"
    script = f"mkdir -p {folders}; for folder in {folders}; do mount -t tmpfs -o mode=755 none $folder; done"
    (tmp_path / "logs").mkdir()
    prefix = [*unshare, "sh", "-c", script + '; exec "$@"', "sh"]
    for megabytes in (50, 150):
        jvm = SteppedJvm(processes, 17, G1, "-Xlog:gc:logs/gc.log", prefix=prefix)
        jvm.do(f"churn {megabytes}")
        [inside] = psutil.Process(jvm.pid).children()
        agent = Agent(tmp_path / str(megabytes), inside.pid)
        assert not list((tmp_path / "logs").iterdir())
        with open(f"/proc/{inside.pid}/root{tmp_path}/logs/gc.log") as log:  # noqa: PTH123
            expected = sorted(logged_pauses_ns(log.read()))
        agent.until(
            lambda agent=agent, expected=expected: (
                agent.pauses_ns() == expected and agent.of("TenuringDistribution")
            )
        )
        assert {status.source for status in agent.of("SourceStatus")} >= {"/tmp/hsperfdata_root/1"}
