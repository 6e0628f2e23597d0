"""Counts what a source lost, and reports it as events."""

from collections import Counter
from collections.abc import Iterator

from heapwatch_core import metrics
from heapwatch_producers.live.source import PolledChannel
from heapwatch_schemas.envelope import PIPELINE, Batch, Process
from heapwatch_schemas.events import Skipped


class Losses:
    def __init__(self, source: str) -> None:
        self._source = source
        self._unreported: Counter[str] = Counter()
        self._last_ns = 0

    def count(self, reason: str, records: int = 1) -> None:
        metrics.DROPPED.labels(reason).inc(records)
        self._unreported[reason] += records

    def report(self, process: Process | None, now_ns: int) -> Iterator[Batch]:
        if self._unreported:
            self._last_ns = position = max(now_ns, self._last_ns + 1)
            skips = [Skipped(position, now_ns, "wall", *loss) for loss in self._unreported.items()]
            self._unreported.clear()
            yield PolledChannel(process or PIPELINE, f"losses:{self._source}", position - 1).batch(skips)
