"""The time in the bracketed decorators that begin a unified log line."""

import re
from datetime import datetime

from heapwatch_core.clock import MICROSECOND_NS, MILLISECOND_NS, SECOND_NS
from heapwatch_schemas.events import Clock

_DATE = re.compile(r"\[(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[.,]\d{3}[+-]\d{4}) *\]")
_COUNT = re.compile(r"\[(\d{1,19})(?:[.,](\d{3})s|(ms)|ns) *\]")
# No JVM has been up for 30 years, so a count of milliseconds this high began in 1970.
_EPOCH_MILLISECONDS = 10**12


def line_time(prefix: str) -> tuple[int | None, Clock]:
    """Wall time where a decorator gives it, or else uptime."""
    if date := _DATE.search(prefix):
        return round(datetime.fromisoformat(date[1]).timestamp() * 1e6) * MICROSECOND_NS, "wall"
    times: list[tuple[int, Clock]] = []
    for whole, thousandths, milliseconds in _COUNT.findall(prefix):
        if thousandths:
            times.append((int(whole) * SECOND_NS + int(thousandths) * MILLISECOND_NS, "uptime"))
        elif milliseconds and int(whole) >= _EPOCH_MILLISECONDS:
            return int(whole) * MILLISECOND_NS, "wall"
        else:
            times.append((int(whole) * (MILLISECOND_NS if milliseconds else 1), "uptime"))
    return min(times) if times else (None, "none")
