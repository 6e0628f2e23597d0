"""Reads a stretch of one partition, outside any consumer group."""

import time
from collections.abc import Iterator
from typing import Any

from kafka import KafkaConsumer, TopicPartition

from heapwatch_core.errors import UnavailableError

_STALL_SECONDS = 30


def offset_range(consumer: KafkaConsumer, partition: TopicPartition) -> range:
    """The offsets that the partition holds now."""
    return range(
        consumer.beginning_offsets([partition])[partition], consumer.end_offsets([partition])[partition]
    )


def fetches(consumer: KafkaConsumer, partition: TopicPartition, offsets: range) -> Iterator[list[Any]]:
    """The records at `offsets`, a fetch at a time. This takes over the consumer's assignment."""
    if not offsets:
        return
    consumer.assign([partition])
    consumer.seek(partition, offsets.start)
    deadline = time.monotonic() + _STALL_SECONDS
    while consumer.position(partition) < offsets.stop:
        if records := consumer.poll(timeout_ms=500, max_records=50_000).get(partition):
            yield [record for record in records if record.offset < offsets.stop]
            deadline = time.monotonic() + _STALL_SECONDS
        elif time.monotonic() > deadline:
            raise UnavailableError(f"Kafka gave no records of {partition.topic} for {_STALL_SECONDS} s")
    consumer.assign([])
