"""How long a killed worker's partitions go unread."""

import time

from tests.support.fleet import Fleet
from tests.support.processes import Role, eventually


def _partitions(worker: Role) -> int:
    """A worker reports the lag of each partition that it reads."""
    return worker.get("/metrics").count("heapwatch_lag_messages{")


def failover_seconds(fleet: Fleet) -> float:
    count = fleet.values["partitions"]
    victim, survivor = fleet.role("worker"), fleet.role("worker")
    eventually(lambda: _partitions(victim) == _partitions(survivor) == count // 2)
    began = time.monotonic()
    victim.kill()
    eventually(lambda: _partitions(survivor) == count)
    seconds = time.monotonic() - began
    survivor.stop()
    return seconds
