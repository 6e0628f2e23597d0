"""Remembers which stretches of which segments were counted, so that nothing is counted twice."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from heapwatch_core import metrics
from heapwatch_streams.tables import BatchTables, EventTable, integers

# The rising bounds of disjoint stretches: after, through, after, through...
type Bounds = list[int]
type LoadMarks = Callable[[Sequence[int]], Mapping[int, Bounds]]

# Marks that went unused for this many commits leave memory. The store still has them.
_COMMITS_KEPT = 30


def _nothing_stored(segments: Sequence[int]) -> Mapping[int, Bounds]:
    return {}


class Marks:
    """A cache in front of a store. The owner stores `changes()` together with the rows that they cover."""

    def __init__(self, load: LoadMarks = _nothing_stored) -> None:
        self._load = load
        self._changed: dict[int, Bounds] = {}
        self._recent: dict[int, Bounds] = {}
        self._idle: dict[int, Bounds] = {}
        self._commits = 0

    def admit(self, batches: BatchTables) -> list[NDArray[np.bool_]]:
        """Marks the batches' stretches, and says which events of each type were not marked before."""
        segments = batches.segment.tolist()
        self._fetch(set(segments).difference(self._changed))
        changed = self._changed
        is_new = np.ones(len(segments), np.bool_)
        overlaps: dict[int, Bounds] = {}
        stretches = zip(segments, batches.after.tolist(), batches.through.tolist(), strict=True)
        for index, (segment, after, through) in enumerate(stretches):
            bounds = changed[segment]
            if not bounds:
                bounds += after, through
            elif bounds[-1] == after:
                bounds[-1] = through
            elif bounds[-2] <= after and through <= bounds[-1]:
                is_new[index] = False
            elif overlap := _mark(bounds, after, through):
                overlaps[index] = overlap
        return [_unseen(events, is_new, overlaps) for events in batches.events]

    def changes(self) -> Mapping[int, Bounds]:
        return self._changed

    def committed(self) -> None:
        self._recent |= self._changed
        self._changed = {}
        self._commits += 1
        if self._commits % _COMMITS_KEPT == 0:
            self._idle, self._recent = self._recent, {}

    def _fetch(self, segments: set[int]) -> None:
        cached = {segment: self._recent.get(segment) or self._idle.get(segment) for segment in segments}
        missing = [segment for segment, bounds in cached.items() if not bounds]
        stored = self._load(missing) if missing else {}
        self._changed |= {segment: bounds or stored.get(segment, []) for segment, bounds in cached.items()}


def _unseen(
    events: EventTable, is_new: NDArray[np.bool_], overlaps: Mapping[int, Bounds]
) -> NDArray[np.bool_]:
    unseen, position = is_new[events.batch], integers(events.table["position"])
    for index, bounds in overlaps.items():
        rows = slice(*events.batch.searchsorted([index, index + 1]))
        unseen[rows] = np.searchsorted(bounds, position[rows]) % 2 == 0
    metrics.DUPLICATES.inc(len(unseen) - int(np.count_nonzero(unseen)))
    return unseen


def _mark(bounds: Bounds, after: int, through: int) -> Bounds:
    """Adds a stretch, joining those that it touches. Gives the bounds that those had."""
    first, last = bisect_left(bounds, after), bisect_right(bounds, through)
    first, last = first - first % 2, last + last % 2
    touched = bounds[first:last]
    bounds[first:last] = [min([after, *touched[:1]]), max([through, *touched[-1:]])]
    return touched
