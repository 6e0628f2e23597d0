"""Running programs, found without being named. Others may run on the machine, so each test picks its own."""

import re
import subprocess
import time
from collections import Counter
from contextlib import closing

import httpx
import pytest

from heapwatch_producers.ghc.channels import Channel, Channels
from heapwatch_producers.live.collector import Collector
from heapwatch_producers.live.settings import CollectorSettings
from heapwatch_schemas.envelope import Batch
from heapwatch_schemas.events import (
    AllocStat,
    GcPause,
    GcTotals,
    HeapCensus,
    ProcessExit,
    SourceStatus,
    SparkStat,
)
from tests.producers.ghc.reading import of, samples, total, values
from tests.support.processes import eventually, need


class Agent:
    def __init__(self, folder, **settings):
        (folder / "state").mkdir(exist_ok=True)
        self.collector = Collector(CollectorSettings(**settings), folder / "state")
        self.batches = []

    def close(self):
        self.collector.close()

    def events(self, program):
        self.collector.collect(time.time_ns(), self.batches.extend)
        own = (batch for batch in self.batches if batch.process.labels.get("process.pid") == str(program.pid))
        return [event for batch in own for event in batch.events]

    def wait_for(self, program, kind):
        eventually(lambda: bool(of(kind, self.events(program))))
        return self.events(program)


@pytest.fixture
def agent(tmp_path):
    with closing(Agent(tmp_path)) as started:
        yield started


@pytest.fixture
def start(build, processes, tmp_path):
    def started(command, **options):
        name, *arguments = command.split()
        return processes.start([build(name), *arguments], cwd=tmp_path, **options)

    return started


def profiled_sizes(path):
    complete = path.read_text().rpartition("END_SAMPLE")[0]
    return [int(size) for size in re.findall(r"\t(\d+)\n", complete)]


@pytest.mark.parametrize("watch", [False, True])
def test_three_files_are_one_process_and_nothing_counts_twice(start, tmp_path, watch):
    program = start("Heap steady 0 100000 +RTS -l -hT -i0 -Sgc.txt")
    eventually(lambda: (tmp_path / "gc.txt").exists() and "(Gen:" in (tmp_path / "gc.txt").read_text())
    settings = {"watch": [f"{tmp_path}/*.*"], "discover": False} if watch else {}
    with closing(Agent(tmp_path, **settings)) as agent:
        agent.wait_for(program, GcPause)
        agent.wait_for(program, HeapCensus)
        # GHC takes an interrupt as a request to end in good order, and writes all that it holds.
        program.send_signal(2)
        program.wait()
        agent.wait_for(program, ProcessExit)
        events = agent.wait_for(program, SparkStat)

    text = (tmp_path / "gc.txt").read_text()
    assert len(of(GcPause, events)) == text.count("(Gen:")
    allocated = re.search(r"([\d,]+) bytes allocated", text)[1]
    assert total(AllocStat, events, "allocated_bytes") == int(allocated.replace(",", ""))
    assert sum(sample.total() for sample in samples(events)) == sum(profiled_sizes(tmp_path / "Heap.hp"))
    assert values(SparkStat, events, "capability") == [(0,)]


def test_a_buffered_eventlog_says_so_and_owns_what_the_summary_repeats(agent, start, tmp_path):
    program = start("Heap steady 0 200000", env={"GHCRTS": "-l -olevents.bin -sgc.txt"})

    def statuses():
        found = {
            status.source.rpartition("/")[2]: status for status in of(SourceStatus, agent.events(program))
        }
        assert {name: status.state for name, status in found.items()} == {
            "events.bin": "buffered",
            "gc.txt": "buffered",
        }
        return found

    advice = {name: status.advice for name, status in eventually(statuses).items()}
    assert "--eventlog-flush-interval" in advice["events.bin"]
    assert "-S<file>" in advice["gc.txt"]
    program.send_signal(2)
    program.wait()
    agent.wait_for(program, ProcessExit)
    events = agent.wait_for(program, GcPause)
    counts = re.findall(r"(\d+) colls", (tmp_path / "gc.txt").read_text())
    assert len(of(GcPause, events)) == sum(map(int, counts))
    assert not of(GcTotals, events)


def test_others_who_hold_a_programs_files_are_not_followed(agent, start, processes, tmp_path):
    silent = start("Heap steady 0 200000")
    with (tmp_path / "copy.hp").open("w") as copy:
        print('JOB "app"\nBEGIN_SAMPLE 1\nA\t8\nEND_SAMPLE 1', file=copy, flush=True)
        copier = processes.start(["sleep", 100], pass_fds=[copy.fileno()])
        heir = start("Heap steady 0 200000", pass_fds=[copy.fileno()])
        agent.wait_for(start("Heap steady 0 200000 +RTS -Sgc.txt"), GcPause)
    assert [agent.events(program) for program in (silent, copier, heir)] == [[], [], []]


