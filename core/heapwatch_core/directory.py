"""What the roles of one fleet must agree on: the schemas in use, and how hosts map to partitions.

Both are kept on the compacted catalog topic, so a worker can read an agent that is newer than itself.
"""

import json
from contextlib import closing

from kafka import TopicPartition

from heapwatch_core import kafka
from heapwatch_core.partition_log import fetches, offset_range
from heapwatch_core.settings import KafkaSettings
from heapwatch_core.topics import TopicFacts
from heapwatch_schemas.catalog import Schema, message_schema
from heapwatch_schemas.framing import single_object_header


class Directory:
    """Its methods block on Kafka the first time that they are asked something. The topic must exist."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._entries: dict[str, bytes] = {}
        self._read_offset = 0

    def announce(self, schema_name: str, topic: str) -> bytes:
        """Makes one of our schemas known to the readers of `topic`, and gives the header that names it."""
        schema = message_schema(schema_name)
        header = single_object_header(schema)
        self._record(f"schema:{header.hex()}", json.dumps(schema).encode())
        return header

    def writer_schema(self, header: bytes) -> Schema | None:
        """The schema that a message's header names, or None if nobody announced it."""
        key = f"schema:{header.hex()}"
        if key not in self._entries:
            self._catch_up()
        return json.loads(self._entries[key]) if key in self._entries else None

    def routing_count(self, events_topic: TopicFacts) -> int:
        """The topic's partition count when it was first used. Partitions added later would move hosts."""
        return int(self._record(f"partitions:{events_topic.id}", b"%d" % events_topic.partitions))

    def _record(self, key: str, value: bytes) -> bytes:
        """The first value that anyone recorded under `key`."""
        if key not in self._entries:
            self._catch_up()
        if key not in self._entries:
            with closing(kafka.producer(self._settings)) as producer:
                producer.send(self._settings.catalog_topic, value, key.encode(), partition=0).get()
            self._catch_up()
        return self._entries[key]

    def _catch_up(self) -> None:
        partition = TopicPartition(self._settings.catalog_topic, 0)
        with closing(kafka.consumer(self._settings)) as consumer:
            held = offset_range(consumer, partition)
            unread = range(self._read_offset, held.stop) if self._read_offset in held else held
            for records in fetches(consumer, partition, unread):
                for record in records:
                    if record.key and record.value:
                        self._entries.setdefault(record.key.decode(errors="replace"), record.value)
            self._read_offset = max(held.stop - 1, 0)
