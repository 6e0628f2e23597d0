"""Takes a day's swing of load out of a level, so that what is left can be judged."""

import numpy as np

from heapwatch_alerts.series import DAY_SECONDS, HOUR_SECONDS, Floats, Series, noise_of

# The steepest that a daily cycle gets, as a share of its own level an hour, when it swings by two thirds.
_STEEPEST_SHARE = 0.24
# Models are fitted to this much of the history's end, which leaves the warm-up out.
_SETTLED_SHARE = 0.7
_LEAST_POINTS = 12


def daily_means(series: Series) -> Series:
    hours = np.arange(series.seconds[-1], series.seconds[0], -HOUR_SECONDS)[::-1]
    means = np.convolve(series.at(hours), np.full(24, 1 / 24), "valid")
    return Series(hours[23:] - DAY_SECONDS / 2, means)


def at_present_load(series: Series, load: Series) -> Series | None:
    """The level as it would have been under the latest load, if the load explains its swings."""
    seconds, values = series.last_part(_SETTLED_SHARE)
    if len(seconds) < _LEAST_POINTS or min(series.span_seconds, load.span_seconds) < 2 * HOUR_SECONDS:
        return None
    all_rates = _rates(load, series.seconds, load.span_seconds / 40)
    rates = all_rates[-len(seconds) :]
    # A load that stood still, or only ever rose, cannot be told from time.
    if rates.max() < 1.3 * rates.min() or _fit(rates, seconds)[1] < 0.2 * np.std(rates):
        return None
    # A leak may grow with time, or with the work done.
    fits = [_fit(values, rates, clock) for clock in (seconds, load.at(seconds))]
    weights, error = min(fits, key=lambda fit: fit[1])
    if weights[0] <= 0 or error > 1.3 * noise_of(values) + 0.01 * np.ptp(values):
        return None
    return Series(series.seconds, series.values - weights[0] * (all_rates - all_rates[-1]))


def at_present_hour(series: Series) -> Series | None:
    """The level without its daily wave, if a wave on a straight line is all that there is to it."""
    if series.span_seconds < 11 * HOUR_SECONDS or len(series.seconds) < 3 * _LEAST_POINTS:
        return None
    weights, error = _fit(series.values, series.seconds, *_wave(series.seconds))
    settled = series.last_part(0.8)
    later_weights, _ = _fit(settled.values, settled.seconds, *_wave(settled.seconds))
    # A slow warm-up can pass for a wave on a line, but the line then flattens when the start is left out.
    if error > 1.15 * noise_of(np.diff(series.values)) / 1.65 or later_weights[0] < 0.7 * weights[0]:
        return None
    if not _needs_trend(series):
        return None
    wave = np.column_stack(_wave(series.seconds)) @ weights[1:]
    return Series(series.seconds, series.values - wave + wave[-1])


def may_explain(series: Series, rise: Series, load: Series | None) -> bool:
    """Whether the rise, given by its two ends, may be no more than the upswing of a day."""
    per_hour = np.ptp(rise.values) / rise.span_seconds * HOUR_SECONDS
    if per_hour > _STEEPEST_SHARE * rise.values.mean() or rise.span_seconds > 0.7 * DAY_SECONDS:
        return False
    if load is not None and load.span_seconds > 0:
        before, after = _rates(load, rise.seconds, min(load.span_seconds, rise.span_seconds) / 10)
        if after * rise.values[0] >= before * rise.values[1]:
            return True
    if series.span_seconds < 10 * HOUR_SECONDS and rise.values[1] > 2.2 * rise.values[0]:
        # Too short for its shape to tell, but few services hold twice as much at noon for no more work.
        return False
    return not _needs_trend(series.last_part(_SETTLED_SHARE))


def _needs_trend(series: Series) -> bool:
    """Whether a line added to a daily wave explains more than chance would: an F-test, at five sigma."""
    wave = _wave(series.seconds)
    weights, with_line = _fit(series.values, series.seconds, *wave)
    without = _fit(series.values, *wave)[1]
    floor = 0.002 * np.ptp(series.values)
    gain = (without**2 - with_line**2) * (len(series.seconds) - 4)
    return bool(weights[0] > 0 and gain > 25 * max(with_line, floor) ** 2)


def _wave(seconds: Floats) -> tuple[Floats, Floats]:
    angles = 2 * np.pi * seconds / DAY_SECONDS
    return np.sin(angles), np.cos(angles)


def _fit(values: Floats, *columns: Floats) -> tuple[Floats, float]:
    """Least squares with a constant: the columns' weights, and the error that is left."""
    design = np.column_stack([np.ones(len(values)), *columns])
    scales = np.maximum(np.abs(design).max(axis=0), 1e-12)
    weights = np.linalg.lstsq(design / scales, values, rcond=None)[0] / scales
    return weights[1:], float(np.std(values - design @ weights))


def _rates(load: Series, seconds: Floats, reach_seconds: float) -> Floats:
    before = np.clip(seconds - reach_seconds, load.seconds[0], load.seconds[-1] - reach_seconds)
    after = np.clip(seconds + reach_seconds, load.seconds[0] + reach_seconds, load.seconds[-1])
    rates: Floats = (load.at(after) - load.at(before)) / (after - before)
    return rates
