"""Publishes made-up batches, and reads back what the workers made of them."""

import time
from contextlib import closing

from heapwatch_core import kafka
from heapwatch_core.aggregates.merge import merge_sql
from heapwatch_core.topics import ensure_topic, topic_shapes
from heapwatch_schemas.catalog import message_schema
from heapwatch_schemas.framing import encode_record, single_object_header
from heapwatch_sinks.history.store import History
from heapwatch_streams.window_reader import WindowReader
from tests.support.reference import comparable

HEADER = single_object_header(message_schema("Envelope"))


def envelope(batches):
    return HEADER + encode_record("Envelope", {"batches": [batch.as_record() for batch in batches]})


def create_topics(fleet):
    shapes = topic_shapes(fleet.settings)
    with closing(kafka.admin_client(fleet.settings)) as admin:
        for name in shapes:
            ensure_topic(admin, name, shapes)


def publish(fleet, messages, partition=0, topic="events"):
    create_topics(fleet)
    with closing(kafka.producer(fleet.settings)) as producer:
        sent = [
            producer.send(fleet.values[f"{topic}_topic"], value, partition=partition) for value in messages
        ]
        for acknowledgement in sent:
            acknowledgement.get()


class Published:
    """The windows topic, as a server would store it."""

    def __init__(self, fleet):
        self.history = History()
        self._settings, self._reader = fleet.settings, None

    def close(self):
        """The next look starts a new reader from the stored places, as a restarted server does."""
        if self._reader:
            self._reader.close()
        self._reader = None

    def _catch_up(self):
        self._reader = self._reader or WindowReader(self._settings, self.history.progress("places"))
        parts, places = self._reader.read(time.time_ns())
        self.history.store(parts, {"places": places})

    def rows(self):
        self._catch_up()
        of_processes = "(FROM windows WHERE process_id != 0)"
        return comparable(
            self.history.query(merge_sql(of_processes, ["process_id", "metric", "labels", "start_ns"]))
        )

    def losses(self):
        self._catch_up()
        rows = self.history.query(
            """SELECT labels->>'reason' AS reason, sum(sum) AS records
            FROM windows WHERE process_id = 0 GROUP BY ALL"""
        )
        return {row["reason"]: row["records"] for row in rows}