def test_a_script_that_turns_into_a_program_later(agent, build, processes, tmp_path):
    command = ["sh", "-c", 'read line; exec "$0" steady 0 200000 +RTS -Sgc.txt', build("Heap")]
    script = processes.start(command, cwd=tmp_path, stdin=subprocess.PIPE)
    assert agent.events(script) == agent.events(script) == []
    script.stdin.close()
    assert of(GcPause, agent.wait_for(script, GcPause))


@pytest.mark.parametrize(
    ("flags", "statistics", "owned"),
    [
        ("", "-S", {SparkStat}),
        ("", "-s", {SparkStat, GcPause}),
        ("-hi", "-S", {SparkStat, HeapCensus}),
        ("--eventlog-flush-interval=0.5", "-S", {SparkStat, GcPause, HeapCensus}),
        ("--eventlog-flush-interval=0", "-S", {SparkStat}),
        ("--eventlog-flush-interval=1 -l-au", "-s", {HeapCensus}),
        ("-l-ag", "-s", {GcPause}),
    ],
)
def test_what_the_eventlog_owns(tmp_path, flags, statistics, owned):
    lines = b"'app' +RTS '-S' \n    Alloc    Copied     Live     GC" if statistics == "-S" else b""
    for name, content in {"a": b"hdrbhetb", "b": b'JOB "app"', "c": lines, "app.prof": b""}.items():
        (tmp_path / name).write_bytes(content)
    channels = Channels(sorted(tmp_path.iterdir()), flags.split())
    events = [kind._make([0] * len(kind._fields)) for kind in (SparkStat, GcPause, HeapCensus)]
    kept = channels.sift(Channel.EVENTLOG, Batch(None, 0, 0, 1, events))
    assert set(map(type, kept.events)) == owned


def logged_on_disk(path):
    """By ghc-events, which reads a log as far as it is complete."""
    command = [need("ghc-events", "libghc-ghc-events-dev"), "inc", path]
    shown = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    allocated = dict(re.findall(r"cap (\d+): allocated on heap capset \d+: (\d+)", shown))
    sparks = dict(re.findall(r"cap (\d+): spark stats: (.*)", shown))
    outcomes = Counter()
    for count, name in re.findall(r"(\d+) ([\w']+)", " ".join(sparks.values())):
        outcomes[name.replace("GC'd", "gcd")] += int(count)
    del outcomes["remaining"]
    return {
        "pauses": shown.count("GC stats for heap capset"),
        "AllocStat.allocated_bytes": sum(map(int, allocated.values())),
    } | {f"SparkStat.{name}": count for name, count in outcomes.items()}


def test_a_running_program_reaches_the_history_and_a_kill_loses_no_complete_record(fleet, start, tmp_path):
    need("ghc-events", "libghc-ghc-events-dev")
    fleet.role("agent", HEAPWATCH_DISCOVER=True)
    fleet.role("worker")
    server = fleet.role("server")
    eventually(lambda: server.get("/healthz"))
    program = start("Sparks mixed 0 100000 +RTS -N2 -l -hT")

    def stored():
        sql = f"""SELECT metric, sum(count)::BIGINT AS count, sum(sum)::BIGINT AS sum FROM windows
            WHERE process IN (SELECT process FROM processes WHERE labels['process.pid'] = '{program.pid}')
            GROUP BY metric"""
        response = httpx.post(f"{server.url}/api/v1/query", json={"sql": sql}, trust_env=False, timeout=30)
        assert response.status_code == 200, response.text
        rows = {row["metric"]: row for row in response.json()}
        pauses = rows.get("GcPause.duration_ns", {}).get("count")
        return {metric: row["sum"] for metric, row in rows.items()} | {"pauses": pauses}

    eventually(lambda: all(map(stored().get, ["pauses", "SparkStat.converted", "HeapCensus.size_bytes"])))
    assert program.poll() is None
    program.kill()
    program.wait()

    expected = logged_on_disk(tmp_path / "Sparks.eventlog")
    expected["HeapCensus.size_bytes"] = sum(profiled_sizes(tmp_path / "Sparks.hp"))
    assert len(expected) == 9

    def assert_all_there():
        found = stored()
        assert {name: found.get(name) for name in expected} == expected

    eventually(assert_all_there)
