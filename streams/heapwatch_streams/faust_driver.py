"""Faust's aiokafka driver, changed to hand whole fetches to the worker. All use of private API is here.

Faust's own streams cost about 90 µs a message, drop what they have queued at a rebalance, and resume from
Kafka's committed offsets. Ours are in Redis, so each fetch is told where to read from.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any

import aiokafka.util
from aiokafka import TopicPartition
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import IllegalStateError, KafkaError
from faust.types import TP, Message

from heapwatch_streams.worker import Fetched

# Faust's driver imports this name, which aiokafka 0.15 dropped. It calls it only for a fixed API version.
aiokafka.util.parse_kafka_version = None
from faust.transport.drivers import aiokafka as driver  # noqa: E402

_FETCH_WAIT_SECONDS = 0.3
# Faust would log its services' every step under this module's name, and so at our level.
_faust_log = logging.getLogger("faust.heapwatch")

# The parser's own records have all that we read. Copying each took a quarter of a small message's time.
PartitionRecords._consumer_record = lambda self, partition, record: record


class ConsumerThread(driver.AIOKafkaConsumerThread):
    logger = _faust_log

    async def seek_to_committed(self) -> Mapping[TP, int]:
        return {}

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would warn that its own streams are idle."""

    async def fetch_from(self, offsets: Mapping[TopicPartition, int]) -> dict[int, Fetched]:
        consumer = self._ensure_consumer()
        try:
            for partition, offset in offsets.items():
                if await asyncio.wait_for(consumer.position(partition), 5) != offset:
                    consumer.seek(partition, offset)
            records = await self._fetch_records(consumer, set(offsets), _FETCH_WAIT_SECONDS)
            return {
                partition.partition: Fetched(
                    offset, records.get(partition, []), consumer.highwater(partition)
                )
                for partition, offset in offsets.items()
            }
        except IllegalStateError, AssertionError, TimeoutError:
            # aiokafka raises the first two for a partition that a rebalance has just taken away.
            return {}

    async def mirror(self, offsets: Mapping[TopicPartition, int]) -> None:
        try:
            await asyncio.wait_for(self._ensure_consumer().commit(offsets), 2)
        except (KafkaError, TimeoutError) as error:
            self.log.info("offsets were not mirrored this time: %r", error)


class Consumer(driver.Consumer):
    logger = _faust_log
    _thread: ConsumerThread
    # Called again and again while Faust lets records flow.
    on_turn: Callable[[Consumer], Awaitable[None]]

    def _new_consumer_thread(self) -> ConsumerThread:
        return ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
        if not self.flow_active:
            await self.wait(self.can_resume_flow)  # type: ignore[arg-type]
        if not self.should_stop:
            await self.on_turn(self)
        nothing: list[tuple[TP, Message]] = []
        for message in nothing:
            yield message

    def group_error(self) -> BaseException | None:
        """After one, aiokafka stays outside the group until it is asked for it, and Faust never asks."""
        coordinator = getattr(self._thread._consumer, "_coordinator", None)
        return getattr(coordinator, "_pending_exception", None)

    def assigned_partitions(self) -> set[int]:
        return {partition.partition for partition in self.assignment()}

    async def fetch_from(self, topic: str, offsets: Mapping[int, int]) -> dict[int, Fetched]:
        fetched: dict[int, Fetched] = await self._in_thread(self._thread.fetch_from, topic, offsets)
        return fetched

    async def mirror(self, topic: str, offsets: Mapping[int, int]) -> None:
        """Commits offsets to Kafka as well, only so that lag tools have something to show."""
        await self._in_thread(self._thread.mirror, topic, offsets)

    async def _in_thread(self, method: Any, topic: str, offsets: Mapping[int, int]) -> Any:
        by_partition = {TopicPartition(topic, number): offset for number, offset in offsets.items()}
        return await self._thread.call_thread(method, by_partition)


class Transport(driver.Transport):
    Consumer = Consumer
