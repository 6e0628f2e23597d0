"""Real JVM runs, recorded by tests/workloads/jvm/record_service.py. What is true of each is set there."""

import re
import subprocess

import pytest

from heapwatch_alerts.replay import moments, replay
from heapwatch_alerts.review import review_runs
from heapwatch_alerts.rulebook import Rulebook
from heapwatch_alerts.scope import Scope
from heapwatch_core.clock import DAY_NS, MINUTE_NS, SECOND_NS
from tests.support.jdks import jdk_tool
from tests.support.processes import REPOSITORY
from tests.workloads.jvm.record_service import COLLECTORS

RECORDINGS = REPOSITORY / "tests/recordings/service"
MIB = 2**20
CROWDING = {"HeapNearlyFull", "FullGcStorm", "AllocationFailure", "GcOverheadHigh"}
# The rules that must fire, and those that may, because the fault brings them about.
EXPECTED = {
    "long-leak": ({"HeapLeak"}, set()),
    # Its first pause really took 947 ms, while two cores were starting 22 JVMs.
    "long-sawtooth-serial": ({"GcPauseLong"}, set()),
    "long-pureleak": ({"HeapLeak"}, CROWDING),
    "leak": ({"HeapLeak"}, CROWDING),
    "oom": ({"HeapLeak", "HeapNearlyFull"}, CROWDING),
    "full": ({"HeapNearlyFull"}, CROWDING),
    "full-serial": ({"HeapNearlyFull", "FullGcStorm"}, set()),
    "full-parallel": ({"HeapNearlyFull", "FullGcStorm"}, set()),
    "explicit": ({"ExplicitGc"}, set()),
    "promotion": ({"PrematurePromotion"}, set()),
    "longpause": ({"GcPauseLong", "GcOverheadHigh"}, set()),
    "stall": ({"AllocationFailure"}, CROWDING),
    "evacuation": ({"AllocationFailure"}, CROWDING),
    "lateleak": ({"HeapLeak"}, set()),
    "sparseleak": ({"HeapLeak"}, set()),
    "slowleak": ({"HeapLeak"}, set()),
    "fatal": ({"HeapLeak", "HeapNearlyFull"}, CROWDING | {"GcPauseLong", "OutOfMemory"}),
    "fatal-zgc_25": ({"HeapLeak", "HeapNearlyFull", "OutOfMemory"}, CROWDING),
    "crowded": ({"HeapNearlyFull"}, CROWDING),
    "inflight": ({"PrematurePromotion"}, set()),
    # On a busy host, their pauses really were that long.
    "long-bursts": ({"GcPauseLong"}, set()),
    "bursts": ({"GcOverheadHigh"}, set()),
}


def recordings(pattern):
    return pytest.mark.parametrize("path", sorted(RECORDINGS.glob(pattern)), ids=lambda path: path.name)


def expected(path):
    run = path.name.partition(".")[0]
    return EXPECTED.get(run) or EXPECTED.get(run.rpartition("-")[0], (set(), set()))


@recordings("*.xz")
def test_each_fault_is_named_and_a_healthy_run_raises_nothing(path, raised):
    needed, allowed = expected(path)
    found = raised(path)
    assert needed <= found.keys() <= needed | allowed
    # Reports show these as durations, so none may be a date.
    evidence = [item for finding in found.values() for item in finding.evidence.items()]
    assert [key for key, value in evidence if key.endswith("_ns") and (value or 0) > DAY_NS] == []


@pytest.mark.parametrize(
    ("run", "rule", "doubt"),
    [
        ("onefull-parallel", "HeapLeak", "one reading"),
        ("memo-zgc", "HeapLeak", "has slowed"),
        ("bursts-parallel", "PrematurePromotion", "in bursts"),
    ],
)
def test_what_may_be_a_cache_or_a_batch_is_noted(run, rule, doubt, read):
    [review] = review_runs(read(RECORDINGS / f"{run}.log.xz").query).values()
    [finding] = [finding for finding in review.findings if finding.rule == rule]
    assert finding.severity == "info"
    assert doubt in finding.summary


