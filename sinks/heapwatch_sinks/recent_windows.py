"""Keeps each service's recent windows in Redis, as absolute values, so that writing twice is harmless."""

import json
import queue
from urllib.parse import quote

from redis import Redis

from heapwatch_core.aggregates.merge import merge_sql
from heapwatch_core.clock import MINUTE_NS, SECOND_NS
from heapwatch_sinks.history.store import History

RECENT_NS = 15 * MINUTE_NS


class RecentWindows:
    def __init__(self, history: History, redis: Redis, prefix: str) -> None:
        self._history, self._redis, self._prefix = history, redis, prefix
        self._changes: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._changed_from_ns: int | None = 0
        history.listeners.append(self._note_changes)

    def _note_changes(self, changed: list[tuple[str, int]]) -> None:
        for _, start_ns in changed:
            self._changes.put(start_ns)

    def write(self, now_ns: int) -> None:
        starts_ns = [self._changes.get() for _ in range(self._changes.qsize())]
        starts_ns += [] if self._changed_from_ns is None else [self._changed_from_ns]
        if not starts_ns:
            return
        self._changed_from_ns = max(min(starts_ns), now_ns - RECENT_NS)
        recent = "(FROM service_windows WHERE start_ns >= $from_ns)"
        rows = self._history.query(
            merge_sql(recent, ["service", "start_ns", "metric", "labels"]), from_ns=self._changed_from_ns
        )
        with self._redis.pipeline() as pipeline:
            for row in rows:
                key = (
                    f"{self._prefix}:service:{quote(row['service'], safe='')}:{row['start_ns'] // SECOND_NS}"
                )
                figures = {name: row[name] for name in ("count", "sum", "min", "max", "last")}
                pipeline.hset(key, row["metric"] + row["labels"], json.dumps(figures))
                pipeline.expireat(key, (row["start_ns"] + RECENT_NS) // SECOND_NS)
            pipeline.execute()
        self._changed_from_ns = None
