"""/metrics, as prometheus_client's parser, promtool and a real Prometheus read it."""

import json
import math
import subprocess
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from prometheus_client.parser import text_string_to_metric_families

from heapwatch.feeds import Feeds
from heapwatch.settings import Settings
from heapwatch_core.clock import DAY_NS, HOUR_NS, MINUTE_NS, SECOND_NS
from heapwatch_schemas.catalog import event_schemas
from heapwatch_schemas.envelope import PIPELINE
from heapwatch_sinks.exports.catalog import EXPORTS
from heapwatch_sinks.exports.figures import FigureReader
from heapwatch_sinks.exports.prometheus import prometheus_name, prometheus_text
from heapwatch_sinks.history.store import History
from heapwatch_sinks.history.upkeep import Upkeep
from heapwatch_sinks.settings import SinkSettings
from tests.support.processes import REPOSITORY, eventually, free_port, need
from tests.support.samples import MIDNIGHT_NS, PAUSE, Sample, labels, part_of, process

ODD_NAME = 'o"dd\\ \n<b>é'
EVERY_LABEL = labels(
    kind="young", reason="out_of_memory", generation="old", allocator="ets_alloc", stops_world=True
)


def one_of_everything(owner, time_ns):
    metrics = {export.metric for export in EXPORTS} - {"", "ProcessExit.events"}
    ended = Sample(owner._replace(id=owner.id + 100), "ProcessExit.events", time_ns, 1, EVERY_LABEL)
    return [ended, *(Sample(owner, metric, time_ns, 5_000_000, EVERY_LABEL) for metric in metrics)]


