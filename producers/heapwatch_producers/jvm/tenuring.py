"""Pairs each young collection's age table with the one before it, whichever channel gave them."""

from collections.abc import Mapping

from heapwatch_schemas.events import Clock, TenuringDistribution

# An object's header has four bits for its age.
OLDEST_AGE = 15


class Cohorts:
    def __init__(self) -> None:
        self._previous: Mapping[int, int] = {}

    def gap(self) -> None:
        """A collection was missed, or a full one emptied the survivor spaces."""
        self._previous = {}

    def rows(
        self,
        position: int,
        time: int | None,
        clock: Clock,
        gc_id: int | None,
        sizes: Mapping[int, int],
        threshold: int = OLDEST_AGE,
    ) -> list[TenuringDistribution]:
        """`sizes` has the bytes of each age that holds any.

        `threshold` is the one that this collection applied. A cohort that had reached it is missing
        because it was promoted, not because it died, so it gets no zero row.
        """
        previous, self._previous = self._previous, sizes
        # Most of a JVM's events are these, and their own constructor takes twice as long.
        new = tuple.__new__
        rows = [
            new(TenuringDistribution, (position, time, clock, gc_id, age, size, previous.get(age - 1)))
            for age, size in sizes.items()
        ]
        rows += [
            TenuringDistribution(position, time, clock, gc_id, age + 1, 0, size)
            for age, size in previous.items()
            if age < threshold and age + 1 not in sizes
        ]
        rows.sort()
        return rows
