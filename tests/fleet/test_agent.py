"""The agent as a program, on real Kafka."""

import gzip
import io
import json
import socket
import subprocess
import threading
import time
from contextlib import closing, suppress

import fastavro
import pytest

from heapwatch_core import kafka
from heapwatch_core.topics import describe_topic
from heapwatch_producers import publishing
from heapwatch_producers.spool import Spool
from heapwatch_schemas.catalog import message_schema
from heapwatch_schemas.envelope import PIPELINE, Batch
from heapwatch_schemas.events import Skipped
from tests.support.envelopes import create_topics
from tests.support.generated_logs import G1Run
from tests.support.processes import eventually, free_port, heapwatch


def published(fleet, kind):
    """The events of a type, each position of each segment once."""
    schema = fastavro.parse_schema(message_schema("Envelope"))
    events = {}
    for record in fleet.records("events"):
        for batch in fastavro.schemaless_reader(io.BytesIO(record.value[10:]), schema)["batches"]:
            events |= {
                (batch["segment"], event["position"]): event | batch["process"] for event in batch[kind]
            }
    return list(events.values())


def durations(fleet):
    return sorted(pause["duration_ns"] for pause in published(fleet, "GcPause"))


def relay(listener, address):
    """Makes the broker appear at a port where nothing was. Only the first contact goes this way."""

    def copy(source, target):
        with suppress(OSError), closing(target):
            while data := source.recv(65536):
                target.sendall(data)

    host, port = address.split(":")
    with suppress(OSError):
        while True:
            ends = listener.accept()[0], socket.create_connection((host, int(port)))
            for pair in (ends, ends[::-1]):
                threading.Thread(target=copy, args=pair, daemon=True).start()


def test_an_outage_with_a_full_spool_and_a_kill_loses_nothing(fleet, tmp_path):
    create_topics(fleet)
    log, run, port = tmp_path / "gc.log", G1Run(time.time() - 60), free_port()
    log.write_text(run.header() + run.pauses(100))
    variables = {"HEAPWATCH_KAFKA": f"127.0.0.1:{port}", "HEAPWATCH_SPOOL_MAX_BYTES": 1024}
    agent = fleet.role("agent", "--watch", log, **variables)
    eventually(lambda: "heapwatch_spool_bytes 0.0" not in agent.get("/metrics"))
    agent.kill()
    log.rename(tmp_path / "gc.log.0")
    log.write_text(run.pauses(100))
    agent = fleet.role("agent", "--watch", log, **variables)
    eventually(lambda: 'heapwatch_dropped_total{reason="poll missed' in agent.get("/metrics"))
    assert "collect" in agent.get("/healthz")["failing"]
    with socket.create_server(("127.0.0.1", port)) as listener:
        threading.Thread(target=relay, args=[listener, fleet.values["kafka"]], daemon=True).start()
        eventually(lambda: durations(fleet) == run.durations_ns)
        eventually(lambda: any("poll missed" in skip["reason"] for skip in published(fleet, "Skipped")))
        assert len({pause["id"] for pause in published(fleet, "GcPause")}) == 1
        assert agent.stop() == 0


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_is_published_before_the_agent_exits(fleet, pack):
    run = G1Run(gap_seconds=1)
    text = run.header() + run.pauses(2000)
    agent = fleet.role("agent", "-", "--service", "batch", stdin=subprocess.PIPE)
    agent.process.communicate(pack(text.rstrip("\n").encode()), timeout=120)
    assert agent.process.returncode == 0
    pauses = published(fleet, "GcPause")
    assert [pause["duration_ns"] for pause in pauses] == run.durations_ns
    assert {pause["service"] for pause in pauses} == {"batch"}
    assert pauses[-1]["time"] - pauses[0]["time"] == 1999 * 10**9
    assert pauses[-1]["time"] <= time.time_ns()


def test_mistakes_get_one_line(fleet, tmp_path):
    (tmp_path / "notes").write_text("nothing about memory\n")
    with (tmp_path / "notes").open() as notes:
        done = heapwatch("agent", "-", "--data-dir", tmp_path, stdin=notes, **fleet.variables)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].endswith("no GC or memory records of a known format")
    done = heapwatch("agent", "-", "--data-dir", tmp_path, stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "no Kafka is set" in done.stderr


def test_a_recreated_topic_is_noticed(fleet, tmp_path, monkeypatch):
    monkeypatch.setattr(publishing, "_CHECK_TOPICS_SECONDS", 0)
    spool = Spool(tmp_path, 1 << 20)
    topics = [fleet.values["events_topic"], fleet.values["catalog_topic"]]
    with closing(publishing.Publisher(fleet.settings, spool)) as publisher:

        def send(position):
            spool.add(
                "host-1", [Batch(PIPELINE, 1, position - 1, position, [Skipped(position, 1, "wall", "", 1)])]
            )
            publisher.publish()

        send(1)
        with closing(kafka.admin_client(fleet.settings)) as admin:
            admin.delete_topics(topics)
            eventually(lambda: not any(describe_topic(admin, topic) for topic in topics))
        send(2)
    assert [skip["position"] for skip in published(fleet, "Skipped")] == [2]
    schemas = [record.value for record in fleet.records("catalog") if record.key.startswith(b"schema:")]
    assert json.loads(schemas[0])["name"] == "Envelope"
