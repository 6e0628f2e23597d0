"""Grouping and reducing columns by hash, with no sort."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from heapwatch_streams.tables import Integers

_INT64 = np.iinfo(np.int64)
# A key space up to this many times the rows is cheaper to mark in an array than to hash.
_DIRECT_KEYS_PER_ROW = 16


class Groups(NamedTuple):
    """Each row's group, numbered from 0 without gaps."""

    of_row: Integers
    size: int

    def members(self) -> Integers:
        """One row of each group."""
        members = np.empty(self.size, np.int64)
        members[self.of_row] = np.arange(len(self.of_row))
        return members

    def counts(self) -> Integers:
        return np.bincount(self.of_row, minlength=self.size)

    def sums(self, values: Integers) -> Integers:
        return self._reduce(np.add, 0, values)

    def least(self, values: Integers) -> Integers:
        return self._reduce(np.minimum, _INT64.max, values)

    def greatest(self, values: Integers) -> Integers:
        return self._reduce(np.maximum, _INT64.min, values)

    def only(self, rows: Integers) -> Groups:
        """The same groups over some of the rows, which must leave none empty."""
        return Groups(self.of_row[rows], self.size)

    def leading_rows(self, *keys: Integers) -> Integers:
        """Each group's rows that are greatest by the first key, then by the next, and so on."""
        leading = np.flatnonzero(keys[0] == self.greatest(keys[0])[self.of_row])
        if len(keys) == 1 or len(leading) == self.size:
            return leading
        return leading[self.only(leading).leading_rows(*(key[leading] for key in keys[1:]))]

    def _reduce(self, operation: np.ufunc, start: int, values: Integers) -> Integers:
        reduced = np.full(self.size, start, np.int64)
        operation.at(reduced, self.of_row, values)
        return reduced


def by_value(column: pa.Array | pa.ChunkedArray | Integers) -> Groups:
    """Groups the rows by one column. Null is a value like any other."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    encoded = pc.dictionary_encode(array, null_encoding="encode")
    return Groups(np.asarray(encoded.indices).astype(np.int64), len(encoded.dictionary))


def by_key(keys: Integers, key_space: int) -> Groups:
    """Groups the rows by keys that lie from 0 up to `key_space`."""
    if key_space > _DIRECT_KEYS_PER_ROW * len(keys):
        return by_value(keys)
    used = np.zeros(key_space, np.bool_)
    used[keys] = True
    distinct = np.flatnonzero(used)
    numbers = np.empty(key_space, np.int64)
    numbers[distinct] = np.arange(len(distinct))
    return Groups(numbers[keys], len(distinct))


def by_range(values: Integers) -> Groups:
    """For `by_all` only: the numbers may have gaps, which saves a hash where values lie close together."""
    least, greatest = int(values.min()), int(values.max())
    return (
        Groups(values - least, greatest - least + 1) if greatest - least < len(values) else by_value(values)
    )


def by_run(columns: Sequence[Integers]) -> Groups:
    """Neighbouring rows share a group where they are equal in every column."""
    begins = np.zeros(len(columns[0]), np.bool_)
    for column in columns:
        begins[1:] |= column[1:] != column[:-1]
    runs = np.cumsum(begins, dtype=np.int64)
    return Groups(runs, int(runs[-1]) + 1)


def by_all(groupings: Sequence[Groups], rows: int) -> Groups:
    """Rows share a group where they share one in each of the groupings."""
    keys, key_space = np.zeros(rows, np.int64), 1
    for grouping in groupings:
        if key_space * grouping.size > _INT64.max:
            keys, key_space = by_value(keys)
        if grouping.size > 1:
            keys *= grouping.size
            keys += grouping.of_row
            key_space *= grouping.size
    return by_key(keys, key_space)
