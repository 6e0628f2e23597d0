"""Base-2 exponential histograms at scale 5, with OpenTelemetry's bucket numbers."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

SCALE = 5
BUCKETS_PER_DOUBLING = 2**SCALE
# Values are whole numbers, so the least bucket that a positive one can reach is -1, which holds 1.
ZERO_BUCKET = -2


def bucket_of(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """Bucket i holds values above 2^(i/32), up to and including 2^((i+1)/32)."""
    buckets = np.ceil(np.log2(np.maximum(values, 1)) * BUCKETS_PER_DOUBLING).astype(np.int64) - 1
    return np.where(values > 0, buckets, np.int64(ZERO_BUCKET))


def upper_bound(bucket: int) -> float:
    return 0.0 if bucket == ZERO_BUCKET else math.exp2((bucket + 1) / BUCKETS_PER_DOUBLING)


def quantile(buckets: Sequence[int], counts: Sequence[int], share: float, least: int, greatest: int) -> int:
    """The nearest-rank quantile of a non-empty histogram, within 1.1% before it is rounded."""
    total = sum(counts)
    rank = math.ceil(round(share * total, 6))
    if rank >= total:
        return greatest
    if rank <= 1:
        return least
    bucket = buckets[int(np.searchsorted(np.cumsum(counts), rank))]
    middle = upper_bound(bucket) * math.exp2(-0.5 / BUCKETS_PER_DOUBLING)
    return min(max(round(middle), least), greatest)
