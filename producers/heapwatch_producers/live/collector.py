"""Everything that is read on one host, as one source."""

from collections.abc import Callable, Sequence
from pathlib import Path

from heapwatch_core import metrics
from heapwatch_producers.live.host import Host
from heapwatch_producers.live.settings import CollectorSettings
from heapwatch_producers.live.source import Source
from heapwatch_producers.reading.capping import capped
from heapwatch_producers.runtimes import runtime_modules
from heapwatch_schemas.envelope import Batch


class Collector:
    def __init__(self, settings: CollectorSettings, state_folder: Path, extra: Sequence[Source] = ()) -> None:
        host = Host(settings, state_folder)
        found = [source for module in runtime_modules("live") for source in module.sources(host)]
        self._sources: list[Source] = [*found, host.files, *extra]

    def collect(self, now_ns: int, deliver: Callable[[list[Batch]], None]) -> None:
        """Hands what is new to `deliver`, which returns only once it is safe on disk."""
        batches = [capped(batch) for source in self._sources for batch in source.poll(now_ns)]
        metrics.EVENTS_READ.inc(sum(len(batch.events) for batch in batches))
        deliver(batches)
