"""One partition's state in Redis. Every write is a compare-and-set on its head."""

import json
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
from redis import Redis, RedisError, WatchError

from heapwatch_core.aggregates.rows import PROCESS_SCHEMA
from heapwatch_core.clock import DAY_NS, SECOND_NS
from heapwatch_core.errors import HeapwatchError
from heapwatch_streams.marks import Bounds
from heapwatch_streams.windows import LATENESS_HORIZON_NS

FORMAT_VERSION = 1
_MARK_DAYS = LATENESS_HORIZON_NS // DAY_NS + 2


class FencedError(Exception):
    """The head is not the one that this worker last wrote: another has claimed the partition."""


class Head(NamedTuple):
    format: int = FORMAT_VERSION
    # Unique to each claim. A counter would repeat once Redis came back with older data.
    epoch: int = 0
    commit: int = 0
    topic_id: str = ""
    offset: int = 0
    broker_time_ns: int = 0
    closed_until_ns: int = 0
    lineage: int = 0
    last_number: int = 0


class Held(NamedTuple):
    """The events of windows that are still open, their processes, and the last commit's messages."""

    samples: list[pa.Table]
    processes: pa.Table
    outbox: list[bytes]


class RedisState:
    def __init__(self, redis: Redis, prefix: str, partition: int) -> None:
        self._redis: Any = redis
        self._prefix = f"{prefix}:partition:{partition}"
        self._head_key = f"{self._prefix}:head"
        self._held_key = f"{self._prefix}:held"
        self._head_text: bytes | None = None
        self.head = Head()

    def claim(self) -> Held:
        """Takes the partition over, so that no earlier owner can commit, and gives what that one held."""
        self._head_text = self._redis.get(self._head_key)
        stored = json.loads(self._head_text) if self._head_text else {}
        if stored.get("format", 0) > FORMAT_VERSION:
            raise HeapwatchError(f"{self._head_key} in Redis was written by a newer heapwatch: upgrade")
        head = Head(**stored)._replace(epoch=time.time_ns())
        [streams] = self._swap(head, [("LRANGE", self._held_key, 0, -1)])
        if not streams:
            return Held([], PROCESS_SCHEMA.empty_table(), [])
        outbox, processes, *samples = (pa.ipc.open_stream(stream).read_all() for stream in streams)
        return Held(samples, processes, outbox["message"].to_pylist())

    def commit(self, head: Head, held: Held, marks: Mapping[int, Bounds]) -> None:
        outbox = pa.table({"message": pa.array(held.outbox, pa.large_binary())})
        streams = map(_stream_of, [outbox, held.processes, *held.samples])
        commands: list[Sequence[Any]] = [("UNLINK", self._held_key), ("RPUSH", self._held_key, *streams)]
        if marks:
            # A hash for each day expires whole, once all that it marks is too late to be counted again.
            key = self._marks_key(head.broker_time_ns // DAY_NS)
            fields = [text for segment, bounds in marks.items() for text in (b"%d" % segment, b"%r" % bounds)]
            commands += [("HSET", key, *fields), ("EXPIRE", key, (_MARK_DAYS - 1) * DAY_NS // SECOND_NS)]
        self._swap(head._replace(commit=head.commit + 1), commands)

    def confirm_owner(self) -> None:
        if self._redis.get(self._head_key) != self._head_text:
            raise FencedError

    def load_marks(self, segments: Sequence[int]) -> Mapping[int, Bounds]:
        last_day = self.head.broker_time_ns // DAY_NS
        keys = [self._marks_key(last_day - days_back) for days_back in range(_MARK_DAYS)]
        with self._redis.pipeline(transaction=False) as pipeline:
            for key in keys:
                pipeline.exists(key)
            keys = [key for key, exists in zip(keys, pipeline.execute(), strict=True) if exists]
        found: dict[int, Bounds] = {}
        for key in keys:
            if missing := [segment for segment in segments if segment not in found]:
                stored = zip(missing, self._redis.hmget(key, missing), strict=True)
                found |= {segment: json.loads(bounds) for segment, bounds in stored if bounds}
        return found

    def _marks_key(self, day: int) -> str:
        return f"{self._prefix}:marks:{day}"

    def _swap(self, head: Head, commands: Sequence[Sequence[Any]]) -> list[Any]:
        head_text = json.dumps(head._asdict()).encode()
        try:
            with self._redis.pipeline() as pipeline:
                pipeline.watch(self._head_key)
                if pipeline.get(self._head_key) != self._head_text:
                    raise FencedError
                pipeline.multi()
                for command in [*commands, ("SET", self._head_key, head_text)]:
                    pipeline.execute_command(*command)
                replies: list[Any] = pipeline.execute()
        except WatchError as error:
            # redis-py raises it for a lost connection too.
            raise error.__context__ if isinstance(error.__context__, RedisError) else FencedError from None
        self.head, self._head_text = head, head_text
        return replies[:-1]


def _stream_of(table: pa.Table) -> memoryview:
    # Compressing costs less than Redis would spend on taking the bytes in and syncing them.
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return memoryview(sink.getvalue())