def scrape(figures, now_ns):
    """Values by name and label values, in the order of the labels' names."""
    text = prometheus_text(figures.read(now_ns)).decode()
    return {
        (
            sample.name.removeprefix("heapwatch_"),
            *(value for _, value in sorted(sample.labels.items())),
        ): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_every_export_is_of_a_real_field_and_in_the_manual():
    manual = (REPOSITORY / "docs/feeds.md").read_text()
    for export in EXPORTS:
        assert prometheus_name(export).removeprefix("heapwatch_") in manual
        if export.metric:
            event, field = export.metric.split(".")
            fields = {field["name"] for field in event_schemas()[event]["fields"]}
            assert {field, *export.labels} <= fields | {"events"}


def test_buckets_are_exact_at_their_edges(history):
    values = [0, 1, *(2**exponent + step for exponent in range(17, 37) for step in (-1, 0, 1))]
    history.store([part_of([Sample(process(1), PAUSE, MIDNIGHT_NS, v, labels(kind="full")) for v in values])])
    found = scrape(FigureReader(history, 10), MIDNIGHT_NS)
    buckets = {float(key[2]): count for key, count in found.items() if key[0] == "gc_pause_seconds_bucket"}
    assert len(buckets) == 19
    assert buckets == {bound: sum(value / 1e9 <= bound for value in values) for bound in buckets}
    assert found["gc_pause_seconds_sum", "full", "jvm", "shop"] == sum(values) / 1e9
    assert found["gc_pause_max_seconds", "jvm", "shop"] == max(values) / 1e9


def test_counters_outlast_tiers_retention_and_restarts(tmp_path):
    settings, total = SinkSettings(retention_days=3), 0
    for now_ns in (MIDNIGHT_NS + hours * HOUR_NS for hours in (0, 1, 5, 60, 120, 200)):
        with closing(History(tmp_path / "history.duckdb")) as history:
            samples = [
                Sample(process(1), "AllocStat.allocated_bytes", now_ns - late, 7) for late in (0, DAY_NS)
            ]
            history.store([part_of([*samples, samples[0]._replace(future=True)])])
            total += 14
            figures = FigureReader(history, 10)
            assert scrape(figures, now_ns)["allocated_bytes_total", "jvm", "shop"] == total
            Upkeep(history, settings).run(now_ns)
            assert scrape(figures, now_ns)["allocated_bytes_total", "jvm", "shop"] == total
            kept = history.query("SELECT sum(sum) AS bytes FROM service_windows")[0]["bytes"]
    assert kept < total


def test_labels_and_services_are_bounded(history):
    odd = [Sample(process(1), PAUSE, MIDNIGHT_NS, 1, labels(kind=f"k{n}", cause=f"c{n}")) for n in range(50)]
    others = [Sample(process(n, f"job-{n}"), PAUSE, MIDNIGHT_NS, 1) for n in range(3, 9)]
    history.store([part_of([*odd, Sample(process(2), PAUSE, MIDNIGHT_NS, 1), *others])])
    found = scrape(FigureReader(history, 2), MIDNIGHT_NS)
    assert {key[1:]: count for key, count in found.items() if key[0] == "gc_pause_seconds_count"} == {
        ("other", "jvm", "shop"): 51,
        ("other", "jvm", "job-3"): 1,
    }
    assert found["omitted_services",] == 5


def test_levels_add_up_the_latest_reading_of_each_running_process(history):
    now_ns, figures = MIDNIGHT_NS, FigureReader(history, 10)

    def floor(number, age_ns, value, basis="live"):
        return Sample(process(number), "HeapFloor.live_bytes", now_ns - age_ns, value, labels(basis=basis))

    def levels(at_ns):
        found = scrape(figures, at_ns)
        assert found == scrape(FigureReader(history, 10), at_ns)
        names = ("processes", "heap_floor_bytes", "heap_floor_max_bytes")
        return [found.get((name, "jvm", "shop")) for name in names]

    heartbeat = Sample(process(2), "SourceStatus.lag_bytes", now_ns, 0)
    lost = Sample(PIPELINE, "Skipped.records", now_ns, 3)
    history.store(
        [part_of([floor(1, MINUTE_NS, 900), floor(1, SECOND_NS, 100, "upper_bound"), heartbeat, lost])]
    )
    assert levels(now_ns) == [2, 100, 100]
    history.store(
        [part_of([floor(2, 2 * HOUR_NS, 20), floor(1, HOUR_NS, 5000), floor(3, 10 * MINUTE_NS, 7)])]
    )
    assert levels(now_ns) == [2, 120, 100]
    history.store([part_of([Sample(process(1), "ProcessExit.events", now_ns, 1)])])
    assert levels(now_ns) == [1, 20, 20]
    assert levels(now_ns + 4 * MINUTE_NS) == [None, None, None]
    assert ("processes", "heapwatch", "heapwatch") not in scrape(figures, now_ns)


def test_a_whole_is_not_counted_beside_its_parts(history):
    reported = {
        "parts": {"heap": 10, "young": 4, "eden": 3, "survivor": 1, "old": 6, "metaspace": 2},
        "whole": {"heap": 10, "eden": 3, "metaspace": 2},
    }
    samples = [
        Sample(
            process(number, service), "GenerationStat.live_bytes", MIDNIGHT_NS, size, labels(generation=pool)
        )
        for number, (service, pools) in enumerate(reported.items(), 1)
        for pool, size in pools.items()
    ]
    history.store([part_of(samples)])
    found = scrape(FigureReader(history, 10), MIDNIGHT_NS)
    for service in reported:
        assert (
            sum(size for key, size in found.items() if key[0] == "memory_used_bytes" and service in key) == 12
        )


def test_own_metrics_outlive_the_history(history):
    feeds = Feeds(Settings(), history)
    history.close()
    assert b"heapwatch_rows_stored_total" in feeds.prometheus_text()


def test_promtool_accepts_every_metric(history):
    history.store([part_of(one_of_everything(process(1, ODD_NAME), time.time_ns()))])
    text = Feeds(Settings(), history).prometheus_text()
    assert all(prometheus_name(export).encode() in text for export in EXPORTS)
    done = subprocess.run(
        [need("promtool", "Prometheus"), "check", "metrics"], input=text, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")


def start_prometheus(processes, folder, targets):
    job = {"job_name": "heapwatch", "scrape_interval": "1s", "static_configs": [{"targets": targets}]}
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb"]
    processes.start([need("prometheus", "Prometheus"), *flags, f"--web.listen-address={address}"])

    def ask(expression):
        answer = httpx.get(f"http://{address}/api/v1/query", params={"query": expression}, trust_env=False)
        assert answer.status_code == 200, answer.text
        return [(found["metric"], float(found["value"][1])) for found in answer.json()["data"]["result"]]

    return ask


def test_prometheus_scrapes_two_servers_and_answers_the_dashboard(history, processes, tmp_path):
    feeds = Feeds(Settings(), history)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(feeds.prometheus_text())

    servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
    ask = start_prometheus(processes, tmp_path, [f"127.0.0.1:{server.server_port}" for server in servers])
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        for stored in (1, 2):
            history.store([part_of(one_of_everything(process(1, ODD_NAME), time.time_ns()))])
            expected = [(ODD_NAME, stored * 5_000_000)] * 2
            eventually(
                lambda expected=expected: (
                    [(found["service"], value) for found, value in ask("heapwatch_allocated_bytes_total")]
                    == expected
                )
            )
        dashboard = json.loads((REPOSITORY / "deploy/grafana/heapwatch.json").read_text())

        def check_panels():
            for panel in dashboard["panels"]:
                for target in panel["targets"]:
                    found = ask(
                        target["expr"].replace("$service", "(?s).*").replace("$__rate_interval", "5m")
                    )
                    assert found, panel["title"]
                    assert all(math.isfinite(value) for _, value in found), panel["title"]
                    if panel["title"] == "Processes":
                        assert found == [({"service": ODD_NAME}, 1)]

        # A scrape that takes over a second hides its series until the next.
        eventually(check_panels)
    finally:
        for server in servers:
            server.shutdown()
            server.server_close()
