"""What the roles of one fleet must agree on: the schemas in use, and how hosts map to partitions.

Both are kept on the compacted catalog topic, so a worker can read an agent that is newer than itself.
Where a registry is set, the schemas are kept there instead.
"""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager

from kafka import TopicPartition

from heapwatch_core import kafka
from heapwatch_core.errors import HeapwatchError, UnavailableError
from heapwatch_core.partition_log import fetches, offset_range
from heapwatch_core.secrets import secret_text
from heapwatch_core.sending import Outgoing, Sender
from heapwatch_core.settings import KafkaSettings
from heapwatch_core.tls import tls_context
from heapwatch_core.topics import TopicFacts
from heapwatch_schemas.catalog import Schema, message_schema
from heapwatch_schemas.framing import CONFLUENT_MARK, single_object_header

# Lazy: an agent with no registry carries no HTTP client.
lazy from heapwatch_schemas.registry import Registry, RegistryError


@contextmanager
def registry_of(settings: KafkaSettings) -> Iterator[Registry]:
    if not settings.registry_url:
        raise HeapwatchError("no schema registry is set: set HEAPWATCH_REGISTRY_URL")
    password = secret_text(settings.registry_password, settings.registry_password_file)
    credentials = (settings.registry_username or "", password) if password else None
    try:
        yield Registry(settings.registry_url, credentials, tls_context(settings.registry_ca_file))
    except RegistryError as error:
        raise (UnavailableError if error.temporary else HeapwatchError)(str(error)) from error


class Directory:
    """Its methods block the first time that they are asked something. The catalog topic must exist."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._entries: dict[str, bytes] = {}

    def announce(self, schema_name: str, topic: str) -> bytes:
        """Makes one of our schemas known to the readers of `topic`, and gives the header that names it."""
        return self.announce_schema(message_schema(schema_name), topic)

    def announce_schema(self, schema: Schema, topic: str) -> bytes:
        if self._settings.registry_url:
            with registry_of(self._settings) as registry:
                return CONFLUENT_MARK + registry.register(topic, schema).to_bytes(4)
        header = single_object_header(schema)
        self._record(f"schema:{header.hex()}", json.dumps(schema).encode())
        return header

    def writer_schemas(self, headers: set[bytes]) -> dict[bytes, Schema]:
        """The schemas that these message headers name, leaving out those that nobody announced."""
        keys = {header: f"schema:{header.hex()}" for header in headers}
        for header, key in keys.items():
            if header.startswith(CONFLUENT_MARK) and self._settings.registry_url:
                with registry_of(self._settings) as registry:
                    self._entries[key] = (registry.schema(int.from_bytes(header[1:])) or "").encode()
        if not self._entries.keys() >= set(keys.values()):
            self._read_catalog()
        schemas = {header: _parsed(self._entries.get(key, b"")) for header, key in keys.items()}
        return {header: schema for header, schema in schemas.items() if schema}

    def routing_count(self, events_topic: TopicFacts) -> int:
        """The topic's partition count when it was first used. Partitions added later would move hosts."""
        return int(self._record(f"partitions:{events_topic.id}", b"%d" % events_topic.partitions))

    def _record(self, key: str, value: bytes) -> bytes:
        """The first value that anyone recorded under `key`."""
        if key not in self._entries:
            self._read_catalog()
        if key not in self._entries:
            with closing(Sender(self._settings)) as sender:
                sender.send(self._settings.catalog_topic, [Outgoing(value, key.encode(), partition=0)])
            self._read_catalog()
        return self._entries[key]

    def _read_catalog(self) -> None:
        partition = TopicPartition(self._settings.catalog_topic, 0)
        with closing(kafka.consumer(self._settings)) as consumer:
            for records in fetches(consumer, partition, offset_range(consumer, partition)):
                for record in records:
                    if record.key and record.value:
                        self._entries.setdefault(record.key.decode(errors="replace"), record.value)


def _parsed(text: bytes) -> Schema | None:
    try:
        schema = json.loads(text)
    except ValueError, RecursionError:
        return None
    return schema if isinstance(schema, dict) else None
