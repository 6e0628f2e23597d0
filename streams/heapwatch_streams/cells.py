"""The figures of a window row, from the values that fall in it."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from heapwatch_core.aggregates.histogram import ZERO_BUCKET, bucket_of
from heapwatch_streams.grouping import Groups, by_key
from heapwatch_streams.tables import Integers

# Room for the bucket of any 64-bit value.
_BUCKET_SPACE = 2048


class Cells:
    """Events grouped by the row that they fold into. What their fields share is worked out once."""

    def __init__(self, groups: Groups, time_ns: Integers, ids: Integers) -> None:
        self._groups, self._time_ns, self._ids = groups, time_ns, ids

    def only(self, rows: Integers) -> Cells:
        return Cells(
            by_key(self._groups.of_row[rows], self._groups.size), self._time_ns[rows], self._ids[rows]
        )

    @cached_property
    def _latest(self) -> Integers:
        return self._groups.leading_rows(self._time_ns, self._ids)

    @cached_property
    def members(self) -> Integers:
        """One of each cell's latest events."""
        return self._latest[self._groups.only(self._latest).members()]

    @cached_property
    def _shared(self) -> dict[str, Integers]:
        latest = self.members
        return {
            "count": self._groups.counts(),
            "last_time_ns": self._time_ns[latest],
            "last_id": self._ids[latest],
        }

    def figures(self, values: Integers, with_histogram: bool) -> dict[str, Integers | pa.Array]:
        groups = self._groups
        summary = {
            "sum": groups.sums(values),
            "min": groups.least(values),
            "max": groups.greatest(values),
            "last": groups.only(self._latest).greatest(values[self._latest]),
        }
        return (
            self._shared | summary | (self._distribution(values) if with_histogram else self._no_distribution)
        )

    def _distribution(self, values: Integers) -> dict[str, pa.Array]:
        groups = self._groups
        leading = groups.leading_rows(values, -self._time_ns, -self._ids)
        greatest = leading[groups.only(leading).members()]
        keys = groups.of_row * _BUCKET_SPACE + (bucket_of(values) - ZERO_BUCKET)
        occupied, counts = np.unique(keys, return_counts=True)
        offsets = np.searchsorted(occupied, np.arange(groups.size + 1) * _BUCKET_SPACE).astype(np.int32)
        buckets = (occupied % _BUCKET_SPACE + ZERO_BUCKET).astype(np.int32)
        return {
            "max_time_ns": self._time_ns[greatest],
            "max_id": self._ids[greatest],
            "buckets": pa.ListArray.from_arrays(offsets, buckets),
            "bucket_counts": pa.ListArray.from_arrays(offsets, counts),
        }

    @cached_property
    def _no_distribution(self) -> dict[str, pa.Array]:
        offsets, nulls = np.zeros(self._groups.size + 1, np.int32), pa.nulls(self._groups.size, pa.int64())
        return {
            "max_time_ns": nulls,
            "max_id": nulls,
            "buckets": pa.ListArray.from_arrays(offsets, np.empty(0, np.int32)),
            "bucket_counts": pa.ListArray.from_arrays(offsets, np.empty(0, np.int64)),
        }
