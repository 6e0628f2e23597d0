"""What the parts of the eventlog reader share."""

from heapwatch_core.clock import SECOND_NS
from heapwatch_producers.reading.reader import Output
from heapwatch_schemas.events import Clock

DAMAGED = "damaged GHC eventlog record"
# Stands for the capability in blocks that belong to none.
GLOBAL = 0xFFFF


class Log:
    """One run's clock, and the block that is being read."""

    def __init__(self, output: Output) -> None:
        self.output = output
        self.emit = output.emit
        self.clock: Clock = "uptime"
        # Added to a record's uptime, it gives the time on `clock`.
        self.epoch_ns = 0
        self.capability = GLOBAL
        self.is_in_tail = False
        self.max_heap_bytes: int | None = None


def next_report_ns(uptime_ns: int) -> int:
    """When a figure that changes with every collection is due again.

    A busy program collects thousands of times a second. A short run still needs enough points for a chart.
    """
    return uptime_ns + min(uptime_ns >> 8, SECOND_NS // 10)
