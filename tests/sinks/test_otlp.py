"""The OTLP exporter, against a local receiver that answers as each test tells it to."""

import gzip
import random
import threading
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceRequest,
    ExportMetricsServiceResponse,
)

from heapwatch_core.clock import MINUTE_NS, SECOND_NS
from heapwatch_core.errors import HeapwatchError, UnavailableError
from heapwatch_sinks.exports import otlp_messages
from heapwatch_sinks.exports.figures import FigureReader
from heapwatch_sinks.exports.otlp import OtlpExporter, parse_headers
from heapwatch_sinks.settings import SinkSettings
from tests.support.processes import eventually, free_port
from tests.support.samples import MIDNIGHT_NS, PAUSE, Sample, labels, part_of, process

SECRET = "s3cr3t"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(ExportMetricsServiceRequest.FromString(body))
        self.server.last = self
        self.server.answering.wait()
        status, headers, answer = self.server.answers.pop(0) if self.server.answers else (200, {}, b"")
        if status:
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer)


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answers, server.answering = [], [], threading.Event()
        server.answering.set()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.answering.set()
        server.shutdown()


def exporter_of(history, url):
    settings = SinkSettings(otlp_endpoint=url, otlp_headers=f"Authorization=Bearer%20{SECRET}")
    return OtlpExporter(history, FigureReader(history, 100), settings)


@pytest.fixture
def exporter(history, receiver):
    history.store([part_of([Sample(process(1), PAUSE, MIDNIGHT_NS, 1000)])])
    return exporter_of(history, receiver.url)


def trouble(exporter, seconds):
    with pytest.raises(UnavailableError) as raised:
        exporter.run(MIDNIGHT_NS + round(seconds * SECOND_NS))
    assert SECRET not in str(raised.value)
    return str(raised.value)


def attributes(message):
    return {pair.key: pair.value.string_value for pair in message.attributes}


def metrics_of(*requests):
    return {
        (attributes(resource.resource)["service.name"], metric.name): metric
        for request in requests
        for resource in request.resource_metrics
        for metric in resource.scope_metrics[0].metrics
    }


def test_names_units_and_histograms_are_opentelemetrys(history, receiver):
    rng = random.Random(1)
    values = sorted([0, *(round(rng.lognormvariate(16, 2)) for _ in range(500))])
    samples = [Sample(process(1), PAUSE, MIDNIGHT_NS, value, labels(kind="full")) for value in values]
    samples += [
        Sample(process(1), "GenerationStat.live_bytes", MIDNIGHT_NS, 64, labels(generation="metaspace")),
        Sample(process(1), "AllocStat.allocated_bytes", MIDNIGHT_NS, 32),
        Sample(process(2, "solver", "ghc"), PAUSE, MIDNIGHT_NS, 0),
    ]
    history.store([part_of(samples)])
    exporter_of(history, receiver.url).run(MIDNIGHT_NS)

    assert receiver.last.headers["Authorization"] == f"Bearer {SECRET}"
    assert receiver.last.headers["Content-Type"] == "application/x-protobuf"
    found = metrics_of(*receiver.requests)
    assert found["solver", "heapwatch.gc.pause"].exponential_histogram.data_points[0].zero_count == 1
    used, allocated = found["shop", "jvm.memory.used"], found["shop", "heapwatch.allocated"]
    assert (used.unit, used.sum.is_monotonic, used.sum.data_points[0].as_double) == ("By", False, 64)
    assert attributes(used.sum.data_points[0])["jvm.memory.type"] == "non_heap"
    assert (allocated.sum.is_monotonic, allocated.sum.data_points[0].as_double) == (True, 32)

    pauses = found["shop", "jvm.gc.duration"]
    [point] = pauses.exponential_histogram.data_points
    assert (pauses.unit, attributes(point)["jvm.gc.action"]) == ("s", "end of major GC")
    assert (point.count, point.sum, point.max) == (501, sum(values) / 1e9, values[-1] / 1e9)
    base = 2**2**-point.scale
    middles = [0.0] * point.zero_count + [
        base ** (index + 0.5)
        for index, count in enumerate(point.positive.bucket_counts, point.positive.offset)
        for _ in range(count)
    ]
    assert middles == pytest.approx([value / 1e9 for value in values], rel=0.0172)


def test_totals_are_cumulative_from_one_start_across_restarts(history, receiver, exporter):
    exporter.run(MIDNIGHT_NS)
    exporter.run(MIDNIGHT_NS + 59 * SECOND_NS)
    history.store([part_of([Sample(process(1), PAUSE, MIDNIGHT_NS - MINUTE_NS, 1000)])])
    exporter_of(history, receiver.url).run(MIDNIGHT_NS + MINUTE_NS)
    points = [
        metrics_of(request)["shop", "jvm.gc.duration"].exponential_histogram.data_points[0]
        for request in receiver.requests
    ]
    assert [(point.count, point.start_time_unix_nano, point.time_unix_nano) for point in points] == [
        (1, MIDNIGHT_NS, MIDNIGHT_NS),
        (2, MIDNIGHT_NS, MIDNIGHT_NS + MINUTE_NS),
    ]
    assert (
        receiver.requests[0].resource_metrics[0].resource == receiver.requests[1].resource_metrics[0].resource
    )


