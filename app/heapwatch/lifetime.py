"""What every long-running role does first: set up its log and its signals, and wait out a full disk."""

import logging
import signal
import sys
from collections.abc import Callable

from heapwatch.logs import start_logging
from heapwatch.settings import Settings
from heapwatch_core.errors import DiskFullError, means_full_disk
from heapwatch_core.tasks import Supervisor

_log = logging.getLogger(__name__)


def begin_role(role: str, settings: Settings) -> Supervisor:
    start_logging(role, settings)
    supervisor = Supervisor()
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, lambda *_: supervisor.stopping.set())
    return supervisor


def once_there_is_room[Result](supervisor: Supervisor, step: Callable[[], Result]) -> Result:
    """Repeats a step of starting for as long as the disk is full. A signal to stop ends the process."""
    while True:
        try:
            result = step()
        except (DiskFullError, OSError) as error:
            if isinstance(error, OSError) and not means_full_disk(error.strerror or ""):
                raise
            if supervisor.failing.get("start") != str(error):
                _log.warning("waiting for room on the disk: %s", error)
            supervisor.failing["start"] = str(error)
            if supervisor.stopping.wait(1):
                sys.exit()
        else:
            supervisor.failing.pop("start", None)
            return result
