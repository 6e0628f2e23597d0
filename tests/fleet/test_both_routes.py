"""Real runtimes, followed through `up` and through Kafka, against a plain count of what they wrote."""

import io
import json
import re
import subprocess
from collections import Counter
from decimal import Decimal

import avro.io
import avro.schema
import duckdb

from tests.support.processes import REPOSITORY, eventually, need

WORKLOADS = REPOSITORY / "tests/workloads"


def start_both_routes(fleet, pattern):
    fleet.role("agent", "--watch", pattern)
    fleet.role("worker")
    routes = {"up": fleet.processes.role("up", "--watch", pattern), "server": fleet.role("server")}
    for route in routes.values():
        eventually(lambda route=route: route.get("/healthz"))
    return routes


def stored_sums(folder, metric):
    with duckdb.connect(folder / "history.duckdb", read_only=True) as history:
        rows = history.execute("SELECT labels, sum FROM windows WHERE metric = ?", [metric]).fetchall()
    return [(json.loads(labels), total) for labels, total in rows]


def redis_figures(fleet, metric):
    redis = fleet.redis()
    keys = redis.scan_iter(f"{fleet.values['redis_prefix']}:service:*", _type="hash")
    return [
        (json.loads(field.removeprefix(metric)), json.loads(figures))
        for key in keys
        for field, figures in redis.hgetall(key).items()
        if field.startswith(metric + "{")
    ]


def by_age(pairs):
    sizes = Counter()
    for age, size in pairs:
        sizes[int(age)] += int(size)
    return +sizes


def assert_reference_codec_reads(fleet, topic, schema_name):
    schemas = {}
    for record in fleet.records("catalog"):
        if record.key.startswith(b"schema:"):
            schema = avro.schema.parse(record.value)
            schemas[b"\xc3\x01" + schema.fingerprint("CRC-64-AVRO")] = schema
    records = fleet.records(topic)
    assert records
    for record in records:
        schema, body = schemas[record.value[:10]], io.BytesIO(record.value[10:])
        assert schema.name == schema_name
        assert avro.io.DatumReader(schema).read(avro.io.BinaryDecoder(body))
        assert body.read() == b""


def test_a_live_jvm_arrives_exactly(fleet, tmp_path):
    log = tmp_path / "gc.log"
    routes = start_both_routes(fleet, str(log))
    flags = ["-Xmx64m", "-XX:+UseG1GC", f"-Xlog:gc*,gc+age=trace:file={log}"]
    jvm = fleet.processes.start([need("java", "a JDK"), *flags, WORKLOADS / "jvm/Churn.java", 1_000_000])
    for route in routes.values():
        eventually(lambda route=route: sum(process["pauses"]["count"] for process in route.processes()) >= 20)
    assert jvm.poll() is None
    jvm.terminate()
    jvm.wait()

    text = log.read_text()
    pauses_ns = [int(Decimal(ms) * 10**6) for ms in re.findall(r"GC\(\d+\) Pause .* ([\d.]+)ms\n", text)]
    ages = by_age(re.findall(r"- age +(\d+): +(\d+) bytes", text))
    assert len(ages) > 1

    def assert_pauses(route):
        [process] = route.processes()
        assert process["runtime"] == "jvm"
        pauses = process["pauses"]
        assert (pauses["count"], pauses["total_ns"]) == (len(pauses_ns), sum(pauses_ns))
        assert pauses["max_ns"] == max(pauses_ns)

    def assert_redis():
        pauses = [figures for _, figures in redis_figures(fleet, "GcPause.duration_ns")]
        assert sum(figures["count"] for figures in pauses) == len(pauses_ns)
        assert sum(figures["sum"] for figures in pauses) == sum(pauses_ns)
        rows = redis_figures(fleet, "TenuringDistribution.size_bytes")
        assert by_age((labels["age"], figures["sum"]) for labels, figures in rows) == ages

    eventually(assert_redis)
    for name, route in routes.items():
        eventually(lambda route=route: assert_pauses(route))
        assert route.stop() == 0
        rows = stored_sums(tmp_path / f"{name}-data", "TenuringDistribution.size_bytes")
        assert by_age((labels["age"], total) for labels, total in rows) == ages
    assert_reference_codec_reads(fleet, "events", "Envelope")
    assert_reference_codec_reads(fleet, "windows", "Windows")


def test_a_ghc_programs_sparks_arrive_exactly(fleet, tmp_path):
    summary, program = tmp_path / "fib.stats", tmp_path / "fib"
    build = [need("ghc", "GHC"), "-threaded", "-rtsopts", "-outputdir", tmp_path, "-o", program]
    subprocess.run([*build, WORKLOADS / "ghc/Fib.hs"], check=True, capture_output=True)
    routes = start_both_routes(fleet, str(summary))
    subprocess.run([program, "29", "+RTS", "-N2", f"-s{summary}"], check=True, capture_output=True)

    [line] = [line for line in summary.read_text().splitlines() if "SPARKS:" in line]
    headline, converted, overflowed, dud, gcd, fizzled = map(int, re.findall(r"\d+", line))
    expected = {"converted": converted, "overflowed": overflowed, "dud": dud, "gcd": gcd, "fizzled": fizzled}
    expected["created"] = headline - dud - overflowed
    assert headline > 0

    def assert_sparks(route):
        counters = [process["counters"] for process in route.processes()]
        assert [{name: found.get(f"SparkStat.{name}") for name in expected} for found in counters] == [
            expected
        ]

    for route in routes.values():
        eventually(lambda route=route: assert_sparks(route))
