"""The worker's commits on real Kafka and Redis, stepped by hand so that each fault lands where it hurts."""

import copy
import io
import json
import random
import time
from contextlib import ExitStack, closing

import fastavro
import pytest
from kafka import TopicPartition

from heapwatch_core import kafka
from heapwatch_core.clock import SECOND_NS
from heapwatch_core.directory import Directory
from heapwatch_core.errors import HeapwatchError
from heapwatch_core.topics import describe_topic
from heapwatch_schemas.catalog import events_in, message_schema
from heapwatch_streams import partition, window_messages
from heapwatch_streams.worker import Fetched, Worker
from tests.support.envelopes import Published, create_topics, envelope, publish
from tests.support.processes import eventually, heapwatch
from tests.support.reference import random_batches, reference_fold


class Rig:
    def __init__(self, fleet, cleanups):
        self.fleet, self._cleanups = fleet, cleanups
        fleet.values["partitions"] = 1
        create_topics(fleet)
        self.published = cleanups.enter_context(closing(Published(fleet)))
        self.admin = cleanups.enter_context(closing(kafka.admin_client(fleet.settings)))
        self.redis, self.chance, self.truth = fleet.redis(decode=False), random.Random(5), []

    def worker(self):
        worker = Worker(self.fleet.settings)
        self._cleanups.callback(worker.close)
        worker.step({0}, {})
        return worker

    def send(self, *, counted=True):
        """Some of the events are late, and some are in windows that stay open for a while."""
        batches = random_batches(self.chance, time.time_ns() + SECOND_NS, processes=2, records=20)
        self.truth += batches if counted else []
        publish(self.fleet, [envelope([batch]) for batch in batches])
        return batches

    def turn(self, worker):
        fetched = {}
        for number, offset in worker.read_offsets().items():
            held = worker.broker.event_offsets(number)
            unread = range(max(offset, held.start), held.stop)
            records = [
                record for records in worker.broker.event_fetches(number, unread) for record in records
            ]
            fetched[number] = Fetched(offset, records, held.stop)
        worker.step({0}, fetched)

    def run_until_committed(self, worker):
        end = worker.broker.event_offsets(0).stop
        eventually(lambda: self.turn(worker) or worker.committed_offsets() == {0: end})

    def assert_exact(self, worker):
        self.run_until_committed(worker)
        expected = reference_fold(self.truth, SECOND_NS)
        # Windows that are still open could hold a surplus.
        eventually(lambda: self.turn(worker) or self.redis.llen(self.key("held")) == 2)
        eventually(lambda: self.published.rows().keys() >= expected.keys())
        assert self.published.rows() == expected

    def key(self, name):
        return f"{self.fleet.values['redis_prefix']}:partition:0:{name}"

    def snapshot(self):
        return {key: self.redis.dump(key) for key in self.redis.keys(self.key("*"))}

    def restore(self, snapshot):
        self.redis.delete(*self.snapshot())
        for key, dumped in snapshot.items():
            self.redis.restore(key, 0, dumped)


@pytest.fixture
def rig(fleet):
    with ExitStack() as cleanups:
        yield Rig(fleet, cleanups)


def dying_after(count, publish_windows):
    def publish_some(partition, messages):
        publish_windows(partition, messages[:count])
        raise InterruptedError

    return publish_some


def test_a_frozen_worker_cannot_commit_after_its_partition_moved(rig):
    frozen = rig.worker()
    rig.send()
    rig.run_until_committed(frozen)
    rig.send()
    successor = rig.worker()
    rig.run_until_committed(successor)
    eventually(lambda: rig.turn(frozen) or not frozen.read_offsets())
    rig.assert_exact(successor)


def test_a_commit_that_was_half_published_is_finished_by_the_next_owner(rig, monkeypatch):
    monkeypatch.setattr(window_messages, "MAX_MESSAGE_BYTES", 2000)
    dying = rig.worker()
    dying.broker.publish_windows = dying_after(2, dying.broker.publish_windows)
    rig.send()
    with pytest.raises(InterruptedError):
        rig.run_until_committed(dying)
    assert len(rig.fleet.records("windows")) == 2
    assert rig.published.rows() == {}
    rig.assert_exact(rig.worker())


@pytest.mark.parametrize("comes_back", ["empty", "older"])
def test_redis_that_lost_commits_stops_the_worker_and_the_named_command_recovers(
    rig, comes_back, monkeypatch
):
    worker = rig.worker()
    early = rig.send()
    rig.run_until_committed(worker)
    snapshot = rig.snapshot() if comes_back == "older" else {}
    rig.send()
    rig.run_until_committed(worker)
    # Its last commit is half published, and the other half goes with Redis.
    monkeypatch.setattr(window_messages, "MAX_MESSAGE_BYTES", 2000)
    worker.broker.publish_windows = dying_after(1, worker.broker.publish_windows)
    rig.send()
    with pytest.raises(InterruptedError):
        rig.run_until_committed(worker)
    rig.restore(snapshot)

    with pytest.raises(HeapwatchError, match="heapwatch worker --recover"):
        rig.worker()
    assert heapwatch("worker", "--recover", **rig.fleet.variables).returncode == 0
    publish(rig.fleet, [envelope(early)])
    rig.assert_exact(rig.worker())


