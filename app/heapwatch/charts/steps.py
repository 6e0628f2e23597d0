"""The steps in time into which stored windows are merged for drawing."""

from dataclasses import dataclass

from heapwatch.figures.selection import Selection
from heapwatch_core.aggregates.merge import Query
from heapwatch_core.clock import DAY_NS, HOUR_NS, MINUTE_NS, SECOND_NS

_STEPS_NS = [
    *(count * SECOND_NS for count in (1, 5, 10, 30)),
    *(count * MINUTE_NS for count in (1, 2, 5, 10, 30)),
    *(count * HOUR_NS for count in (1, 3, 6, 12)),
    DAY_NS,
]


@dataclass(frozen=True)
class Steps:
    """A step is known by its middle, and holds whole stored windows.

    Older windows are wider. Lines and points keep the detail of the newer ones; bars and cells cannot.
    """

    finest_ns: int
    even_ns: int
    even_middles_ns: range

    @classmethod
    def over(cls, query: Query, rows: Selection, most: int) -> Steps:
        [extent] = rows.select(
            query, "SELECT min(start_ns), max(start_ns), min(width_ns), max(width_ns) FROM chosen"
        )
        first_ns, last_ns, narrowest_ns, widest_ns = extent.values()
        if first_ns is None:
            return cls(1, 1, range(0))
        least_ns = (last_ns - first_ns) // most
        finest_ns, even_ns = _fitting(least_ns, narrowest_ns), _fitting(least_ns, widest_ns)
        middles_ns = range(_middle(first_ns, even_ns), _middle(last_ns, even_ns) + 1, even_ns)
        return cls(even_ns if even_ns % finest_ns else finest_ns, even_ns, middles_ns)

    @property
    def sql(self) -> str:
        return _middle_sql(f"greatest({self.finest_ns}, width_ns)")

    @property
    def even_sql(self) -> str:
        return _middle_sql(str(self.even_ns))

    def evened(self, time_ns: int) -> int:
        return _middle(time_ns, self.even_ns)


def _fitting(least_ns: int, width_ns: int) -> int:
    fitting = (step for step in (width_ns, *_STEPS_NS) if step >= least_ns and step % width_ns == 0)
    return next(fitting, -(-least_ns // width_ns) * width_ns)


def _middle(time_ns: int, step_ns: int) -> int:
    return time_ns - time_ns % step_ns + step_ns // 2


def _middle_sql(step: str) -> str:
    return f"start_ns - start_ns % {step} + {step} // 2"
