"""The recent windows, in a real Redis of the test's own."""

import json
import subprocess
from contextlib import closing

import pytest
import redis

from heapwatch_core.clock import MINUTE_NS, SECOND_NS
from heapwatch_core.errors import UnavailableError
from heapwatch_sinks import recent_windows
from heapwatch_sinks.history.store import History
from heapwatch_sinks.recent_windows import RecentWindows
from tests.support.processes import eventually, need
from tests.support.samples import MIDNIGHT_NS, PAUSE, Sample, labels, part_of, process

NOW_NS, START = MIDNIGHT_NS + 15 * SECOND_NS, MIDNIGHT_NS // SECOND_NS
WINDOW = f"hw:service:shop:{START}"


class Server:
    def __init__(self, processes, folder):
        self._processes, self._folder = processes, folder
        self.socket = folder / "redis.sock"
        self.client = redis.Redis(unix_socket_path=str(self.socket), decode_responses=True, retry=None)
        self.start()

    def start(self):
        options = ["--port", 0, "--unixsocket", self.socket, "--save", "", "--dir", self._folder]
        self._process = self._processes.start([need("redis-server", "Redis"), *options])
        eventually(lambda: self.cli("PING") == ["PONG"])

    def kill(self):
        self._process.kill()
        self._process.wait()

    def cli(self, *words):
        command = [need("redis-cli", "Redis"), "-s", self.socket, *words]
        return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()

    def pauses(self):
        return json.loads(self.client.hget(WINDOW, PAUSE + "{}"))


@pytest.fixture
def server(processes, tmp_path_factory):
    # A socket's path must be short.
    return Server(processes, tmp_path_factory.mktemp("r"))


def pauses(*values, owner=1):
    return [
        part_of([Sample(process(owner, version=str(owner)), PAUSE, MIDNIGHT_NS, value) for value in values])
    ]


def test_redis_cli_finds_a_window_from_the_index(history, server):
    recent, name = RecentWindows(history, server.client, "hw"), "a:b *\n"
    samples = [
        Sample(process(1, name), PAUSE, MIDNIGHT_NS, n * 10**6, labels(kind="young")) for n in range(1, 101)
    ]
    samples += [
        Sample(process(1, name), "HeapFloor.live_bytes", MIDNIGHT_NS - 10 * SECOND_NS, 5),
        Sample(process(2, "long ago"), PAUSE, MIDNIGHT_NS - 16 * MINUTE_NS, 5),
        Sample(process(3, "wrong clock"), PAUSE, MIDNIGHT_NS, 5, future=True),
    ]
    history.store([part_of(samples)])
    recent.write(NOW_NS)

    [service] = server.cli("ZRANGE", "hw:services", "0", "-1")
    assert service == "a%3Ab%20%2A%0A"
    earlier, latest = server.cli("ZRANGE", f"hw:windows:{service}", "0", "-1")
    assert server.client.hgetall(earlier) == {
        "format": "1",
        "samples": "1",
        "HeapFloor.live_bytes{}": '{"count":1,"sum":5,"min":5,"max":5}',
    }
    [figures] = server.cli("HGET", latest, PAUSE + '{"kind":"young"}')
    assert json.loads(figures) == {"count": 100, "sum": 5050 * 10**6, "min": 10**6, "max": 10**8} | {
        f"p{percent}": pytest.approx(percent * 10**6, rel=0.011) for percent in (50, 90, 99)
    }
    assert all(0 < server.client.ttl(key) <= 900 for key in server.client.scan_iter())

    history.store([part_of([Sample(process(4), PAUSE, NOW_NS + 15 * MINUTE_NS, 5)])])
    recent.write(NOW_NS + 15 * MINUTE_NS)
    assert server.client.zrange("hw:services", 0, -1) == ["shop"]


def test_a_server_that_is_behind_sets_nothing_back(history, server):
    with closing(History()) as other:
        ahead, behind = (RecentWindows(each, server.client, "hw") for each in (history, other))
        history.store(pauses(1, 2) + pauses(3, owner=2))
        ahead.write(NOW_NS)
        for parts in (pauses(1, 2), pauses(3, owner=2)):
            other.store(parts)
            behind.write(NOW_NS)
            assert (server.pauses()["count"], server.pauses()["sum"]) == (3, 6)


@pytest.mark.parametrize("comes_back", ["empty", "older"])
def test_what_redis_lost_is_written_again(history, server, comes_back):
    recent = RecentWindows(history, server.client, "hw")
    for value in (1, 2):
        if comes_back == "older":
            server.client.save()
        history.store(pauses(value))
        recent.write(NOW_NS)
    server.kill()
    with pytest.raises(UnavailableError):
        recent.write(NOW_NS)
    server.start()
    recent.write(NOW_NS)
    assert server.pauses()["sum"] == 3


def test_a_refused_write_is_made_up_for(history, server):
    recent = RecentWindows(history, server.client, "hw")
    recent.write(NOW_NS)
    history.store(pauses(1))
    server.client.config_set("maxmemory", 1)
    with pytest.raises(UnavailableError, match="maxmemory"):
        recent.write(NOW_NS)
    server.client.config_set("maxmemory", 0)
    recent.write(NOW_NS)
    assert server.pauses()["sum"] == 1


def test_catching_up_goes_newest_first_and_takes_wide_windows(history, server, monkeypatch):
    monkeypatch.setattr(recent_windows, "_MOST_WINDOWS_PER_WRITE", 1)
    bands = [Sample(process(1), "HeapCensus.size_bytes", 0, 1, labels(band=n)) for n in range(1200)]
    history.store([part_of([band._replace(time_ns=MIDNIGHT_NS - MINUTE_NS) for band in bands]), *pauses(1)])
    recent = RecentWindows(history, server.client, "hw")
    recent.write(NOW_NS)
    assert server.client.zrange("hw:windows:shop", 0, -1) == [WINDOW]
    recent.write(NOW_NS)
    assert server.client.hlen(f"hw:service:shop:{START - 60}") == 1200 + 2
