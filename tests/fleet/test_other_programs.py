"""Programs that are not heapwatch, reading and writing its topics."""

import json
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from heapwatch_schemas.registry import Registry, RegistryError
from tests.support.envelopes import create_topics
from tests.support.processes import REPOSITORY, eventually, heapwatch, need


class StandInRegistry(BaseHTTPRequestHandler):
    """The calls of the schema registry's REST API that the two clients make."""

    def do_GET(self):
        path, schemas = self.path.partition("?")[0], self.server.schemas
        if self.server.fault:
            self.answer(*self.server.fault)
        elif path.startswith("/schemas/ids/") and 0 < (number := int(path.rpartition("/")[2])) <= len(
            schemas
        ):
            self.answer(200, {"schema": schemas[number - 1][1]})
        else:
            self.answer(404, {"error_code": 40403, "message": "Schema not found"})

    def do_POST(self):
        entry = (
            self.path.split("/")[2],
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))["schema"],
        )
        if self.path.endswith("/versions") and entry not in self.server.schemas:
            self.server.schemas.append(entry)
        if entry in self.server.schemas:
            self.answer(200, {"id": self.server.schemas.index(entry) + 1})
        else:
            self.answer(404, {"error_code": 40401, "message": "Subject not found"})

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), StandInRegistry) as server:
        server.schemas, server.fault = [], None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ((404, "no route"), "no schema registry answers"),
        ((404, {"error_code": 404}), "no schema registry answers"),
        ((401, {}), "check registry_username"),
        ((500, {"error_code": 50001}), "answered 500"),
    ],
)
def test_only_the_registrys_own_word_makes_a_schema_unknown(registry, fault, words):
    client = Registry(f"http://127.0.0.1:{registry.server_port}", None, ssl.create_default_context())
    assert client.schema(1) is None
    registry.fault = fault
    with pytest.raises(RegistryError, match=words) as refusal:
        client.schema(1)
    assert refusal.value.temporary
    assert client.schema(2**32 - 1) is None


def pause_totals(server):
    return {process["service"]: process["pauses"]["total_ns"] for process in server.processes()}


def test_with_a_registry_confluents_deserializer_reads_both_topics(fleet, registry, tmp_path):
    url = fleet.values["registry_url"] = f"http://127.0.0.1:{registry.server_port}"
    assert heapwatch("schemas", "register", **fleet.variables).returncode == 0
    log = tmp_path / "gc.log"
    log.write_text("[0.100s][info][gc] GC(0) Pause Young (Allocation Failure) 9M->2M(64M) 4.250ms\n")
    fleet.role("agent", "--watch", log)
    fleet.role("worker")
    server = fleet.role("server")
    eventually(lambda: list(pause_totals(server).values()) == [4_250_000])
    topics = [fleet.values[f"{topic}_topic"] for topic in ("events", "windows", "alerts")]
    assert [subject for subject, _ in registry.schemas] == [f"{topic}-value" for topic in topics]

    deserialize = AvroDeserializer(SchemaRegistryClient({"url": url}))

    def read(topic):
        records = fleet.records(topic)
        return [
            deserialize(record.value, SerializationContext(record.topic, MessageField.VALUE))
            for record in records
        ]

    batches = [batch for message in read("events") for batch in message["batches"]]
    assert [pause["duration_ns"] for batch in batches for pause in batch["GcPause"]] == [4_250_000]
    assert [row["sum"] for message in read("windows") for row in message["rows"] if row["buckets"]] == [
        4_250_000
    ]


def test_the_examples_publish_from_python_and_java(fleet, tmp_path):
    create_topics(fleet)
    fleet.role("worker")
    server = fleet.role("server")
    target = [fleet.values["kafka"], fleet.values["events_topic"]]
    subprocess.run([sys.executable, REPOSITORY / "examples/publish.py", *target], check=True)

    example, schema = REPOSITORY / "examples/java", tmp_path / "Envelope.avsc"
    schema.write_text(heapwatch("schemas", "show", "Envelope").stdout)
    resolve = ["-q", "-B", "-f", example, "dependency:copy-dependencies", f"-DoutputDirectory={tmp_path}/lib"]
    subprocess.run([need("mvn", "Maven"), *resolve], check=True)
    subprocess.run(
        ["java", "-cp", f"{tmp_path}/lib/*", example / "Publish.java", schema, *target], check=True
    )
    eventually(lambda: pause_totals(server) == {"checkout": 12_000_000, "billing": 34_000_000})
