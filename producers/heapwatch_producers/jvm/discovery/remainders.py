"""What the counters' totals hold beyond the single pauses that a better channel gave.

Totals cover the time since the last reading, so those around a change of owner are partly counted already.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from heapwatch_core.clock import SECOND_NS
from heapwatch_schemas.events import GcPause, GcTotals

# A pause can be stamped this long before a reading that does not yet include it.
_SKEW_NS = SECOND_NS
# Where there are no counters, nothing takes the pauses off again.
_MOST_PAUSES = 1000


class _Counted(NamedTuple):
    time_ns: int
    kind: str
    duration_ns: int


class Remainders:
    def __init__(self) -> None:
        self._counted: deque[_Counted] = deque(maxlen=_MOST_PAUSES)

    def count(self, pause: GcPause) -> None:
        kind = "young" if pause.kind == "mixed" else pause.kind
        self._counted.append(_Counted(pause.time or 0, kind, pause.duration_ns))

    def forget_through(self, time_ns: int) -> None:
        """For pauses that no later totals can hold."""
        while self._counted and self._counted[0].time_ns <= time_ns:
            self._counted.popleft()

    def of(self, totals: Sequence[GcTotals]) -> list[GcTotals]:
        """To be given each reading's totals, in order. They come back unchanged if none was counted."""
        read_ns, left = totals[0].time or 0, {total.kind: total for total in totals}
        while left and self._counted and self._counted[0].time_ns <= read_ns:
            pause = self._counted.popleft()
            # The channels do not always agree on a collection's kind.
            total = left.pop(pause.kind if pause.kind in left else next(iter(left)))
            if (collections := (total.collections or 0) - 1) > 0:
                time_ns = total.time_ns and max(total.time_ns - pause.duration_ns, 0)
                left[total.kind] = total._replace(collections=collections, time_ns=time_ns)
        self.forget_through(read_ns - _SKEW_NS)
        return list(left.values())
