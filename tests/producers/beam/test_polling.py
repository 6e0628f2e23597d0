"""Real nodes, polled over Erlang distribution."""

import json
import signal
import time
from collections import defaultdict

import pytest

from heapwatch_core.errors import HeapwatchError
from heapwatch_producers.beam import distribution, live
from heapwatch_producers.live.host import Host
from heapwatch_producers.live.settings import CollectorSettings
from heapwatch_schemas import events
from tests.support.erlang import COOKIE, Cluster
from tests.support.processes import eventually, free_port


class Watcher:
    def __init__(self, source):
        self._source, self.batches = source, []

    def found(self, kind):
        """Polls once more, and gives all events of a kind so far, each with its process."""
        self.batches += self._source.poll(time.time_ns())
        return [(batch.process, e) for batch in self.batches for e in batch.events if type(e) is kind]

    def events(self, kind):
        return [event for _, event in self.found(kind)]

    def wait_for(self, state, advice=None):
        def latest():
            [*_, (process, status)] = self.found(events.SourceStatus) or [(None, None)]
            assert status and status.state == state
            assert advice in (status.advice or "") if advice else status.advice is None
            return process

        return eventually(latest, 40)


@pytest.fixture
def watch(tmp_path, monkeypatch):
    started = []

    def start(cluster, *nodes, **settings):
        monkeypatch.setenv("ERL_EPMD_PORT", str(cluster.epmd_port))
        values = {"beam_nodes": nodes, "beam_cookie_file": cluster.cookie_file, "beam_poll_seconds": 1}
        started.append(Host(CollectorSettings(**values | settings), tmp_path))
        started.extend(live.sources(started[-1]))
        return Watcher(started[-1])

    yield start
    for part in reversed(started):
        part.close()


@pytest.mark.parametrize("release", ["22", "system", "newest"])
def test_totals_equal_the_nodes_own_fold_of_the_same_snapshot(release, processes, watch):
    cluster = Cluster(processes, release)
    code = 'carriers:start(fragmenting), carriers:audit("audit"), '
    code += "erlang:system_flag(microstate_accounting, true)"
    node = cluster.node("shop", code, *([] if release == "22" else ["+Mucp", "@"]))
    watcher = watch(cluster, "shop@127.0.0.1")
    eventually(lambda: len(watcher.events(events.GcTotals)) >= 2)

    samples = defaultdict(list)
    for row in watcher.events(events.CarrierStat):
        figures = [row.carriers, row.carrier_bytes, row.blocks, row.block_bytes, row.foreign_block_bytes or 0]
        samples[row.sample_id].append([row.allocator, row.instance, row.kind, *figures])

    def assert_folds():
        *lines, _ = (cluster.folder / "audit").read_text().split("\n")
        folds = [sorted(json.loads(line)) for line in lines]
        assert all(sorted(rows) in folds for rows in samples.values())

    eventually(assert_folds, 10)
    assert len(samples) >= 3
    assert sum(row[4] for row in samples[max(samples)] if row[2] == "mbcs_pool") > 20e6

    [(process, info)] = watcher.found(events.ProcessInfo)
    assert (process.runtime, process.service, process.labels["process.pid"]) == (
        "beam",
        "shop",
        str(node.pid),
    )
    assert info.runtime_version.startswith("OTP ") and info.processors == 2
    floor = watcher.events(events.HeapFloor)[0]
    parts = {e.generation: e for e in watcher.events(events.GenerationStat) if e.position == floor.position}
    assert sum(part.capacity_bytes for part in parts.values()) == floor.live_bytes
    assert parts["binary"].live_bytes >= 3000 * 2000
    assert all(total.collections > 0 and total.time_ns > 0 for total in watcher.events(events.GcTotals))
    assert all(stat.reclaimed_bytes > 0 for stat in watcher.events(events.AllocStat))
    assert cluster.log("shop") == ""


def test_collections_are_counted_from_the_first_reading_and_untimed_by_default(processes, watch):
    cluster = Cluster(processes)
    collect = "[garbage_collect() || _ <- lists:seq(1, 5000)]"
    wait = 'fun Wait() -> filelib:is_file("go") orelse begin timer:sleep(100), Wait() end end'
    cluster.node("shop", f"{collect}, spawn(fun() -> ({wait})(), {collect} end)")
    watcher = watch(cluster, "shop@127.0.0.1")
    watcher.wait_for("following")
    (cluster.folder / "go").touch()

    def collections():
        return sum(total.collections for total in watcher.events(events.GcTotals))

    eventually(lambda: collections() >= 5000)
    assert collections() < 6000
    assert {total.time_ns for total in watcher.events(events.GcTotals)} == {None}


def test_a_node_that_is_down_then_up_then_restarted(processes, watch):
    cluster = Cluster(processes)
    watcher = watch(cluster, "shop@127.0.0.1")
    absent = watcher.wait_for("failing", "does not list shop")
    node = cluster.node("shop")
    first = watcher.wait_for("following")
    node.kill()
    node.wait()
    assert watcher.wait_for("failing", "is down") == first
    cluster.node("shop")
    second = watcher.wait_for("following")
    ended = [process.id for process, status in watcher.found(events.SourceStatus) if status.state == "ended"]
    assert ended == [absent.id, first.id] and second.id not in ended


