"""The times that begin a log's lines."""

import re
from datetime import datetime
from functools import lru_cache

from heapwatch_core.clock import MILLISECOND_NS, SECOND_NS
from heapwatch_producers.jvm.logs.grammar import Record, line_before
from heapwatch_producers.jvm.logs.run import NewRunError, Run
from heapwatch_producers.reading.reader import Stamp
from heapwatch_schemas.events import Clock

_DATE = re.compile(r"(20\d\d-\d\d-\d\dT\d\d:\d\d):(\d\d)[.,](\d{3})([+-]\d\d:?\d\d)(?:: | *\])", re.ASCII)
_COUNT = re.compile(r"\[(?:(\d{1,9})[.,](\d{3})s|(\d{1,13})ms|(\d{1,18})ns) *\]", re.ASCII)
# No JVM has been up for 30 years, so a count of milliseconds this high began in 1970.
_EPOCH_MILLISECONDS = range(10**12, 4 * 10**12)
_UPTIME = re.compile(r"(?:^|\s)(\d{1,9})[.,](\d{3}): (?:#\d+: )?$", re.ASCII)
_GARBLED_UPTIME = re.compile(r"[:\s]*(\d{1,9})[.,](\d{3})[\d.,: ]*", re.ASCII)
_STAMPS_CHARACTERS = 100
# Threads take their stamps before they take their turn to write.
_DISORDER_NS = SECOND_NS


def date_ns(prefix: str) -> int | None:
    """The date stamp, which both kinds of log write alike."""
    if date := _DATE.search(prefix):
        minute, seconds, thousandths, zone = date.groups()
        if (minute_ns := _minute_ns(minute + zone)) is not None:
            return minute_ns + int(seconds + thousandths) * MILLISECOND_NS
    return None


def line_stamp(record: Record, offset: int) -> Stamp:
    """A unified line's wall time where a decorator gives it, or else its uptime."""
    position, prefix = offset + record.end(), line_before(record)
    if (wall_ns := date_ns(prefix)) is not None:
        return position, wall_ns, "wall"
    uptimes = []
    for seconds, thousandths, milliseconds, nanoseconds in _COUNT.findall(prefix):
        count = int(seconds + thousandths + milliseconds + nanoseconds)
        if nanoseconds or count < _EPOCH_MILLISECONDS.start:
            uptimes.append(count if nanoseconds else count * MILLISECOND_NS)
        elif count in _EPOCH_MILLISECONDS:
            return position, count * MILLISECOND_NS, "wall"
    # `timenanos` looks like `uptimenanos`, but counts from the machine's start.
    return (position, min(uptimes), "uptime") if uptimes else (position, None, "none")


@lru_cache(maxsize=256)
def _minute_ns(minute: str) -> int | None:
    try:
        return round(datetime.fromisoformat(minute).timestamp()) * SECOND_NS
    except ValueError:
        return None


def ended(start: Stamp, duration_ns: int) -> Stamp:
    """A legacy record is stamped when it begins, and an event when it ends."""
    position, time, clock = start
    return position, None if time is None else time + duration_ns, clock


class LegacyTimes:
    """Reads the stamps before a legacy record. Threads that write at once can garble or separate them."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._latest: tuple[int | None, Clock] = None, "none"
        self._uptimes_ns = 0, 0

    def read(self, record: Record) -> Stamp:
        """A record without stamps takes the time of the one before."""
        stamps = line_before(record, _STAMPS_CHARACTERS).rpartition("]")[2]
        if uptime := _UPTIME.search(stamps):
            uptime_ns = int(uptime[1] + uptime[2]) * MILLISECOND_NS
            # Against two earlier ones, because a garbled stamp can only be too high.
            if uptime_ns < min(self._uptimes_ns) - _DISORDER_NS:
                raise NewRunError(record.start(), "legacy")
            self._uptimes_ns = self._uptimes_ns[1] or uptime_ns, uptime_ns
        uptime = uptime or _GARBLED_UPTIME.fullmatch(stamps)
        if uptime and self._latest[1] != "wall":
            self._latest = int(uptime[1] + uptime[2]) * MILLISECOND_NS, "uptime"
        if (wall_ns := date_ns(stamps)) is not None:
            self._latest = wall_ns, "wall"
        return self._run.position(record), *self._latest
