"""What every long-running role does first: set up its log, and stop cleanly on a signal."""

import logging
import signal

from heapwatch.settings import Settings
from heapwatch_core.tasks import Supervisor


def begin_role(role: str, settings: Settings) -> Supervisor:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s %(message)s", level=logging.WARNING)
    for package in ("", "_alerts", "_core", "_producers", "_sinks", "_streams"):
        logging.getLogger(f"heapwatch{package}").setLevel(settings.log_level.upper())
    supervisor = Supervisor()
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, lambda *_: supervisor.stopping.set())
    return supervisor
