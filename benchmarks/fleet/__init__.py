"""A fleet at a live pace, with the broker, Redis, a worker, a server and all rules on this one machine."""

import json
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise, product
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from confluent_kafka import Producer

from benchmarks.fleet.failover import failover_seconds
from benchmarks.fleet.script import PROCESSES_PER_HOST, Script, write_script
from benchmarks.measuring import BUILD, RUNS, SEED, Result, cpu_seconds, under_limit
from heapwatch_core.clock import DAY_NS, SECOND_NS
from heapwatch_sinks.history.store import History
from heapwatch_sinks.history.tables import FAMILIES, TIERS
from heapwatch_sinks.history.upkeep import Upkeep
from heapwatch_sinks.settings import SinkSettings
from tests.support.envelopes import create_topics
from tests.support.fleet import Fleet, running_stack
from tests.support.processes import Processes, Role, eventually

PROCESSES = int(os.environ.get("PROCESSES", 10_000))
SECONDS = int(os.environ.get("DURATION_SECONDS", 600))
_PARTITIONS = 6
_SCRAPE_SECONDS = 15


@contextmanager
def _webhook(heard_ns: dict[str, int]) -> Iterator[str]:
    """Notes when each service's long pause is first posted."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if alert["rule"] == "GcPauseLong":
                heard_ns.setdefault(alert["service"], time.time_ns())
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def _play(script: Script, fleet: Fleet) -> None:
    """Each host sends its events a second after they happened, as an agent does at worst."""
    producer = Producer(
        {"bootstrap.servers": fleet.values["kafka"], "linger.ms": 20, "enable.idempotence": True}
    )
    hosts = PROCESSES // PROCESSES_PER_HOST
    for second, messages in enumerate(script.seconds, 1):
        for host, message in messages:
            due_ns = script.start_ns + second * SECOND_NS + host * SECOND_NS // hosts
            if (early_ns := due_ns - time.time_ns()) > SECOND_NS // 50:
                time.sleep(early_ns / SECOND_NS)
                producer.poll(0)
            producer.produce(fleet.values["events_topic"], message, b"host-%d" % host, host % _PARTITIONS)
    assert producer.flush(60) == 0


def _watch(playing: threading.Thread, roles: list[Role], pids: dict[str, int]) -> dict[str, list[float]]:
    """Scrapes the roles as Prometheus would, and gives each part's resident megabytes over time."""
    resident_mb: dict[str, list[float]] = {name: [] for name in pids}
    while playing.is_alive():
        playing.join(_SCRAPE_SECONDS)
        for role in roles:
            role.get("/metrics")
        for name, pid in pids.items():
            resident_mb[name].append(round(psutil.Process(pid).memory_info().rss / 1e6))
    return resident_mb


def _day_bytes(path: Path, start_ns: int) -> float:
    """Ages the run's own history through the tiers, and weighs each by the part of a day that it holds."""
    tiers, run_ns, total = TIERS[1:4], SECONDS * SECOND_NS, 0.0
    ages_ns = [0, *(tier.age_ns + tier.stretch_ns // 2 for tier in tiers[1:]), DAY_NS]
    with closing(History(path)) as history:
        # A run that straddles a wide window's edge would be stored as twice the windows that it fills.
        shift_ns = start_ns % tiers[-1].width_ns
        for family, tier in product(FAMILIES, TIERS[:2]):
            history.query(f"UPDATE {family.table(tier)} SET start_ns = start_ns - {shift_ns}")
        upkeep = Upkeep(history, SinkSettings())
        for tier, (from_ns, until_ns) in zip(tiers, pairwise(ages_ns), strict=True):
            upkeep.run(start_ns + run_ns + tier.age_ns + tier.stretch_ns)
            [size] = history.query("SELECT used_blocks * block_size AS bytes FROM pragma_database_size()")
            total += size["bytes"] * (until_ns - from_ns) / run_ns
    return total


def _results(delays: list[float], resident_mb: dict[str, list[float]], day_bytes: float) -> list[Result]:
    third = len(delays) // 3
    results = [
        under_limit("long pause to alert, p99 (s)", float(np.quantile(delays, 0.99)), 20)
        | {"median": median(delays)},
        under_limit(
            "growth of that delay, first third to last (s)",
            median(delays[-third:]) - median(delays[:third]),
            2,
        ),
        under_limit("history of a process-day (MB)", day_bytes / PROCESSES / 1e6, 1),
    ]
    for name in ("worker", "server"):
        _, middle, last = (np.median(part) for part in np.array_split(resident_mb[name], 3))
        result = under_limit(f"{name}'s memory, last third over middle third", float(last / middle), 1.1)
        results.append(result | {"resident_mb": resident_mb[name]})
    return results


def run() -> list[Result]:
    heard_ns: dict[str, int] = {}
    with (
        tempfile.TemporaryDirectory(dir=BUILD) as folder,
        running_stack(Path(folder)) as stack,
        Processes(Path(folder), print_logs=False) as processes,
        _webhook(heard_ns) as webhook,
    ):
        fleet = Fleet(stack, processes, _PARTITIONS)
        del fleet.values["window_seconds"], fleet.values["grace_seconds"]
        create_topics(fleet)
        worker, server = fleet.role("worker"), fleet.role("server", HEAPWATCH_WEBHOOK=webhook)
        pids = {"worker": worker.process.pid, "server": server.process.pid} | {
            name: stack.pid(name) for name in ("redis", "kafka")
        }
        script = write_script(PROCESSES, SECONDS, SEED)
        time.sleep((script.start_ns - time.time_ns()) / SECOND_NS)
        before = {name: cpu_seconds(pid) for name, pid in pids.items()}
        playing = threading.Thread(target=_play, args=[script, fleet])
        playing.start()
        resident_mb = _watch(playing, [worker, server], pids)
        cores = {name: (cpu_seconds(pid) - before[name]) / SECONDS for name, pid in pids.items()}

        def stored_pauses() -> int:
            return sum(service["pauses"]["count"] for service in server.get("/api/v1/services")["services"])

        eventually(
            lambda: stored_pauses() == script.pauses and heard_ns.keys() == script.long_pauses_ns.keys()
        )
        assert server.stop() == 0, server.log()
        day_bytes = _day_bytes(Path(folder, "server-data/history.duckdb"), script.start_ns)
        worker.stop()
        failover = median(failover_seconds(Fleet(stack, processes, _PARTITIONS)) for _ in range(RUNS))
    delays = [(heard_ns[service] - end_ns) / SECOND_NS for service, end_ns in script.long_pauses_ns.items()]
    usage = {"cores": cores, "last_resident_mb": {name: sizes[-1] for name, sizes in resident_mb.items()}}
    return [
        *_results(delays, resident_mb, day_bytes),
        under_limit("a killed worker's partitions move (s)", failover, 15),
        under_limit("cores in use", sum(cores.values()), os.cpu_count()) | usage,
    ]
