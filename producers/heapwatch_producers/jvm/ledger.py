"""Works out allocation, promotion and the heap's floor from a JVM's pauses, whichever channel gave them."""

from collections.abc import Callable, Mapping

from heapwatch_producers.reading.reader import Stamp
from heapwatch_schemas.events import AllocStat, Event, GcPause, GenerationStat, HeapFloor

# Bytes used before a collection, used after it, and committed.
type Pool = tuple[int, int, int | None]
# By name: young and old, or else eden, survivor, old and humongous; and metaspace.
type Pools = Mapping[str, Pool]


def left_by_cycle(before_bytes: int, after_bytes: int) -> int:
    """Both hold all that a concurrent cycle found live. The second holds newer objects too."""
    return min(before_bytes, after_bytes)


class HeapLedger:
    """One process's heap, followed from collection to collection."""

    def __init__(self, emit: Callable[[Event], None]) -> None:
        self.max_bytes: int | None = None
        self._emit = emit
        self._used_bytes: int | None = None
        self._pools: Pools = {}
        self._sample_id = 0
        self._is_swept = False
        self._is_marked = False
        self._last_reclaiming: HeapFloor | None = None

    def pause(self, pause: GcPause, pools: Pools) -> None:
        """Emits `pause` and all that follows from it. G1's cleanup must have the cause "Cleanup"."""
        self._emit(pause)
        stamp = pause[:3]
        if pools:
            self.generations(stamp, pools)
        before, after = pause.heap_before_bytes, pause.heap_after_bytes
        if pause.cause == "Cleanup":
            self._end_reclaiming(pause.position)
            self._is_marked = True
        # A phase has a young generation's figures only when CMS collected it as part of a remark.
        if pause.kind == "phase" and "young" not in pools:
            # Where the young generation is followed by itself, its next collection has this allocation.
            if before is not None and after is not None and "young" not in self._pools:
                self.heap_change(stamp, before, after, 0)
            return
        if "young" in pools and "old" in pools:
            # These are exact to a kilobyte, where a unified log rounds the whole heap to megabytes.
            before, after = pools["young"][0] + pools["old"][0], pools["young"][1] + pools["old"][1]
        if before is not None and after is not None:
            self._allocation(pause, before, after, pools)
            self._floor(pause, after)

    def heap_change(self, stamp: Stamp, before_bytes: int, after_bytes: int, collections: int) -> None:
        """Accounts for memory that was freed outside a young, mixed or full pause."""
        self._emit(AllocStat(*stamp, self._growth(before_bytes), None, None, collections))
        self._used_bytes = after_bytes

    def swept(self) -> None:
        """CMS has swept the old generation, so the next young pause leaves only what is live."""
        self._is_swept = True

    def floor(self, stamp: Stamp, used_bytes: int, *, is_live: bool) -> None:
        self._emit(HeapFloor(*stamp, used_bytes, self.max_bytes, "live" if is_live else "upper_bound"))

    def generations(self, stamp: Stamp, pools: Pools) -> None:
        position, time, clock = stamp
        # From the time, so that it rises even for a reader that starts again at a later file.
        self._sample_id = sample_id = max(self._sample_id + 1, time or 0)
        for name, (_, used_bytes, capacity_bytes) in pools.items():
            self._emit(
                GenerationStat(position, time, clock, sample_id, name, used_bytes, None, capacity_bytes)
            )

    def _growth(self, used_bytes: int) -> int | None:
        return None if self._used_bytes is None else max(used_bytes - self._used_bytes, 0)

    def _pool_growth(self, name: str, pools: Pools) -> int | None:
        if name in pools and name in self._pools:
            return max(pools[name][0] - self._pools[name][1], 0)
        return None

    def _allocation(self, pause: GcPause, before: int, after: int, pools: Pools) -> None:
        if pause.gc_id == 0:
            self._used_bytes, self._pools = 0, dict.fromkeys(pools, (0, 0, None))
        # Pool by pool where possible: a CMS sweep between two pauses would hide allocation in the total.
        allocated = self._pool_growth("young", pools)
        if allocated is None:
            allocated = self._growth(before)
        else:
            allocated += self._pool_growth("old", pools) or 0
        promoted = None
        if pause.kind in ("young", "phase") and "old" in pools:
            promoted = max(pools["old"][1] - pools["old"][0], 0)
        humongous = self._pool_growth("humongous", pools)
        self._emit(AllocStat(*pause[:3], allocated, None, promoted, 1, None, None, humongous))
        self._used_bytes, self._pools = after, pools

    def _floor(self, pause: GcPause, used_bytes: int) -> None:
        kind = pause.kind
        if kind == "young":
            self._end_reclaiming(pause.position)
        is_live = kind == "full" or (self._is_swept and not pause.failure)
        floor = HeapFloor(*pause[:3], used_bytes, self.max_bytes, "live" if is_live else "upper_bound")
        self._emit(floor)
        # G1 follows its marking with one young pause, and then as many mixed ones as are worth while.
        is_reclaiming = kind == "mixed" or (kind == "young" and self._is_marked)
        self._last_reclaiming = floor if is_reclaiming and not pause.failure else None
        self._is_swept = self._is_marked = False

    def _end_reclaiming(self, position: int) -> None:
        """Only the pause after it shows that a collection was G1's last of the old generation."""
        if self._last_reclaiming:
            self._emit(self._last_reclaiming._replace(position=position, basis="live"))
            self._last_reclaiming = None
