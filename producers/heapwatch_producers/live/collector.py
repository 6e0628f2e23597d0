"""Everything that is read on one host, as one source."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path

from heapwatch_core import metrics
from heapwatch_producers.live.host import Host
from heapwatch_producers.live.losses import Losses
from heapwatch_producers.live.settings import CollectorSettings
from heapwatch_producers.live.source import Source
from heapwatch_producers.reading.capping import capped
from heapwatch_producers.reading.limits import all_within_limits
from heapwatch_producers.runtimes import runtime_modules
from heapwatch_schemas.envelope import Batch

type Deliver = Callable[[list[Batch]], None]

MISSED_POLL = "poll missed while the spool or the disk was full"
# A backlog is read for this long in each call, so that the polled sources keep their pace.
_CATCH_UP_SECONDS = 0.9

_log = logging.getLogger(__name__)


class Collector:
    def __init__(self, settings: CollectorSettings, state_folder: Path, extra: Sequence[Source] = ()) -> None:
        self.host = Host(settings, state_folder)
        found = [source for module in runtime_modules("live") for source in module.sources(self.host)]
        self._sources: list[Source] = [*found, *extra]
        self._undelivered: list[Batch] = []
        self._losses = Losses(f"collector:{self.host.settings.host}")
        self._failing: set[int] = set()

    @property
    def is_behind(self) -> bool:
        return self.host.files.is_behind or bool(self._undelivered)

    def collect(self, now_ns: int, deliver: Deliver) -> None:
        """Hands what is new to `deliver`, which returns only once it is safe on disk.

        If that raises, so does this. The same batches are offered until they are taken, and no more read.
        """
        host, began = self.host, time.monotonic()
        host.processes.notice_exits(now_ns)
        if self._undelivered:
            try:
                self._hand_over([], now_ns, deliver)
            except Exception:
                self._losses.count(MISSED_POLL)
                host.files.keep_track(now_ns)
                raise
        host.files.prepare(now_ns)
        self._hand_over(list(self._poll(now_ns)), now_ns, deliver)
        while host.files.is_behind and (spent := time.monotonic() - began) < _CATCH_UP_SECONDS:
            later_ns = now_ns + int(spent * 1e9)
            self._hand_over(list(host.files.poll(later_ns, only_behind=True)), later_ns, deliver)

    def close(self) -> None:
        """Saves how far each file was delivered, which otherwise happens every few seconds."""
        if not self._undelivered:
            self.host.save(time.time_ns(), has_news=True, everything=True)
        self.host.close()

    def _poll(self, now_ns: int) -> Iterator[Batch]:
        # Logs come first: where a log and another channel tell of the same collection, the log owns it.
        yield from self.host.files.poll(now_ns)
        for index, source in enumerate(self._sources):
            try:
                yield from source.poll(now_ns)
                self._failing.discard(index)
            except Exception:
                metrics.TASK_ERRORS.labels(type(source).__name__).inc()
                if index not in self._failing:
                    _log.exception("%s failed, and will be tried again", type(source).__name__)
                self._failing.add(index)
        yield from self.host.processes.poll(now_ns, self.host.files.still_read())
        yield from self._losses.report(None, now_ns)

    def _hand_over(self, batches: list[Batch], now_ns: int, deliver: Deliver) -> None:
        if batches:
            limited = all_within_limits([capped(self._current(batch)) for batch in batches if batch.events])
            self._undelivered += [_on_the_wall(batch, now_ns) for batch in limited]
            metrics.EVENTS_READ.inc(sum(len(batch.events) for batch in batches))
        has_news = bool(self._undelivered)
        if has_news:
            deliver(self._undelivered)
            self._undelivered = []
        # A crash here repeats these batches after the restart, and the marks discard them.
        self.host.save(now_ns, has_news=has_news)

    def _current(self, batch: Batch) -> Batch:
        """A local process has one description in all its channels, and labels can come to it late."""
        local = self.host.processes.get(batch.process.id)
        if local is None or batch.process is local.process:
            return batch
        return batch._replace(
            process=local.process._replace(labels=batch.process.labels | local.process.labels)
        )


def _on_the_wall(batch: Batch, now_ns: int) -> Batch:
    """An event with an impossible time has left a skip with none."""
    if None not in map(attrgetter("time"), batch.events):
        return batch
    events = [e._replace(time=now_ns, clock="wall") if e.time is None else e for e in batch.events]
    return batch._replace(events=events)
