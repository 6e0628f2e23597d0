"""Figures as text. However small, a figure is not rounded to zero, and an unknown one is a dash."""

from heapwatch_alerts import wording
from heapwatch_core.clock import MICROSECOND_NS, MILLISECOND_NS

UNKNOWN = "-"


def duration(duration_ns: float | None) -> str:
    if duration_ns is None:
        return UNKNOWN
    is_short = 0 < duration_ns < MILLISECOND_NS
    return (
        f"{float(f'{duration_ns / MICROSECOND_NS:.3g}'):g} µs" if is_short else wording.duration(duration_ns)
    )


def size(size_bytes: float | None, per: str = "") -> str:
    return UNKNOWN if size_bytes is None else wording.size(size_bytes) + per


def percent(share: float | None) -> str:
    if share is None:
        return UNKNOWN
    return "<0.01%" if 0 < share < 1e-4 else f"{100 * share:.2f}%" if share < 0.01 else wording.percent(share)


def by_suffix(name: str, value: float | str | None) -> str:
    """A value whose name ends in its unit."""
    if value is None or isinstance(value, str):
        return value or UNKNOWN
    if name.endswith("_ns"):
        return duration(value)
    if name.endswith(("_bytes", "bytes_per_second")):
        return size(value, "/s" if name.endswith("_second") else "")
    return percent(value) if name.endswith("_share") else f"{value:,}"