@pytest.mark.parametrize("status", [429, 502, 503, 504, None])
def test_a_passing_fault_is_retried_with_backoff(receiver, exporter, status):
    receiver.answers = [(status, {"Retry-After": "soon"}, b"")] * 2
    sent = []
    for seconds in (0, 0.9, 1.6, 3.5):
        trouble(exporter, seconds)
        sent.append(len(receiver.requests))
    exporter.run(MIDNIGHT_NS + 5 * SECOND_NS)
    assert sent == [1, 1, 2, 2]
    assert receiver.requests == [receiver.requests[0]] * 3


@pytest.mark.parametrize("retry_after", ["100", formatdate(MIDNIGHT_NS // SECOND_NS + 100, usegmt=True)])
def test_retry_after_is_honoured(receiver, exporter, retry_after):
    receiver.answers = [(429, {"Retry-After": retry_after}, b"")]
    trouble(exporter, 0)
    trouble(exporter, 99)
    assert len(receiver.requests) == 1
    exporter.run(MIDNIGHT_NS + 100 * SECOND_NS)
    assert len(receiver.requests) == 2


PARTIAL = ExportMetricsServiceResponse(partial_success={"rejected_data_points": 2, "error_message": SECRET})


@pytest.mark.parametrize(
    ("status", "answer", "words"),
    [
        (400, SECRET.encode(), "refuses with 400"),
        (401, b"", "refuses with 401"),
        (500, b"", "refuses with 500"),
        (200, PARTIAL.SerializeToString(), "rejects 2 points"),
    ],
)
def test_a_refusal_is_reported_and_never_retried(receiver, exporter, status, answer, words):
    receiver.answers = [(status, {}, answer)]
    assert words in trouble(exporter, 0)
    trouble(exporter, 59)
    assert len(receiver.requests) == 1
    exporter.run(MIDNIGHT_NS + MINUTE_NS)
    assert receiver.requests[1] != receiver.requests[0]


def test_a_large_fleet_goes_in_several_requests(history, receiver, monkeypatch):
    monkeypatch.setattr(otlp_messages, "_MOST_REQUEST_BYTES", 1000)
    history.store([part_of([Sample(process(n, f"s{n}"), PAUSE, MIDNIGHT_NS, 1) for n in range(1, 10)])])
    exporter_of(history, receiver.url).run(MIDNIGHT_NS)
    assert len(receiver.requests) > 1
    assert {service for service, _ in metrics_of(*receiver.requests)} == {f"s{n}" for n in range(1, 10)}


@pytest.mark.parametrize("given", ["/otlp", "/otlp/", "/otlp/v1/metrics"])
def test_the_path_is_added_once(history, receiver, exporter, given):
    exporter_of(history, receiver.url + given).run(MIDNIGHT_NS)
    assert receiver.last.path == "/otlp/v1/metrics"


def test_headers_are_read_as_people_write_them_and_never_quoted():
    assert parse_headers(" a = b%2Cc ,Key=Basic eA==,\r\nx=\n") == {"a": "b,c", "Key": "Basic eA==", "x": ""}
    for text in (SECRET, f"Authorization: {SECRET}", f"a={SECRET}%0Ab", f"a={SECRET}é"):
        with pytest.raises(HeapwatchError, match="header 1 of otlp_headers") as raised:
            parse_headers(text)
        assert SECRET not in str(raised.value)


def test_a_stuck_receiver_and_a_dead_redis_hold_nothing_up(processes, receiver, tmp_path):
    log = tmp_path / "gc.log"
    line = "[{0}.000s][info][gc] GC({0}) Pause Young (Normal) (G1 Evacuation Pause) 20M->5M(64M) 3.000ms\n"
    log.write_text("[0.005s][info][gc] Using G1\n" + line.format(0))
    receiver.answering.clear()
    up = processes.role(
        "up",
        *("--watch", log),
        HEAPWATCH_OTLP_ENDPOINT=f"{receiver.url}/{SECRET}?key={SECRET}",
        HEAPWATCH_OTLP_HEADERS=f"Authorization={SECRET}",
        HEAPWATCH_OTLP_PERIOD_SECONDS=1,
        HEAPWATCH_REDIS=f"127.0.0.1:{free_port()}",
        HEAPWATCH_LOG_LEVEL="debug",
    )
    eventually(lambda: bool(receiver.requests))
    with log.open("a") as file:
        file.write(line.format(1) + line.format(2))

    def scraped_pauses():
        lines = up.get("/metrics").splitlines()
        return sum(
            float(line.split()[-1]) for line in lines if line.startswith("heapwatch_gc_pause_seconds_count")
        )

    eventually(lambda: scraped_pauses() == 3)
    assert [found["pauses"]["count"] for found in up.processes()] == [3]
    receiver.answers = [(401, {}, SECRET.encode()), (None, {}, b"")]
    receiver.answering.set()
    eventually(lambda: "otlp works again" in up.log())
    assert up.get("/healthz")["failing"] == ["redis"]
    assert up.stop() == 0
    assert SECRET not in up.log()
