"""Figures as text, in the rules' own wording. An unknown one is a dash."""

from heapwatch_alerts import wording
from heapwatch_core.clock import MICROSECOND_NS, MILLISECOND_NS

UNKNOWN = "-"


def duration(duration_ns: float | None) -> str:
    if duration_ns is None:
        return UNKNOWN
    is_short = 0 < duration_ns < MILLISECOND_NS - MICROSECOND_NS
    return f"{duration_ns / MICROSECOND_NS:.3g} µs" if is_short else wording.duration(duration_ns)


def by_suffix(name: str, value: float | str | None) -> str:
    """A value whose name ends in its unit."""
    if value is None or isinstance(value, str):
        return value or UNKNOWN
    if name.endswith("_ns"):
        return duration(value)
    if name.endswith(("_bytes", "bytes_per_second")):
        return wording.size(value) + ("/s" if name.endswith("_second") else "")
    return wording.percent(value) if name.endswith("_share") else f"{value:,}"
