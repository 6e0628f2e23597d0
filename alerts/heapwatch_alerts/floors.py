"""A process's floor, which is what stays live after collections, and where it is heading."""

from typing import NamedTuple

import numpy as np

from heapwatch_alerts.rises import Rise, find_rise
from heapwatch_alerts.scope import nanoseconds
from heapwatch_alerts.series import DAY_SECONDS, Series
from heapwatch_core.clock import SECOND_NS

LOOKBACK_SECONDS = 7 * DAY_SECONDS
LEAST_GROWTH_BYTES = 4 * 2**20
LEAST_GROWTH_SHARE = 0.1
# From this share of its limit on, a floor may stop rising only because there is no room left.
_CROWDED_SHARE = 0.8
# Serial and Parallel give the old generation two thirds of the heap, unless told otherwise.
OLD_SHARE = 0.65


class Limits(NamedTuple):
    max_bytes: int | None = None
    # What a JVM has committed. That grows while it can, so if it is crowded, it is the maximum.
    capacity_bytes: int | None = None

    def for_floor(self, floor_bytes: float) -> int | None:
        is_crowded = self.capacity_bytes and floor_bytes >= _CROWDED_SHARE * self.capacity_bytes
        return self.max_bytes or (self.capacity_bytes if is_crowded else None)


class Trend(NamedTuple):
    from_ns: int
    from_bytes: int
    to_ns: int
    to_bytes: int
    bytes_per_second: float
    limit_bytes: int | None
    full_at_ns: int | None


