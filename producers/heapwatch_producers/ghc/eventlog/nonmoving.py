"""The concurrent collector of `+RTS --nonmoving-gc`, which logs only with `-ln`."""

from collections.abc import Mapping

from heapwatch_producers.ghc.eventlog.log import Log
from heapwatch_producers.ghc.eventlog.records import Handler
from heapwatch_producers.ghc.names import NONMOVING_SYNC
from heapwatch_schemas.events import GcCycle, GcPause, GenerationStat

_MARK_BEGIN, _SYNC_BEGIN, _SYNC_END, _SWEEP_END, _ALLOCATOR_CENSUS = 200, 202, 203, 205, 207
_SEGMENT_BYTES = 32 << 10
# A census record of this size has the logarithm of the block size, and a longer one the size itself.
_LOGARITHMIC_CENSUS_BYTES = 13


class NonMoving:
    """A cycle marks many times over, and some versions log each end of a sync twice: the first counts."""

    def __init__(self, log: Log, payload_bytes: Mapping[int, int]) -> None:
        self._log = log
        self._cycle_start_ns: int | None = None
        self._sync_start_ns: int | None = None
        self._census_ns: int | None = None
        self._live_bytes = self._segments = 0
        self._is_logarithmic = payload_bytes.get(_ALLOCATOR_CENSUS) == _LOGARITHMIC_CENSUS_BYTES
        self.handlers = {
            _MARK_BEGIN: Handler(self._begin_marking),
            _SYNC_BEGIN: Handler(self._begin_sync),
            _SYNC_END: Handler(self._end_sync),
            _SWEEP_END: Handler(self._end_sweep),
            _ALLOCATOR_CENSUS: Handler(self._count_allocator, "B3I" if self._is_logarithmic else "H3I"),
        }

    def forget_open_cycle(self) -> None:
        self._cycle_start_ns = self._sync_start_ns = self._census_ns = None

    def flush(self, position: int) -> None:
        """A census has one record a block size, and nothing marks its end."""
        log, uptime_ns, live_bytes = self._log, self._census_ns, self._live_bytes
        # The segments that are being filled are not counted, but their live blocks are.
        capacity_bytes = max(self._segments * _SEGMENT_BYTES, live_bytes)
        if uptime_ns is not None:
            stamp = position, log.epoch_ns + uptime_ns, log.clock
            log.emit(GenerationStat(*stamp, uptime_ns, "non-moving", live_bytes, None, capacity_bytes))
        self._census_ns = None

    def _begin_marking(self, position: int, uptime_ns: int) -> None:
        self.flush(position)
        if self._cycle_start_ns is None:
            self._cycle_start_ns = uptime_ns

    def _begin_sync(self, position: int, uptime_ns: int) -> None:
        if self._sync_start_ns is None:
            self._sync_start_ns = uptime_ns

    def _end_sync(self, position: int, uptime_ns: int) -> None:
        log, start_ns, self._sync_start_ns = self._log, self._sync_start_ns, None
        if start_ns is not None:
            stamp = position, log.epoch_ns + uptime_ns, log.clock
            log.emit(GcPause(*stamp, uptime_ns - start_ns, 1, "phase", NONMOVING_SYNC))

    def _end_sweep(self, position: int, uptime_ns: int) -> None:
        log, start_ns, self._cycle_start_ns = self._log, self._cycle_start_ns, None
        if start_ns is not None:
            log.emit(
                GcCycle(position, log.epoch_ns + uptime_ns, log.clock, uptime_ns - start_ns, "non-moving")
            )

    def _count_allocator(
        self, position: int, uptime_ns: int, block_size: int, active: int, filled: int, live_blocks: int
    ) -> None:
        if self._census_ns is None:
            self._census_ns, self._live_bytes, self._segments = uptime_ns, 0, 0
        self._live_bytes += live_blocks * (1 << block_size if self._is_logarithmic else block_size)
        self._segments += active + filled
