"""What every long-running role does first: set up its log, and stop cleanly on a signal."""

import signal

from heapwatch.logs import start_logging
from heapwatch.settings import Settings
from heapwatch_core.tasks import Supervisor


def begin_role(role: str, settings: Settings) -> Supervisor:
    start_logging(role, settings)
    supervisor = Supervisor()
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, lambda *_: supervisor.stopping.set())
    return supervisor
