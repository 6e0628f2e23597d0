"""One timed run of heapwatch, or of a peer, over a prefilled topic."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import duckdb
import pyarrow as pa
from kafka import TopicPartition

from benchmarks.fold.shapes import PARTITIONS
from benchmarks.measuring import BUILD, PEERS, cpu_seconds, java_peer
from heapwatch_core import kafka
from heapwatch_core.aggregates.merge import merge_sql
from heapwatch_core.partition_log import fetches, offset_range
from heapwatch_schemas.catalog import message_schema
from heapwatch_schemas.framing import single_object_header
from heapwatch_streams.window_messages import WindowDecoder, joined
from tests.support.envelopes import create_topics
from tests.support.fleet import Fleet, Stack
from tests.support.processes import Processes, eventually
from tests.support.samples import named_rows

WINDOWS_HEADER = single_object_header(message_schema("Windows"))


class Run(NamedTuple):
    cpu_seconds: float
    broker_cpu_seconds: float
    wall_seconds: float
    # The count of the merged rows, and a hash of every figure in them.
    digest: tuple[int, int]


def _timed(stack: Stack, fleet: Fleet, pids: list[int], wait: Callable[[], object]) -> Run:
    def clocks() -> list[float]:
        return [cpu_seconds(*pids), cpu_seconds(stack.pid("kafka")), time.monotonic()]

    before = clocks()
    wait()
    spent = [now - then for now, then in zip(clocks(), before, strict=True)]
    return Run(spent[0], spent[1], spent[2], _digest(fleet))


def _digest(fleet: Fleet) -> tuple[int, int]:
    decoder, tables = WindowDecoder(lambda _: {WINDOWS_HEADER: message_schema("Windows")}), []
    with closing(kafka.consumer(fleet.settings, max_partition_fetch_bytes=16 << 20)) as consumer:
        for number in range(PARTITIONS):
            partition, commit = TopicPartition(fleet.values["windows_topic"], number), []
            for records in fetches(consumer, partition, offset_range(consumer, partition)):
                for record in records:
                    commit.append(decoder.decode(record.value))
                    if commit[-1].heading.number == commit[-1].heading.last_number:
                        tables.append(named_rows(joined(commit)))
                        commit = []
    with duckdb.connect() as database:
        database.register("published", pa.concat_tables(tables))
        merged = merge_sql(
            "(FROM published WHERE process_id != 0)", ["process_id", "metric", "labels", "start_ns"]
        )
        return database.execute(f"SELECT count(*), bit_xor(hash(merged)) FROM ({merged}) merged").fetchone()


@contextmanager
def _own_outputs(stack: Stack, source: Fleet) -> Iterator[Fleet]:
    """Reads the source's events with default windows, into topics and keys that go afterwards."""
    with Processes(BUILD / "logs", print_logs=False) as processes:
        processes.folder.mkdir(exist_ok=True)
        fleet = Fleet(stack, processes, PARTITIONS)
        fleet.values["events_topic"] = source.values["events_topic"]
        del fleet.values["window_seconds"], fleet.values["grace_seconds"]
        create_topics(fleet)
        yield fleet
    fleet.redis().flushall()
    with closing(kafka.admin_client(fleet.settings)) as admin:
        admin.delete_topics([name for name in admin.list_topics() if name.startswith(fleet.values["group"])])


def run_heapwatch(stack: Stack, source: Fleet) -> Run:
    """The worker and Redis, from the moment that the worker has joined its group."""
    with _own_outputs(stack, source) as fleet, closing(kafka.consumer(fleet.settings)) as consumer:
        partitions = [TopicPartition(fleet.values["events_topic"], number) for number in range(PARTITIONS)]
        ends, redis = consumer.end_offsets(partitions), fleet.redis()
        worker = fleet.role("worker")
        while "took over" not in worker.log():
            assert worker.process.poll() is None, worker.log()
            time.sleep(0.01)

        def all_published() -> bool:
            heads = redis.mget(
                f"{fleet.values['redis_prefix']}:partition:{number}:head" for _, number in partitions
            )
            outputs = [TopicPartition(fleet.values["windows_topic"], number) for _, number in partitions]
            if [json.loads(head or "{}").get("offset") for head in heads] != [
                ends[partition] for partition in partitions
            ]:
                return False
            published = consumer.end_offsets(outputs)
            return [json.loads(head)["last_number"] for head in heads] == [
                published[output] for output in outputs
            ]

        return _timed(
            stack, fleet, [worker.process.pid, stack.pid("redis")], lambda: eventually(all_published, 900)
        )


class LinePeer:
    """A peer that is told each run on its standard input, and answers "started" and then "finished"."""

    def __init__(self, stack: Stack, processes: Processes, command: list[str]) -> None:
        self._stack = stack
        self._process = processes.start(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )

    def run(self, style: str, source: Fleet) -> Run:
        with _own_outputs(self._stack, source) as fleet:
            print(
                style,
                fleet.values["events_topic"],
                fleet.values["windows_topic"],
                PARTITIONS,
                file=self._process.stdin,
            )
            self._await("started")
            return _timed(self._stack, fleet, [self._process.pid], lambda: self._await("finished"))

    def _await(self, word: str) -> None:
        assert f"{word}\n" in self._process.stdout, "the peer has stopped"


def _schema_file(name: str) -> str:
    path = BUILD / f"{name}.avsc"
    path.write_text(json.dumps(message_schema(name)))
    return str(path)


def kafka_streams(stack: Stack, processes: Processes) -> LinePeer:
    java = [
        "java",
        "-XX:+UseParallelGC",
        "-Xms8g",
        "-Xmx8g",
        "-XX:+AlwaysPreTouch",
        "-cp",
        java_peer("kafka-streams"),
    ]
    return LinePeer(
        stack, processes, [*java, "Peer", _schema_file("Envelope"), WINDOWS_HEADER.hex(), stack.kafka]
    )


def quix_streams(stack: Stack, processes: Processes) -> LinePeer:
    """In an environment of its own, as its rocksdict has no build for Python 3.15."""
    python = str(BUILD / "peers/quix/bin/python")
    subprocess.run(["python3.14", "-m", "venv", "--clear", BUILD / "peers/quix"], check=True)
    subprocess.run(
        [python, "-m", "pip", "install", "--quiet", "-r", PEERS / "quix/requirements.txt"], check=True
    )
    schemas = map(_schema_file, ["Envelope", "Windows"])
    return LinePeer(
        stack, processes, [python, str(PEERS / "quix/peer.py"), *schemas, WINDOWS_HEADER.hex(), stack.kafka]
    )
