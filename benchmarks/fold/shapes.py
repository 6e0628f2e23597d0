"""The prefilled topics that every side reads."""

import time
from typing import NamedTuple

from confluent_kafka import Producer

from benchmarks.traffic import Traffic
from heapwatch_core.clock import SECOND_NS
from tests.support.envelopes import create_topics
from tests.support.fleet import Fleet

PARTITIONS = 6
# About the size of one collection's events, which is what an agent sends for a process at a time.
_EVENTS_PER_BATCH = 16


class Shape(NamedTuple):
    processes: int
    events_per_message: int
    events_per_process: int
    seconds: int

    @property
    def events(self) -> int:
        return self.processes * self.events_per_process

    def __str__(self) -> str:
        return f"{self.processes:,} processes, {self.events_per_message} events a message"


def fill(fleet: Fleet, shape: Shape, seed: int) -> None:
    """One message in a hundred is sent twice. An empty message ends each partition."""
    create_topics(fleet)
    topic, traffic = fleet.values["events_topic"], Traffic(shape.processes, seed)
    producer = Producer(
        {"bootstrap.servers": fleet.values["kafka"], "linger.ms": 50, "enable.idempotence": True}
    )
    per_batch = min(shape.events_per_message, _EVENTS_PER_BATCH)
    rounds = shape.events_per_process // per_batch
    round_ns = shape.seconds * SECOND_NS // rounds
    start_ns = (time.time_ns() // (10 * SECOND_NS) * 10 - shape.seconds - 60) * SECOND_NS
    for turn in range(rounds):
        messages = traffic.round(
            per_batch, shape.events_per_message // per_batch, start_ns + turn * round_ns, round_ns
        )
        for host, message in messages:
            for _ in range(2 if (host + turn) % 100 == 0 else 1):
                producer.produce(topic, message, b"host-%d" % host, host % PARTITIONS)
            if len(producer) > 50_000:
                producer.flush()
    for partition in range(PARTITIONS):
        producer.produce(topic, b"", b"end", partition)
    producer.flush()