def test_messages_lost_to_retention_are_counted(rig):
    worker = rig.worker()
    lost = rig.send(counted=False)
    rig.send()
    rig.admin.delete_records({TopicPartition(rig.fleet.values["events_topic"], 0): len(lost)})
    rig.assert_exact(worker)
    assert rig.published.losses() == {"messages lost to retention": len(lost)}


def test_a_recreated_topic_is_noticed_and_read_from_its_start(rig):
    early = rig.send()
    rig.run_until_committed(rig.worker())
    rig.admin.delete_topics([rig.fleet.values["events_topic"]])
    eventually(lambda: describe_topic(rig.admin, rig.fleet.values["events_topic"]) is None)
    rig.send()
    rig.send()
    publish(rig.fleet, [envelope(early)])
    rig.assert_exact(rig.worker())
    assert rig.published.losses() == {"events topic recreated or truncated": 1}


def test_a_bad_message_goes_to_the_dead_letters_with_its_reason(rig):
    publish(rig.fleet, [b"not an envelope"])
    rig.send()
    rig.assert_exact(rig.worker())
    [letter] = rig.fleet.records("dead_letter")
    assert (letter.value, dict(letter.headers)["heapwatch.reason"]) == (b"not an envelope", b"no Avro header")
    assert rig.published.losses() == {"bad message: no Avro header": 1}


def test_a_server_counts_window_messages_that_it_never_saw(rig):
    worker = rig.worker()
    rig.send()
    rig.assert_exact(worker)
    seen = len(rig.fleet.records("windows"))
    rig.published.close()
    rig.send()
    rig.run_until_committed(worker)
    published = len(rig.fleet.records("windows"))
    rig.admin.delete_records({TopicPartition(rig.fleet.values["windows_topic"], 0): published})
    rig.send()
    rig.run_until_committed(worker)
    assert eventually(lambda: rig.published.losses() or False) == {"window messages lost": published - seen}


def test_older_and_newer_agents_run_beside_this_one(rig):
    older, newer = (copy.deepcopy(message_schema("Envelope")) for _ in range(2))
    events_in(older)["GcPause"]["fields"][:] = [
        field for field in events_in(older)["GcPause"]["fields"] if field["name"] != "failure"
    ]
    stamp = events_in(newer)["GcPause"]["fields"][:3]
    threads = {
        "type": "record",
        "name": "Threads",
        "fields": [*stamp, {"name": "live", "type": "long", "fold": "summary"}],
    }
    newer["fields"][0]["type"]["items"]["fields"].append(
        {"name": "Threads", "type": {"type": "array", "items": threads}, "default": []}
    )
    worker = rig.worker()
    rig.send()
    for schema in (older, newer):
        batches = random_batches(rig.chance, time.time_ns(), processes=1, records=20)
        rig.truth += batches
        records = [batch.as_record() for batch in batches]
        records[0]["Threads"] = [{"position": 1, "time": time.time_ns(), "clock": "wall", "live": 42}]
        body = io.BytesIO()
        fastavro.schemaless_writer(body, json.loads(json.dumps(schema)), {"batches": records})
        header = Directory(rig.fleet.settings).announce_schema(schema, rig.fleet.values["events_topic"])
        publish(rig.fleet, [header + body.getvalue()])

    def check():
        rig.turn(worker)
        rows = rig.published.rows()
        assert [rows.pop(key)[1] for key in list(rows) if key[1] == "Threads.live"] == [42]
        assert rows == reference_fold(rig.truth, SECOND_NS)

    eventually(check)


@pytest.mark.parametrize("missing", ["processes", "series"])
def test_a_server_counts_a_commit_that_contradicts_itself_and_goes_on(rig, missing):
    worker = rig.worker()
    encode = worker.broker.window_encoder.encode
    worker.broker.window_encoder.encode = lambda parts, *heading: encode(
        parts._replace(**{missing: getattr(parts, missing)[:0]}), *heading
    )
    publish(rig.fleet, [envelope(random_batches(rig.chance, time.time_ns() - 60 * SECOND_NS, 1, 5))])
    rig.run_until_committed(worker)
    rig.send()
    rig.assert_exact(rig.worker())
    assert rig.published.losses() == {"bad message on the windows topic": 1}


def test_a_flood_of_late_events_is_committed_before_the_window_ends(rig, monkeypatch):
    monkeypatch.setattr(partition, "_MOST_LATE_EVENTS", 30)
    rig.fleet.values["window_seconds"] = 60
    worker = rig.worker()
    for _ in range(3):
        late = random_batches(rig.chance, time.time_ns() - 3600 * SECOND_NS, processes=2, records=20)
        rig.truth += late
        publish(rig.fleet, [envelope(late)])
        rig.turn(worker)
        assert worker.committed_offsets() == worker.read_offsets()
    eventually(lambda: rig.published.rows() == reference_fold(rig.truth, 60 * SECOND_NS))
