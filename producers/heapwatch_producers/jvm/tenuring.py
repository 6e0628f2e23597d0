"""Pairs each young collection's age table with the one before it, whichever channel gave them."""

from collections.abc import Mapping

from heapwatch_schemas.events import Clock, TenuringDistribution


class Cohorts:
    def __init__(self) -> None:
        self._previous: Mapping[int, int] | None = None

    def gap(self) -> None:
        """A collection was missed, or a full one emptied the survivor spaces."""
        self._previous = None

    def rows(
        self, position: int, time: int | None, clock: Clock, gc_id: int | None, sizes: Mapping[int, int]
    ) -> list[TenuringDistribution]:
        """`sizes` has the bytes of each age that holds any."""
        previous, self._previous = self._previous, sizes
        aged = {age + 1: size for age, size in (previous or {}).items()}
        return [
            TenuringDistribution(position, time, clock, gc_id, age, sizes.get(age, 0), aged.get(age))
            for age in sorted(sizes.keys() | aged.keys())
        ]