class Floor(NamedTuple):
    """Times are seconds before the moment that is judged."""

    live: Series | None
    upper: Series | None
    # Running totals: the bytes allocated, which stand for the work done, and the nanoseconds of pauses.
    load: Series | None
    stopped: Series | None
    limits: Limits

    def rise(self, least_bytes: float, least_share: float, *, finished: bool) -> Rise | None:
        """A rise that collections of the old generation have confirmed, and that has not stopped since."""
        if self.live is None:
            return None
        live = self.readings(self.live)
        if finished and len(live.values) > 3 and live.values[-1] < live.values[-2] / 2:
            # GHC collects once more as it exits, when nothing is live.
            live = live.only(slice(-1))
        series = self._confirmed(live)

        def rise_of(level: Series) -> Rise | None:
            return find_rise(level, least_bytes, least_share, self.load)

        if rise := rise_of(series):
            return rise if self._goes_on(rise) else None
        if (rise := self.upper and rise_of(self.upper)) and (rise := _borne_out(rise, live)):
            return rise
        for end in self._forced_ends(series, finished):
            if rise := rise_of(series.only(slice(end + 1))):
                return rise._replace(is_slowing=False)
        return _climb(series, least_bytes) if finished and self.upper is None else None

    def _forced_ends(self, series: Series, finished: bool) -> list[int]:
        """Where a rise may have ended only because the heap was full, or because the program was exiting."""
        peak = series.values.max()
        share = peak / (self.limits.for_floor(peak) or self.limits.capacity_bytes or np.inf)
        # A full heap drags the run out with collections, and that time says nothing about the program.
        running = series.seconds - (self.stopped.at(series.seconds) / SECOND_NS if self.stopped else 0)
        # Once the old generation of Serial or Parallel is full, every collection is a full one.
        only_fulls = self.upper and (series.seconds > self.upper.seconds[-1]).sum() >= 3
        ends = []
        # The last of the room goes ever more slowly.
        for end in (int(np.argmax(series.values >= near * peak)) for near in (0.97, 0.9, 0.75)):
            elapsed = (running[end] - running[0]) / (running[-1] - running[0] or 1)
            is_thrashing = running[-1] - running[end] < 0.6 * (series.seconds[-1] - series.seconds[end])
            is_full = share >= (OLD_SHARE if is_thrashing or only_fulls else _CROWDED_SHARE)
            is_crowded = is_full and elapsed > 0.5 and (finished or series.values[-1] >= 0.9 * peak)
            let_go = finished and elapsed > 0.8 and series.values[-1] < 0.6 * peak
            if is_crowded or let_go:
                ends.append(end)
        return ends

    def readings(self, live: Series) -> Series:
        """G1 frees old regions over several pauses, while it promotes more. Their dip is the truest."""
        if self.upper is None:
            return live
        values = live.values.copy()
        between = np.split(self.upper.values, np.searchsorted(self.upper.seconds, live.seconds))
        for at, bounds in enumerate(between[:-1]):
            if len(bounds) > 1:
                dips = bounds[1:][bounds[1:] < 0.8 * np.maximum.accumulate(bounds)[:-1]]
                values[at] = dips.min(initial=values[at])
        return Series(live.seconds, values)

    def _confirmed(self, live: Series) -> Series:
        """The readings, and the upper bounds that a later reading shows to have held next to no garbage."""
        if self.upper is None:
            return live
        bounds = self.upper.only(self.upper.seconds < live.seconds[-1])
        bounds = bounds.only(bounds.values <= 1.03 * live.at(bounds.seconds))
        seconds, order = np.unique(np.concatenate([live.seconds, bounds.seconds]), return_index=True)
        return Series(seconds, np.concatenate([live.values, bounds.values])[order])

    def _goes_on(self, rise: Rise) -> bool:
        """Upper bounds cannot show a rise, but they can show that it has stopped."""
        span_seconds = rise.to_seconds - rise.from_seconds
        if self.upper is None:
            # GHC collects its old generation when that has doubled, so a rise that went on would have shown.
            return rise.per_second * -rise.to_seconds < 1.3 * rise.to_value
        if self.upper.seconds[-1] - rise.to_seconds < span_seconds / 10:
            return True
        since = self.upper.only(self.upper.seconds > rise.to_seconds)
        waited_seconds = since.seconds[-1] - rise.to_seconds
        if waited_seconds > span_seconds:
            return False
        later = since.only(since.seconds >= since.seconds[-1] - max(waited_seconds / 2, span_seconds / 6))
        is_flat = np.ptp(later.values) < 0.3 * rise.per_second * later.span_seconds
        return not is_flat and bool(
            since.values[-1] >= rise.to_value + 0.4 * rise.per_second * waited_seconds
        )

    def trend(self, rise: Rise, to_ns: int) -> Trend:
        limit = self.limits.for_floor(rise.to_value)
        end_ns = to_ns + nanoseconds(rise.to_seconds)
        return Trend(
            to_ns + nanoseconds(rise.from_seconds),
            round(rise.from_value),
            end_ns,
            round(min(rise.to_value, limit or np.inf)),
            rise.per_second,
            limit,
            end_ns + nanoseconds(max(limit - rise.to_value, 0) / rise.per_second) if limit else None,
        )


def _climb(live: Series, least_bytes: float) -> Rise | None:
    """Readings that each beat the last, for most of a run: a lazy accumulator, or else a job's own data."""
    seconds, values = live.only(slice(int(live.values.argmax()) + 1))
    is_unbroken = len(values) >= 5 and (values[1:] > 1.03 * values[:-1]).all()
    if not is_unbroken or np.ptp(values) < least_bytes or np.ptp(seconds) < -seconds[-1]:
        return None
    return Rise(seconds.item(0), seconds.item(-1), values.item(0), values.item(-1), is_slowing=True)


def _borne_out(bounds: Rise, live: Series) -> Rise | None:
    """A rise of the upper bounds, if the last two readings, too few to judge alone, rose with it."""
    span_seconds = bounds.to_seconds - bounds.from_seconds
    seconds, values = live.only(live.seconds >= bounds.from_seconds).only(slice(-2, None))
    if (
        len(seconds) < 2
        or np.ptp(seconds) < span_seconds / 8
        or bounds.to_seconds - seconds[1] > span_seconds / 4
    ):
        return None
    per_second = (values[1] - values[0]) / np.ptp(seconds)
    if per_second < 0.7 * bounds.per_second:
        return None
    from_value = max(values[1] - min(per_second, bounds.per_second) * (seconds[1] - bounds.from_seconds), 0)
    return bounds._replace(
        to_seconds=float(seconds[1]), from_value=float(from_value), to_value=float(values[1])
    )