def test_a_refused_cookie_is_named_offered_once_and_can_be_mended(processes, watch, tmp_path):
    cluster = Cluster(processes)
    cluster.node("shop")
    cookie_file = tmp_path / "cookie"
    cookie_file.write_text("not-the-cookie")
    watcher = watch(cluster, "shop@127.0.0.1", beam_cookie_file=cookie_file)
    watcher.wait_for("failing", "refuses the cookie")
    time.sleep(2)
    # In one step, as a file that is still empty would be a third cookie.
    (tmp_path / "mended").write_bytes(b"\xef\xbb\xbf" + COOKIE.encode() + b" \r\n")
    (tmp_path / "mended").replace(cookie_file)
    watcher.wait_for("following")
    assert cluster.log("shop").count("Connection attempt") == 1
    assert COOKIE not in repr(watcher.batches) and "not-the-cookie" not in repr(watcher.batches)


def test_a_frozen_node_holds_up_no_other_and_is_taken_up_again(processes, watch, monkeypatch):
    cluster = Cluster(processes)
    frozen, _ = cluster.node("frozen"), cluster.node("lively")
    monkeypatch.setattr(distribution, "TIMEOUT_SECONDS", 3600)
    watcher = watch(cluster, "frozen@127.0.0.1", "lively@127.0.0.1")

    def readings(service):
        return [process.id for process, _ in watcher.found(events.HeapFloor) if process.service == service]

    def wait_for_two_more(service):
        """The first may have been asked for already."""
        before = len(readings(service))
        eventually(lambda: len(readings(service)) >= before + 2)

    def is_given_up():
        statuses = watcher.found(events.SourceStatus)
        return any(process.service == "frozen" and "no answer" in (e.advice or "") for process, e in statuses)

    wait_for_two_more("frozen")
    frozen.send_signal(signal.SIGSTOP)
    wait_for_two_more("lively")
    monkeypatch.setattr(distribution, "TIMEOUT_SECONDS", 2)
    frozen.send_signal(signal.SIGCONT)
    wait_for_two_more("frozen")
    frozen.send_signal(signal.SIGSTOP)
    eventually(is_given_up)
    frozen.send_signal(signal.SIGCONT)
    wait_for_two_more("frozen")
    assert len(set(readings("frozen"))) == 1


def test_the_connection_outlasts_the_nodes_tick_time_and_stays_hidden(processes, watch):
    cluster = Cluster(processes)
    report = 'fun Loop() -> receive M -> file:write_file("peers", io_lib:format("~w~n", [M]), [append]), '
    report += "Loop() end end"
    code = f"spawn(fun() -> net_kernel:monitor_nodes(true, [{{node_type, all}}]), ({report})() end)"
    cluster.node("shop", code, "-kernel", "net_ticktime", "4")
    watcher = watch(cluster, "shop@127.0.0.1", beam_poll_seconds=7)
    eventually(lambda: bool(watcher.events(events.GcTotals)))
    [change] = (cluster.folder / "peers").read_text().splitlines()
    assert change.startswith("{nodeup,heapwatch_") and change.endswith("[{node_type,hidden}]}")


def test_local_nodes_are_found_and_dropped(processes, watch):
    cluster = Cluster(processes)
    watcher = watch(cluster)
    node = cluster.node("shop", "ok", "+Mea", "min")
    process = watcher.wait_for("following", "+Mea min")
    assert process.labels["beam.node"] == "shop@127.0.0.1"
    node.kill()
    assert watcher.wait_for("ended") == process
    assert {batch.process.service for batch in watcher.batches} == {"shop"}


def test_a_node_at_a_given_port_whose_pid_is_not_ours(processes, watch, monkeypatch):
    cluster, port = Cluster(processes), free_port()
    flags = ["-kernel", "inet_dist_listen_min", port, "-kernel", "inet_dist_listen_max", port]
    node = cluster.node("shop", "ok", *flags)
    monkeypatch.setattr(distribution.Connection, "is_to_this_host", False)
    watcher = watch(cluster, f"shop@127.0.0.1:{port}")
    first = watcher.wait_for("following")
    assert "process.pid" not in first.labels
    node.kill()
    node.wait()
    watcher.wait_for("failing", "is down")
    cluster.node("shop", "ok", *flags)
    assert watcher.wait_for("following").id != first.id
    assert [process for process, _ in watcher.found(events.ProcessExit)] == [first]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"beam_nodes": ["shop@127.0.0.1"]}, "needs beam_cookie_file"),
        ({"beam_nodes": ["shop"]}, "NAME@HOST"),
        ({"beam_nodes": ["shop@127.0.0.1:99999"]}, "NAME@HOST"),
        ({"beam_nodes": ["shop@127.0.0.1"], "beam_cookie_file": "no-such-file"}, "cannot read"),
    ],
)
def test_mistaken_settings_are_named(settings, cause, tmp_path):
    with pytest.raises(HeapwatchError, match=cause):
        live.sources(Host(CollectorSettings(**settings), tmp_path))


def test_nothing_is_polled_without_a_cookie_file_or_with_discovery_off(tmp_path):
    assert live.sources(Host(CollectorSettings(), tmp_path)) == []
    assert live.sources(Host(CollectorSettings(beam_cookie_file=tmp_path, discover=False), tmp_path)) == []
