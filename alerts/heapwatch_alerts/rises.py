"""Tells a level that keeps rising from noise, a sawtooth, a step, a warm-up and a daily cycle."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

HOUR_SECONDS = 3600
DAY_SECONDS = 24 * HOUR_SECONDS
# A rise must fill a quarter of the history, or else last this long.
_LEAST_SPAN_SECONDS = 600
_GRID_POINTS = 121
# The steepest that a daily cycle gets, as a share of its own level an hour, when it swings by three quarters.
_STEEPEST_DAILY_SHARE = 0.3


class Series(NamedTuple):
    """Times rise."""

    seconds: Floats
    values: Floats

    def only(self, chosen: NDArray[np.bool_] | slice) -> "Series":
        return Series(self.seconds[chosen], self.values[chosen])

    def at(self, seconds: Floats) -> Floats:
        return np.interp(seconds, self.seconds, self.values)

    @property
    def span_seconds(self) -> float:
        return float(self.seconds[-1] - self.seconds[0]) if len(self.seconds) else 0


class Rise(NamedTuple):
    from_seconds: float
    to_seconds: float
    from_value: float
    to_value: float
    # Whether the history is too short to tell it from the upswing of a day's load.
    may_be_daily: bool = False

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
        if rise := _latest_rise(_daily_means(series), least_growth, least_share):
            recent = series.values[series.seconds >= series.seconds[-1] - DAY_SECONDS]
            to_value = min(rise.to_value + rise.per_second * DAY_SECONDS / 2, float(recent.max()))
            return rise._replace(to_seconds=float(series.seconds[-1]), to_value=to_value)
        return None
    if load is not None and (adjusted := _at_present_load(series, load)):
        return _latest_rise(adjusted, least_growth, least_share)
    rise = _latest_rise(series, least_growth, least_share)
    return rise and rise._replace(may_be_daily=_may_be_daily(series, rise, load))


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
    if len(series.seconds) < 3 or np.diff(series.seconds).max() > 0.6 * series.span_seconds:
        return None
    grid = np.linspace(series.seconds[0], series.seconds[-1], _GRID_POINTS)
    values = series.at(grid)
    growth, start = np.polyfit(np.linspace(0, 1, _GRID_POINTS), values, 1)
    if growth <= 0:
        return None
    noise = _noise(series.values - growth * (series.seconds - grid[0]) / series.span_seconds)
    quarters = values[1:].reshape(4, -1)
    if growth < 4 * noise or np.diff(np.median(quarters, axis=1)).min() < 0.5 * growth / 4:
        return None
    # A level that fell back on the way is a sawtooth, however its teeth happen to line up.
    if (np.maximum.accumulate(values) - values).max() > growth / 2:
        return None
    # The last fifth must show a fair part of its share of the growth, as far as the noise lets one tell.
    tenths = values[1:].reshape(10, -1).mean(axis=1)
    doubt = noise / np.sqrt(max(len(series.seconds) / 10, 1))
    if tenths[-1] - tenths[-2] + doubt < 0.35 * growth / 10 or tenths[-1] - tenths[-3] < 0.4 * growth / 5:
        return None
    return Rise(float(grid[0]), float(grid[-1]), max(float(start), 0), float(start + growth))


def _noise(values: Floats) -> float:
    """Near the standard deviation of independent errors, and blind to slow swings and single steps."""
    return float(np.median(np.abs(np.diff(values))))


def _daily_means(series: Series) -> Series:
    hours = np.arange(series.seconds[-1], series.seconds[0], -HOUR_SECONDS)[::-1]
    means = np.convolve(series.at(hours), np.full(24, 1 / 24), "valid")
    return Series(hours[23:] - DAY_SECONDS / 2, means)


def _fit(values: Floats, *columns: Floats) -> tuple[Floats, float]:
    """Least squares with a constant: the columns' weights, and the error that is left."""
    design = np.column_stack([np.ones(len(values)), *columns])
    scales = np.maximum(np.abs(design).max(axis=0), 1e-12)
    weights = np.linalg.lstsq(design / scales, values, rcond=None)[0] / scales
    return weights[1:], float(np.std(values - design @ weights))


def _rates(load: Series, seconds: Floats, reach_seconds: float) -> Floats:
    before = np.clip(seconds - reach_seconds, load.seconds[0], load.seconds[-1] - reach_seconds)
    after = np.clip(seconds + reach_seconds, load.seconds[0] + reach_seconds, load.seconds[-1])
    return (load.at(after) - load.at(before)) / (after - before)


def _at_present_load(series: Series, load: Series) -> Series | None:
    """The level as it would have been under today's last load, if the load explains its swings."""
    if len(series.seconds) < 24 or min(series.span_seconds, load.span_seconds) < 2 * HOUR_SECONDS:
        return None
    rates = _rates(load, series.seconds, load.span_seconds / 40)
    settled = series.seconds >= series.seconds[0] + series.span_seconds / 5
    seconds, values = series.only(settled)
    if len(seconds) < 12 or rates.max() < 1.3 * rates.min():
        return None
    # A leak may grow with time, or with the work done.
    fits = [_fit(values, rates[settled], clock) for clock in (seconds, load.at(seconds))]
    weights, error = min(fits, key=lambda fit: fit[1])
    if weights[0] <= 0 or error > 1.3 * _noise(values) + 0.01 * np.ptp(values):
        return None
    # Where the load only ever rose, it cannot be told from time.
    if _fit(rates[settled], seconds)[1] < 0.15 * np.std(rates[settled]):
        return None
    return Series(series.seconds, series.values - weights[0] * (rates - rates[-1]))


def _may_be_daily(series: Series, rise: Rise, load: Series | None) -> bool:
    level = (rise.from_value + rise.to_value) / 2
    if rise.per_second * HOUR_SECONDS > _STEEPEST_DAILY_SHARE * level:
        return False
    if rise.to_seconds - rise.from_seconds > 0.7 * DAY_SECONDS:
        return False
    if load is not None and load.span_seconds > 0:
        ends = np.array([rise.from_seconds, rise.to_seconds])
        before, after = _rates(load, ends, min(load.span_seconds, ends[1] - ends[0]) / 10)
        if after * rise.from_value >= before * rise.to_value:
            return True
    seconds, values = series.only(series.seconds >= series.seconds[0] + series.span_seconds / 10)
    angles = 2 * np.pi * seconds / DAY_SECONDS
    cycle = np.sin(angles), np.cos(angles)
    return _fit(values, *cycle)[1] <= 1.2 * _fit(values, *cycle, seconds)[1] + 0.005 * float(np.ptp(values))
