"""Recurring work. Each task has a thread of its own, so one that is slow or failing holds up no other."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from heapwatch_core import metrics
from heapwatch_core.errors import HeapwatchError, UnavailableError

_log = logging.getLogger(__name__)
_RETRY_SECONDS = 1.0
_STOP_SECONDS = 10.0


class Task(NamedTuple):
    """`run` is given the time in nanoseconds. It is tried again after any error but a HeapwatchError.

    An UnavailableError is tried again too. Any other HeapwatchError stops the role, with its message.
    """

    name: str
    period_seconds: float
    run: Callable[[int], object]


class Supervisor:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        # The last error of each task whose last run failed.
        self.failing: dict[str, str] = {}
        self._fatal: HeapwatchError | None = None

    def health(self) -> dict[str, str | list[str]]:
        """A failing task means that another service is down, which no restart of this role would mend."""
        return {"status": "degraded" if self.failing else "ok", "failing": sorted(self.failing)}

    @contextmanager
    def running(self, tasks: Sequence[Task]) -> Iterator[None]:
        threads = [
            threading.Thread(target=self._repeat, args=[task], name=task.name, daemon=True) for task in tasks
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self.stopping.set()
            # Every task is safe to kill, so one that is stuck on a dead service is left behind.
            deadline = time.monotonic() + _STOP_SECONDS
            for thread in threads:
                thread.join(max(deadline - time.monotonic(), 0))
        if self._fatal:
            raise self._fatal

    def _repeat(self, task: Task) -> None:
        while not self.stopping.is_set():
            due = time.monotonic() + task.period_seconds
            if not self.attempt(task):
                due = max(due, time.monotonic() + _RETRY_SECONDS)
            self.stopping.wait(max(due - time.monotonic(), 0))

    def attempt(self, task: Task) -> bool:
        """Runs the task once, and says whether that went well."""
        try:
            task.run(time.time_ns())
        except Exception as error:
            if isinstance(error, HeapwatchError) and not isinstance(error, UnavailableError):
                self._fatal = error
                self.stopping.set()
                return False
            if self.stopping.is_set():
                # What it was using has been closed under it.
                return False
            metrics.TASK_ERRORS.labels(task.name).inc()
            reason = str(error) if isinstance(error, HeapwatchError) else f"{type(error).__name__}: {error}"
            if self.failing.get(task.name) != reason:
                _log.warning("%s failed, and will be tried again: %s", task.name, reason)
                _log.debug("where it failed", exc_info=True)
            self.failing[task.name] = reason
            return False
        if self.failing.pop(task.name, None):
            _log.info("%s works again", task.name)
        return True
