"""Works out a device's time zone from a log that is read as it is written."""

from datetime import UTC, timedelta, timezone, tzinfo

from heapwatch_core.clock import MINUTE_NS, SECOND_NS
from heapwatch_producers.art.logcat_headers import time_of

_ZONE_STEP_NS = 15 * MINUTE_NS
_ZONE_STEPS = range(-12 * 4, 14 * 4 + 1)
_CLOCK_ERROR_NS = 2 * MINUTE_NS
# Over this long, a backlog or an upload cannot be mistaken for lines that arrive as they are logged.
_WATCHED_NS = 3 * SECOND_NS
_DELAY_NS = 3 * SECOND_NS // 2
_STAMP_CHARACTERS = 40


class DeviceZone:
    """While the newest line's time keeps pace with this host's clock, the gap between them is the zone."""

    def __init__(self) -> None:
        self.zone: tzinfo | None = None
        self._since_ns = 0
        self._gap_ns: int | None = None

    def observe(self, lines: str, written_ns: int | None) -> None:
        start = lines.rfind("\n", 0, -1) + 1
        newest = time_of(lines[start : start + _STAMP_CHARACTERS], written_ns, UTC)
        if written_ns is None or newest.time_ns is None or not newest.is_zone_assumed:
            return
        gap_ns = newest.time_ns - written_ns
        if self._gap_ns is None or abs(gap_ns - self._gap_ns) > _DELAY_NS:
            self._since_ns, self._gap_ns = written_ns, gap_ns
        steps = round(gap_ns / _ZONE_STEP_NS)
        is_a_zone = steps in _ZONE_STEPS and abs(gap_ns - steps * _ZONE_STEP_NS) < _CLOCK_ERROR_NS
        if is_a_zone and written_ns - self._since_ns >= _WATCHED_NS:
            self.zone = timezone(timedelta(minutes=15 * steps))
