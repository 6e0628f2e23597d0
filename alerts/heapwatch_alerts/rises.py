"""Tells a level that keeps rising from noise, a sawtooth, a step, a warm-up and a daily cycle."""

from typing import NamedTuple

import numpy as np

from heapwatch_alerts import daily_cycle
from heapwatch_alerts.series import DAY_SECONDS, HOUR_SECONDS, Series, noise_of

# A rise must fill a quarter of the history, or else last this long.
_LEAST_SPAN_SECONDS = 600
_GRID_POINTS = 121
_LEAST_WORK_POINTS = 12


class Rise(NamedTuple):
    from_seconds: float
    to_seconds: float
    from_value: float
    to_value: float
    # Whether the history is too short to tell it from the upswing of a day's load.
    may_be_daily: bool = False
    # Whether it has grown ever more slowly, as a cache does that fills with what it missed.
    is_slowing: bool = False

    @property
    def per_second(self) -> float:
        return (self.to_value - self.from_value) / (self.to_seconds - self.from_seconds)


def find_rise(series: Series, least_growth: float, least_share: float, load: Series | None) -> Rise | None:
    """The steady rise, if any, that lasts to the end. `load` is a running total, such as bytes allocated."""
    if series.span_seconds <= 0:
        return None
    if series.span_seconds >= 2 * DAY_SECONDS:
        # The end of a daily mean lags by half a day, and a fast new rise is better seen without it.
        rise = _latest_rise(series, least_growth, 2.5 * least_share, DAY_SECONDS / 2)
        if rise and not _may_be_daily(series, rise, load):
            return rise
        if rise := _latest_rise(daily_cycle.daily_means(series), least_growth, least_share):
            recent = series.values[series.seconds >= series.seconds[-1] - DAY_SECONDS]
            to_value = min(rise.to_value + rise.per_second * DAY_SECONDS / 2, float(recent.max()))
            return rise._replace(to_seconds=float(series.seconds[-1]), to_value=to_value)
        return None
    if load is not None and (adjusted := daily_cycle.at_present_load(series, load)):
        return _latest_rise(adjusted, least_growth, least_share)
    rise = _latest_rise(series, least_growth, least_share)
    rise = rise and rise._replace(is_slowing=_is_slowing(series))
    if load is not None and (rise is None or rise.is_slowing):
        rise = _rise_with_work(series, least_growth, least_share, load) or rise
    if rise and not _may_be_daily(series, rise, load):
        return rise
    adjusted = daily_cycle.at_present_hour(series)
    hidden = adjusted and _latest_rise(adjusted, least_growth, least_share)
    return hidden or (rise and rise._replace(may_be_daily=True))


def _rise_with_work(series: Series, least_growth: float, least_share: float, load: Series) -> Rise | None:
    """A leak grows with the work done, so a lull in the traffic or a stalled host flattens it in time."""
    work, firsts = np.unique(load.at(series.seconds), return_index=True)
    if len(work) < _LEAST_WORK_POINTS or series.span_seconds >= 2 * HOUR_SECONDS:
        return None
    paced = Series(np.interp(work, work[[0, -1]], series.seconds[[0, -1]]), series.values[firsts])
    rise = _latest_rise(paced, least_growth, least_share)
    if rise is None or _is_slowing(paced):
        return None
    rise = rise._replace(
        from_seconds=float(np.interp(rise.from_seconds, paced.seconds, series.seconds[firsts]))
    )
    # A start-up that did most of the work, and was followed by calm, is over.
    halfway = series.at(np.array((rise.from_seconds + rise.to_seconds) / 2))
    return rise if series.values[-1] - halfway >= (rise.to_value - rise.from_value) / 6 else None


def _latest_rise(
    series: Series, least_growth: float, least_share: float, longest_seconds: float = np.inf
) -> Rise | None:
    """Tries ever shorter ends of the history, since a leak may begin at any time."""
    whole_seconds, end = series.span_seconds, series.seconds[-1]
    span_seconds = min(whole_seconds, longest_seconds)
    while span_seconds >= min(whole_seconds / 4, _LEAST_SPAN_SECONDS):
        start = int(np.searchsorted(series.seconds, end - span_seconds * 1.0001))
        # There are many short ends to choose from, so each needs more proof.
        share = least_share if span_seconds >= whole_seconds / 2 else 2.5 * least_share
        rise = _steady(series.only(slice(start, None)))
        if rise and rise.to_value - rise.from_value >= max(least_growth, share * rise.from_value):
            # What was reached before and came down again is a cycle. The start-up's peak does not count.
            earlier = series.values[:start][series.seconds[:start] > series.seconds[0] + whole_seconds / 20]
            if rise.to_value - earlier.max(initial=0) >= (rise.to_value - rise.from_value) / 2:
                return rise
        span_seconds *= 0.8
    return None


def _steady(series: Series) -> Rise | None:
    """A line through the series, if each quarter is clearly above the last and the end still climbs."""
    if len(series.seconds) < 3 or _may_hide_step(series):
        return None
    grid = np.linspace(series.seconds[0], series.seconds[-1], _GRID_POINTS)
    values = series.at(grid)
    growth, start = np.polyfit(np.linspace(0, 1, _GRID_POINTS), values, 1)
    if growth <= 0:
        return None
    noise = noise_of(series.values - growth * (series.seconds - grid[0]) / series.span_seconds)
    quarters = values[1:].reshape(4, -1)
    if growth < 4 * noise or np.diff(np.median(quarters, axis=1)).min() < 0.5 * growth / 4:
        return None
    # A level that fell back on the way is a sawtooth, however its teeth happen to line up.
    if (np.maximum.accumulate(values) - values).max() > growth / 2:
        return None
    # The last fifth must show a fair part of its share of the growth, as far as the noise lets one tell.
    tenths = values[1:].reshape(10, -1).mean(axis=1)
    doubt = noise / np.sqrt(max(len(series.seconds) / 10, 1))
    last_tenth, last_fifth = tenths[-1] - tenths[[-2, -3]]
    if last_tenth + doubt < 0.35 * growth / 10 or last_fifth + doubt / 2 < 0.4 * growth / 5:
        return None
    return Rise(float(grid[0]), float(grid[-1]), max(float(start), 0), float(start + growth))


def _may_hide_step(series: Series) -> bool:
    """Whether one gap is most of the series, and the level did not cross it at the pace of the rest."""
    gaps, gains = np.diff(series.seconds), np.diff(series.values)
    widest = int(gaps.argmax())
    share = gaps[widest] / series.span_seconds
    if share <= 0.6:
        return False
    is_in_line = abs(gains[widest] - share * gains.sum()) < 0.05 * gains.sum()
    return not (is_in_line and share < 0.8 and len(gaps) >= 3)


def _is_slowing(series: Series) -> bool:
    """Whether the gains dwindled from quarter to quarter. Over hours, a falling load may explain that."""
    bounds = np.linspace(series.seconds[0], series.seconds[-1], 5)
    grids = np.linspace(bounds[:-1], bounds[1:], _GRID_POINTS // 4)
    first, second, third, last = np.polyfit(np.linspace(0, 1, len(grids)), series.at(grids), 1)[0]
    is_ever_less = first > second and third < 0.8 * second and last < 0.5 * second
    return bool(is_ever_less and series.span_seconds < 2 * HOUR_SECONDS)


def _may_be_daily(series: Series, rise: Rise, load: Series | None) -> bool:
    ends = Series(np.array([rise.from_seconds, rise.to_seconds]), np.array([rise.from_value, rise.to_value]))
    return daily_cycle.may_explain(series, ends, load)
