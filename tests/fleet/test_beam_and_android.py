"""A real BEAM node and generated Android input, through Kafka into the history."""

import json
import os
import subprocess
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import duckdb

from tests.support.erlang import COOKIE, Cluster
from tests.support.processes import eventually
from tests.workloads.art.logcat import collections, logcat
from tests.workloads.art.traces import random_records, trace

APP = "com.example.generated"


def stored(server, folder):
    """Stops the server, and gives a way to query its history."""
    assert server.stop() == 0
    history = duckdb.connect(folder / "server-data/history.duckdb", read_only=True)
    return lambda sql, *values: history.execute(sql, values).fetchall()


def counter(server, name):
    return sum(process["counters"].get(name) or 0 for process in server.processes())


def test_a_polled_node_arrives_exactly(fleet, tmp_path):
    cluster = Cluster(fleet.processes)
    node = cluster.node("shop", 'carriers:start(fragmenting), carriers:audit("audit")')
    agent = fleet.role(
        "agent",
        HEAPWATCH_BEAM_NODES="shop@127.0.0.1",
        HEAPWATCH_BEAM_COOKIE_FILE=cluster.cookie_file,
        HEAPWATCH_BEAM_POLL_SECONDS=1,
        ERL_EPMD_PORT=cluster.epmd_port,
    )
    fleet.role("worker")
    server = fleet.role("server")
    eventually(lambda: counter(server, "AllocStat.gc_count") > 0)
    node.kill()
    node.wait()
    eventually(lambda: all(process["exit_reason"] for process in server.processes()))

    query = stored(server, tmp_path)
    assert query("SELECT runtime, service FROM processes WHERE runtime <> 'heapwatch'") == [("beam", "shop")]
    assert query("SELECT max(max) > 1e7 FROM windows WHERE metric = 'MemoryStat.resident_bytes'") == [(True,)]
    latest = "SELECT labels, arg_max(last, last_time_ns) FROM windows WHERE metric = ? GROUP BY labels"
    rows = [(json.loads(labels), size) for labels, size in query(latest, "CarrierStat.block_bytes")]
    folds = []
    for line in (cluster.folder / "audit").read_text().split("\n")[:-1]:
        folds.append(Counter())
        for allocator, _, kind, *figures in json.loads(line):
            folds[-1][allocator, kind] += figures[3]
    assert Counter({(labels["allocator"], labels["kind"]): size for labels, size in rows}) in folds
    assert COOKIE not in agent.log()
    assert not any(COOKIE.encode() in record.value for record in fleet.records("events"))


def test_late_uploads_land_in_the_windows_of_when_they_were_recorded(fleet, tmp_path):
    device = tmp_path / "drop" / APP / "2.1" / "pixel-7"
    device.mkdir(parents=True)
    logged = (datetime.now(UTC) - timedelta(days=3)).replace(microsecond=0)
    found = collections(logged.astimezone(ZoneInfo("Asia/Tokyo")), 20)
    for name in ("device.log", "again.log"):
        (device / name).write_text(logcat(found))
    (device / "start.trace").write_bytes(
        trace(random_records(500), alloc_count=7, alloc_size=900, gc_count=0)
    )
    traced_ns = time.time_ns() - 2 * 86_400 * 10**9
    os.utime(device / "start.trace", ns=(traced_ns, traced_ns))

    fleet.role("agent", HEAPWATCH_DROP_FOLDER=tmp_path / "drop", HEAPWATCH_LOG_TIME_ZONE="Asia/Tokyo")
    fleet.role("worker")
    server = fleet.role("server")
    eventually(lambda: counter(server, "AllocStat.allocated_objects") == 7)
    eventually(lambda: counter(server, "AllocStat.gc_count") >= 20)

    query = stored(server, tmp_path)
    figures = "SELECT sum(count), sum(sum), max(last_time_ns) FROM windows WHERE metric = ?"
    total_ns = sum(sum(each.pauses_us) for each in found) * 1000
    assert query(figures, "GcPause.duration_ns") == [(40, total_ns, int(logged.timestamp()) * 10**9)]
    assert query(figures, "MethodStat.calls")[0][1:] == (500, traced_ns)
    assert query("SELECT count(*) FROM windows WHERE last_time_ns - start_ns NOT BETWEEN 0 AND width_ns") == [
        (0,)
    ]
    processes = query("SELECT service, version, labels FROM processes WHERE runtime = 'art'")
    assert [(service, version) for service, version, _ in processes] == [(APP, "2.1")] * 2
    assert all("pixel-7" in labels.values() for _, _, labels in processes)
    assert sum("heapwatch.biased" in labels for _, _, labels in processes) == 1


def test_logcat_on_standard_input_arrives_while_the_pipe_is_open(fleet):
    agent = fleet.role("agent", "-", stdin=subprocess.PIPE)
    fleet.role("worker")
    server = fleet.role("server")
    found = collections(datetime.now(UTC), 10, apps=(APP, "com.example.two"))
    agent.process.stdin.write(logcat(found, "epoch").encode())
    agent.process.stdin.flush()

    expected = Counter()
    for each in found:
        expected[each.app[-15:]] += sum(each.pauses_us) * 1000
    eventually(lambda: {p["service"]: p["pauses"]["total_ns"] for p in server.processes()} == expected)
    agent.process.stdin.close()
    assert agent.process.wait(60) == 0
