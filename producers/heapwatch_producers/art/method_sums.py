"""Sums by method, kept in arrays."""

from collections.abc import Iterable

import numpy as np

from heapwatch_producers.art.nesting import Integers

_INDEX_BITS = 30


class MethodSums:
    """`methods` rises, and `sums` goes with it."""

    def __init__(self, parts: Iterable[MethodSums] = ()) -> None:
        self.methods: Integers = np.empty(0, np.int64)
        self.sums: Integers = np.empty(0, np.int64)
        if parts := list(parts):
            self.add(np.concatenate([p.methods for p in parts]), np.concatenate([p.sums for p in parts]))

    def add(self, methods: Integers, values: Integers) -> None:
        order, starts, self.methods = by_method(np.concatenate([self.methods, methods]))
        self.sums = np.add.reduceat(np.concatenate([self.sums, values])[order], starts)

    def as_dict(self) -> dict[int, int]:
        return dict(zip(self.methods.tolist(), self.sums.tolist(), strict=True))


def by_method(methods: Integers) -> tuple[Integers, Integers, Integers]:
    """The stable order of the records by method, where each method starts in it, and those methods."""
    # Sorting numbers is several times faster than sorting their indexes.
    packed = np.sort(methods << _INDEX_BITS | np.arange(len(methods)))
    in_order = packed >> _INDEX_BITS
    is_start = np.ones(len(methods), np.bool_)
    is_start[1:] = in_order[1:] != in_order[:-1]
    starts = np.flatnonzero(is_start)
    return packed & (1 << _INDEX_BITS) - 1, starts, in_order[starts]
