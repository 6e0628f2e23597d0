"""A level over time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]

HOUR_SECONDS = 3600
DAY_SECONDS = 24 * HOUR_SECONDS


class Series(NamedTuple):
    """Times rise."""

    seconds: Floats
    values: Floats

    def only(self, chosen: NDArray[np.bool_] | slice) -> Series:
        return Series(self.seconds[chosen], self.values[chosen])

    def last_part(self, share: float) -> Series:
        return self.only(self.seconds >= self.seconds[-1] - share * self.span_seconds)

    def at(self, seconds: Floats) -> Floats:
        return np.interp(seconds, self.seconds, self.values)

    @property
    def span_seconds(self) -> float:
        return float(self.seconds[-1] - self.seconds[0]) if len(self.seconds) else 0


def noise_of(values: Floats) -> float:
    """Near the standard deviation of independent errors, and blind to slow swings and single steps."""
    return float(np.median(np.abs(np.diff(values))))
