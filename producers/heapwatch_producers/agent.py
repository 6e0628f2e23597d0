"""The agent: collects into the spool, and publishes from it."""

from functools import partial
from pathlib import Path

from heapwatch_core.own_memory import return_freed_memory
from heapwatch_core.settings import KafkaSettings
from heapwatch_core.tasks import Task
from heapwatch_producers.live.collector import Collector
from heapwatch_producers.live.settings import CollectorSettings
from heapwatch_producers.live.standard_input import StandardInput
from heapwatch_producers.publishing import Publisher
from heapwatch_producers.spool import Spool


class Agent:
    """Raises DiskFullError if the disk is too full to open its state."""

    def __init__(
        self, settings: CollectorSettings, kafka: KafkaSettings, state_folder: Path, *, reads_input: bool
    ) -> None:
        self._spool = Spool(state_folder, settings.spool_max_bytes)
        try:
            publisher = Publisher(kafka, self._spool)
            self._collector = Collector(settings, state_folder)
        except BaseException:
            self._spool.close()
            raise
        self._input = StandardInput(self._collector.host) if reads_input else None
        self._is_read = self._is_collecting = False
        self.tasks = [
            Task("collect", 1, self._collect),
            Task("publish", 0, lambda _: publisher.publish()),
            Task("trim", 30, lambda _: return_freed_memory()),
        ]

    @property
    def is_done(self) -> bool:
        """Whether standard input has ended, and Kafka has all of it."""
        return self._is_read and not self._spool.size_bytes

    def close(self) -> None:
        """For when the tasks have been told to stop. One that is stuck is left as it is."""
        if not self._is_collecting:
            self._collector.close()

    def _collect(self, now_ns: int) -> None:
        if self._is_read:
            return
        self._is_collecting = True
        try:
            if self._input:
                self._input.prepare()
            self._collector.collect(now_ns, partial(self._spool.add, self._collector.host.settings.host))
            self._is_read = bool(self._input and self._input.is_finished())
        finally:
            self._is_collecting = False
