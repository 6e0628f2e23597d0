"""Keeps each service's recent windows in Redis, as absolute values, so that writing twice is harmless.

docs/feeds.md gives the key layout.
"""

import json
import threading
import uuid
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any
from urllib.parse import quote

from redis import Redis

from heapwatch_core import metrics
from heapwatch_core.aggregates.histogram import quantile
from heapwatch_core.aggregates.merge import merge_sql
from heapwatch_core.clock import MINUTE_NS, SECOND_NS
from heapwatch_core.errors import UnavailableError
from heapwatch_core.redis import redis_errors_explained
from heapwatch_sinks.history.store import History

FORMAT_VERSION = 1
# Less than the history keeps its narrowest windows.
RECENT_NS = 15 * MINUTE_NS
# Catching up goes newest first and in steps, so that memory stays small and new windows do not wait.
_MOST_WINDOWS_PER_WRITE = 2000

# A window only ever gains samples, so a server that is behind another must leave it alone.
_WRITE_WINDOW = """
local window, of_service, services = KEYS[1], KEYS[2], KEYS[3]
local service, start, life, oldest, samples = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
if tonumber(redis.call('HGET', window, 'samples') or 0) > tonumber(samples) then return end
redis.call('HSET', window, 'samples', samples)
for first = 6, #ARGV, 1000 do
    redis.call('HSET', window, unpack(ARGV, first, math.min(first + 999, #ARGV)))
end
redis.call('EXPIRE', window, start - oldest + 1)
redis.call('ZADD', of_service, start, window)
redis.call('ZADD', services, 'GT', start, service)
for _, index in ipairs({of_service, services}) do redis.call('EXPIRE', index, life) end
"""


class RecentWindows:
    def __init__(self, history: History, redis: Redis, prefix: str) -> None:
        self._history, self._redis, self._prefix = history, redis, prefix
        self._write_window = redis.register_script(_WRITE_WINDOW)
        self._lock = threading.Lock()
        self._changed: set[tuple[str, int]] = set()
        self._oldest_ns = 0
        # Redis holds the number of our last write. If it has another, it has lost some.
        self._writer_key = f"{prefix}:writer:{uuid.uuid4().hex}"
        self._writes = 0
        history.listeners.append(self._note_changes)

    def _note_changes(self, changed: Iterable[tuple[str, int]]) -> None:
        with self._lock:
            self._changed.update(window for window in changed if window[1] >= self._oldest_ns)

    def write(self, now_ns: int) -> None:
        with self._lock:
            self._oldest_ns = now_ns - RECENT_NS
            self._changed = {window for window in self._changed if window[1] >= self._oldest_ns}
        try:
            with redis_errors_explained(self._redis):
                if int(self._redis.get(self._writer_key) or -1) != self._writes:
                    self._note_all()
                self._write_changed()
        except UnavailableError:
            metrics.DELIVERIES.labels("redis", "failed").inc()
            raise

    def _note_all(self) -> None:
        windows = self._history.query(
            "SELECT DISTINCT service, start_ns FROM service_windows WHERE start_ns >= $from_ns",
            from_ns=self._oldest_ns,
        )
        self._note_changes((window["service"], window["start_ns"]) for window in windows)
        self._redis.set(self._writer_key, self._writes, ex=RECENT_NS // SECOND_NS)

    def _write_changed(self) -> None:
        with self._lock:
            windows = sorted(self._changed, key=lambda window: -window[1])[:_MOST_WINDOWS_PER_WRITE]
            self._changed.difference_update(windows)
        try:
            self._write(self._rows(windows) if windows else {})
        except BaseException:
            self._note_changes(windows)
            raise
        if windows:
            metrics.DELIVERIES.labels("redis", "ok").inc()

    def _rows(self, windows: list[tuple[str, int]]) -> dict[tuple[str, int], list[dict[str, Any]]]:
        chosen = """(
            FROM service_windows WHERE start_ns >= $from_ns AND (service, start_ns) IN (
                SELECT (unnest($services::VARCHAR[]), unnest($starts_ns::BIGINT[]))
            )
        )"""
        services, starts_ns = map(list, zip(*windows, strict=True))
        rows = defaultdict(list)
        for row in self._history.query(
            merge_sql(chosen, ["service", "start_ns", "metric", "labels"]),
            from_ns=min(starts_ns),
            services=services,
            starts_ns=starts_ns,
        ):
            rows[row["service"], row["start_ns"]].append(row)
        return rows

    def _write(self, windows: dict[tuple[str, int], list[dict[str, Any]]]) -> None:
        life, oldest = RECENT_NS // SECOND_NS, self._oldest_ns // SECOND_NS
        with self._redis.pipeline(transaction=False) as pipeline:
            for (service, start_ns), rows in windows.items():
                name, start = quote(service, safe=""), start_ns // SECOND_NS
                keys = [
                    f"{self._prefix}:{key}"
                    for key in (f"service:{name}:{start}", f"windows:{name}", "services")
                ]
                fields = ((row["metric"] + row["labels"], _figures(row)) for row in rows)
                samples = sum(row["count"] for row in rows)
                arguments = [name, start, life, oldest, samples, "format", FORMAT_VERSION, *chain(*fields)]
                self._write_window(keys, arguments, pipeline)
            pipeline.zremrangebyscore(f"{self._prefix}:services", "-inf", f"({oldest}")
            for name in {quote(service, safe="") for service, _ in windows}:
                pipeline.zremrangebyscore(f"{self._prefix}:windows:{name}", "-inf", f"({oldest}")
            # Counting up, and not setting, leaves a loss since the check visible to the next one.
            pipeline.incr(self._writer_key)
            pipeline.expire(self._writer_key, life)
            self._writes += 1
            pipeline.execute()


def _figures(row: dict[str, Any]) -> str:
    figures = {name: row[name] for name in ("count", "sum", "min", "max")}
    if row["buckets"]:
        for percent in (50, 90, 99):
            figures[f"p{percent}"] = quantile(
                row["buckets"], row["bucket_counts"], percent / 100, row["min"], row["max"]
            )
    return json.dumps(figures, separators=(",", ":"))
