"""What Kafka and Redis refuse is named with its cause and its fix."""

import gc
import socket
import threading
import time
from contextlib import closing

import psutil
import pytest
from confluent_kafka import Producer
from kafka.errors import NotEnoughReplicasError

from heapwatch.doctor.kafka_checks import check_kafka
from heapwatch.settings import Settings
from heapwatch_core import kafka
from heapwatch_core.errors import UnavailableError
from heapwatch_core.redis import redis_client, redis_errors_explained
from heapwatch_core.settings import KafkaSettings, RedisSettings
from heapwatch_streams.broker import Broker
from tests.support.envelopes import create_topics
from tests.support.processes import eventually, free_port, need


def create_topic(fleet, topic, configs):
    with closing(kafka.admin_client(fleet.settings)) as admin:
        options = {"num_partitions": fleet.values["partitions"], "configs": configs}
        admin.create_topics({fleet.values[f"{topic}_topic"]: options}, wait_for_metadata=True)


def failures(fleet):
    verdicts = check_kafka(Settings(**fleet.values), ["agent", "worker", "server"])
    return [text for level, text in verdicts if level == "failure"]


@pytest.mark.parametrize("connect", [kafka.admin_client, kafka.consumer, kafka.producer])
def test_a_broker_that_is_down_is_named_and_leaves_no_thread_or_socket(connect, monkeypatch, caplog):
    # A captured record would keep the failure's frames, and their sockets.
    caplog.set_level("CRITICAL", "kafka")
    monkeypatch.setattr(kafka, "_CONNECT_TIMEOUT_MS", 200)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        threads, descriptors = set(threading.enumerate()), psutil.Process().num_fds()
        with pytest.raises(UnavailableError, match=f"Kafka at {address} cannot be reached"):
            connect(KafkaSettings(kafka=address))
        gc.collect()
        assert set(threading.enumerate()) <= threads
        assert psutil.Process().num_fds() <= descriptors


def test_a_commit_that_is_too_large_is_named_and_does_not_look_published(fleet):
    create_topic(fleet, "windows", {"max.message.bytes": "1000"})
    with closing(Broker(fleet.settings)) as broker, pytest.raises(UnavailableError, match="as too large"):
        broker.publish_windows(0, [bytes(20_000), b"the last"])
    assert fleet.records("windows") == []
    [failure] = failures(fleet)
    assert "max.message.bytes" in failure


def test_too_few_replicas_are_named(fleet):
    """One broker never has too few, whatever min.insync.replicas asks for."""
    explained = kafka.explained(fleet.settings, NotEnoughReplicasError())
    assert "fewer replicas in sync than min.insync.replicas" in str(explained)


def test_a_clock_that_is_far_ahead_stops_no_agent(fleet):
    create_topics(fleet)
    next_year_ms = round(time.time() + 365 * 86_400) * 1000
    with closing(kafka.producer(fleet.settings)) as producer:

        def send(topic):
            with kafka.errors_explained(fleet.settings):
                producer.send(fleet.values[f"{topic}_topic"], b"v", b"k", timestamp_ms=next_year_ms).get(60)

        send("catalog")
        send("events")
        with pytest.raises(UnavailableError, match="refuses this host's time"):
            send("alerts")


def test_another_producers_compression_is_undone_or_named(fleet):
    create_topic(fleet, "windows", {"compression.type": "zstd"})
    create_topics(fleet)
    producer = Producer({"bootstrap.servers": fleet.values["kafka"], "compression.type": "zstd"})
    for topic in ("events", "windows"):
        producer.produce(fleet.values[f"{topic}_topic"], bytes(1000))
    assert producer.flush(60) == 0
    assert [record.value for record in fleet.records("events")] == [bytes(1000)]
    with pytest.raises(UnavailableError, match=r"compression\.type"), kafka.errors_explained(fleet.settings):
        fleet.records("windows")
    [failure] = failures(fleet)
    assert "compression.type=zstd" in failure


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--requirepass s3cret", "refuses the password"),
        ("--maxmemory 1", "is full"),
        ("--replicaof 127.0.0.1 {port}", "is a replica"),
        ("--user default on nopass ~* +@all -set", "does not permit"),
    ],
)
def test_redis_refusals_are_named_and_quote_no_value(processes, tmp_path, flags, words):
    port = free_port()
    command = [need("redis-server", "Redis"), "--bind", "127.0.0.1", "--port", port, "--dir", tmp_path]
    processes.start([*command, *flags.format(port=port).split()])
    client = redis_client(RedisSettings(redis=f"127.0.0.1:{port}"))

    def check():
        with pytest.raises(UnavailableError) as refusal, redis_errors_explained(client):
            client.pipeline().set("key", "the value").execute()
        assert f"Redis at 127.0.0.1:{port} {words}" in str(refusal.value)
        assert "the value" not in str(refusal.value)

    eventually(check)