@recordings("long-*leak-*[0-9lc].log.xz")
def test_a_leak_is_measured(path, raised):
    assert raised(path)["HeapLeak"].evidence["bytes_per_second"] == pytest.approx(0.045 * MIB, rel=0.25)


@pytest.mark.parametrize("run", ["long-leak-g1", "long-leak-zgc", "long-cache-zgc", "long-sawtooth-serial"])
def test_live_a_leak_fires_once_and_stays_and_its_look_alikes_never_do(run, read):
    query = read(RECORDINGS / f"{run}.log.xz").query
    alerts = replay(query, Rulebook(), ["HeapLeak"], moments(query, None, MINUTE_NS))
    states = [alert.state for alert in alerts if alert.severity != "info"]
    assert states == (["firing"] if "leak" in run else [])


def test_live_data_that_was_not_yet_seen_to_die_is_no_premature_promotion(read):
    """The first batch is still being built."""
    query = read(RECORDINGS / "long-bursts-g1.log.xz").query
    [process] = query("SELECT first_seen_ns FROM processes")
    scope = Scope(query, process["first_seen_ns"] + 37 * SECOND_NS)
    assert [finding.severity for finding in Rulebook().evaluate("PrematurePromotion", scope)] == ["info"]


def test_a_pause_that_the_host_caused_says_so(raised):
    """The log has: User=0.01s Sys=0.09s Real=0.94s."""
    assert "processor time" in raised(RECORDINGS / "long-sawtooth-serial.log.xz")["GcPauseLong"].advice
    assert "processor time" not in raised(RECORDINGS / "longpause-serial.log.xz")["GcPauseLong"].advice


def test_what_cannot_be_judged_is_said(read):
    [review] = review_runs(read(RECORDINGS / "steady-serial.plain.log.xz").query).values()
    reasons = {each.rule: each.reason for each in review.not_evaluated}
    assert "old generation" in reasons["HeapLeak"]
    assert "-Xlog:gc*" in reasons["PrematurePromotion"]
    assert not reasons.keys() & {"GcPauseLong", "SparkWaste", "SourceSilent"}


def test_the_advised_flags_at_least_halve_the_promotion(raised, read, processes, tmp_path):
    """The workload of the recordings, at ten times their pace."""
    source, runs = REPOSITORY / "tests/workloads/jvm/Service.java", {}
    subprocess.run([jdk_tool(17, "javac"), "-d", tmp_path, source], check=True)
    for collector in ("g1", "parallel", "serial"):
        advised = raised(RECORDINGS / f"promotion-{collector}.log.xz")["PrematurePromotion"].evidence["flags"]
        for name, flags in {"before": "-Xmx256m -Xmn24m", "after": advised}.items():
            log = tmp_path / f"{collector}-{name}.log"
            command = [jdk_tool(17), COLLECTORS[collector][1], *flags.split(), f"-Xlog:gc*:file={log}"]
            work = ["seconds=6", "garbage=200", "request=100", "request_seconds=0.1"]
            runs[log] = processes.start([*command, "-cp", tmp_path, "Service", *work])
    assert [run.wait() for run in runs.values()] == [0] * 6
    for collector in ("g1", "parallel", "serial"):
        before, after = (promoted_share(tmp_path / f"{collector}-{name}.log") for name in ("before", "after"))
        assert after < before / 2, collector


def promoted_share(log):
    """Of the bytes allocated, from the log's own lines: a busy machine gets through less work."""
    text = log.read_text()

    def changes(space):
        pattern = rf"(?:{space}):? (\d+)K?(?:\(\d+K\))?->(\d+)"
        return [int(after) - int(before) for before, after in re.findall(pattern, text)]

    promoted = sum(max(change, 0) for change in changes("Old regions|ParOldGen|Tenured"))
    return promoted / -sum(changes("Eden regions|Eden"))
