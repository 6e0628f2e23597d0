"""Sizes, times and shares as people say them."""

from datetime import UTC, datetime

from heapwatch_alerts.scope import Row
from heapwatch_core.clock import SECOND_NS

_SIZES = [("TiB", 2**40), ("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)]
# Each unit takes over at the given number of seconds.
_TIMES = [("days", 86400, 2 * 86400), ("h", 3600, 2 * 3600), ("min", 60, 120), ("s", 1, 1)]
# Earlier times are a run's uptime, and no date.
_FIRST_DATE_NS = 10**9 * SECOND_NS


def _number(value: float) -> str:
    if 0 < abs(value) < 0.1:
        return f"{value:.1g}" if abs(value) >= 0.001 else "<0.001"
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.1f}".removesuffix(".0")


def size(size_bytes: float) -> str:
    unit, factor = next((each for each in _SIZES if abs(size_bytes) >= each[1]), ("B", 1))
    return f"{_number(size_bytes / factor)} {unit}"


def duration(duration_ns: float) -> str:
    seconds = duration_ns / SECOND_NS
    unit, factor, _ = next((each for each in _TIMES if seconds >= each[2]), ("ms", 0.001, 0))
    return f"{_number(seconds / factor)} {unit}"


def moment(time_ns: float) -> str:
    if time_ns < _FIRST_DATE_NS:
        return f"{time_ns / SECOND_NS:.1f} s into the run"
    return datetime.fromtimestamp(time_ns / SECOND_NS, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def percent(share: float) -> str:
    return f"{_number(share * 100)}%"


def span(row: Row, span_ns: float) -> str:
    """A run with no clock counts its pauses as seconds."""
    return duration(span_ns) if row["timed"] else f"{span_ns // SECOND_NS + 1:.0f} pauses"
