"""Rebuilds from Kafka the state that Redis has lost."""

import logging
import time
from contextlib import closing

from heapwatch_core.kafka import errors_explained
from heapwatch_core.redis import redis_errors_explained
from heapwatch_streams.partition import Partition
from heapwatch_streams.settings import WorkerSettings
from heapwatch_streams.window_messages import Heading
from heapwatch_streams.worker import Worker

_log = logging.getLogger(__name__)


def recover_partitions(settings: WorkerSettings) -> None:
    """No worker may be running. It is safe to run again after it was interrupted."""
    with (
        errors_explained(settings),
        closing(Worker(settings)) as worker,
        redis_errors_explained(worker.redis),
    ):
        broker = worker.broker
        topic = broker.events_topic()
        for number in range(topic.partitions):
            partition = worker.claim(number)
            head, published = partition.head, broker.last_published(number)
            if published and (published.lineage, published.number) > (head.lineage, head.last_number):
                _replay(worker, partition, published, topic.id)
                _log.info("rebuilt partition %d up to offset %d", number, published.events_offset)


def _replay(worker: Worker, partition: Partition, published: Heading, topic_id: str) -> None:
    """Reads the events that the published windows cover, for their marks and for what was still open."""
    held = worker.broker.event_offsets(partition.number)
    start = partition.head.offset if partition.head.topic_id == topic_id else 0
    offsets = range(max(start, held.start), min(published.events_offset, held.stop))
    partition.windows.discard(published.closed_until_ns)
    for records in filter(None, worker.broker.event_fetches(partition.number, offsets)):
        partition.take(records)
        partition.windows.discard(published.closed_until_ns)
    partition.head = partition.head._replace(
        topic_id=topic_id,
        offset=published.events_offset,
        closed_until_ns=published.closed_until_ns,
        lineage=max(time.time_ns(), published.lineage + 1),
        last_number=published.number,
    )
    partition.save(outbox=[])
