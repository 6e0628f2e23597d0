"""From a real JVM through agent, Kafka, worker and server to Alertmanager, Prometheus and a topic."""

import io
import json
import subprocess

import avro.io
import avro.schema
import pytest

from heapwatch_schemas.catalog import message_schema
from tests.sinks.test_prometheus import start_prometheus
from tests.support.alertmanager import Peer
from tests.support.processes import eventually, need
from tests.support.stepped_jvm import SteppedJvm, logged_pauses_ns


def published(fleet):
    reader = avro.io.DatumReader(avro.schema.parse(json.dumps(message_schema("Alert"))))
    return [
        reader.read(avro.io.BinaryDecoder(io.BytesIO(each.value[10:]))) for each in fleet.records("alerts")
    ]


def test_a_real_pause_fires_and_resolves_and_is_scraped(fleet, tmp_path):
    """The windows are the default ones. The rule is tuned, so that a small heap will do."""
    del fleet.values["window_seconds"], fleet.values["grace_seconds"]
    peers = [Peer(fleet.processes).start() for _ in range(2)]
    log, rules = tmp_path / "gc.log", tmp_path / "rules.toml"
    tuned = "[rules.GcPauseLong]\nwarning_seconds = 0.0001\nwindow_seconds = {}"
    rules.write_text(tuned.format(3600))
    fleet.role("worker")
    urls = ",".join(peer.url for peer in peers)
    server = fleet.role("server", HEAPWATCH_ALERTMANAGER=urls, HEAPWATCH_RULES=rules)
    agent = fleet.role("agent", "--watch", log)
    ask = start_prometheus(fleet.processes, tmp_path, [server.url.removeprefix("http://")])
    jvm = SteppedJvm(fleet.processes, 17, "-XX:+UseSerialGC", f"-Xlog:gc*:file={log}:time,uptime,tags")
    eventually(lambda: len(server.processes()) == 1 and bool(agent.get("/healthz")))
    jvm.do("young", "young", "full")
    pauses_ns = logged_pauses_ns(log.read_text())

    def pause_alerts(peer):
        return [alert for alert in peer.alerts() if alert["labels"]["alertname"] == "GcPauseLong"]

    def longest_heard(peer):
        return [json.loads(alert["annotations"]["evidence"])["duration_ns"] for alert in pause_alerts(peer)]

    for peer in peers:
        eventually(lambda peer=peer: longest_heard(peer) == [max(pauses_ns)])

    def assert_totals():
        [process] = server.processes()
        assert (process["pauses"]["count"], process["pauses"]["total_ns"]) == (len(pauses_ns), sum(pauses_ns))
        assert ask("sum(heapwatch_gc_pause_seconds_count)") == [({}, len(pauses_ns))]
        assert ask("sum(heapwatch_gc_pause_seconds_sum)") == [({}, pytest.approx(sum(pauses_ns) / 1e9))]

    eventually(assert_totals)
    check = [need("promtool", "Prometheus"), "check", "metrics"]
    checked = subprocess.run(check, input=server.get("/metrics"), text=True, capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, "")

    # The JVM runs on, so it is newer data that ends the alert.
    rules.write_text(tuned.format(1))
    for peer in peers:
        eventually(lambda peer=peer: pause_alerts(peer) == [])
    eventually(lambda: [record["state"] for record in published(fleet)] == ["firing", "resolved"])
    assert published(fleet)[0]["findings"][0]["evidence"]["duration_ns"] in pauses_ns
