"""One run's records: what they say of the process, and which part reads the rest."""

import re
from collections import Counter
from collections.abc import Mapping

from heapwatch_core.clock import SECOND_NS
from heapwatch_producers.ghc.eventlog.counters import Counters
from heapwatch_producers.ghc.eventlog.heap_profile import HEAP_PROFILE_BEGIN, HeapProfile
from heapwatch_producers.ghc.eventlog.log import DAMAGED, GLOBAL, Log
from heapwatch_producers.ghc.eventlog.nonmoving import NonMoving
from heapwatch_producers.ghc.eventlog.pauses import GC_STATS, Pauses, RequestedPauses
from heapwatch_producers.ghc.eventlog.records import BLOCK_BYTES, Handler
from heapwatch_producers.reading.reader import Output
from heapwatch_schemas.envelope import MAX_VALUE
from heapwatch_schemas.events import ProcessInfo

_STARTUP, _RUNTIME_NAME, _WALL_CLOCK, _CREATE_CAPABILITY, _HEAP_INFO = 17, 29, 43, 45, 52
# First declared by GHC 9.2, which also brought the flag that flushes.
_BLOCKS_SIZE = 91

_VERSION = re.compile(rb"GHC-(\d[\d.]{0,30})")
_MAX_WALL_SECONDS = 1 << 32
# Without a flush interval, a capability writes at most this many blocks that are not full: at start and exit.
_UNFLUSHED_SHORT_BLOCKS = 3

_BUFFERS = "GHC writes its eventlog only as each capability fills 2 MiB, and a kill loses the rest: "
_FLUSH_ADVICE = _BUFFERS + "add +RTS --eventlog-flush-interval=1, which needs -threaded"
OLD_GHC_ADVICE = _BUFFERS + "+RTS --eventlog-flush-interval=1 needs GHC 9.2; until then add +RTS -S<file>"


class Run:
    def __init__(self, output: Output, payload_bytes: Mapping[int, int]) -> None:
        self._log = log = Log(output)
        self._counters = Counters(log)
        self._profile = HeapProfile(log, payload_bytes)
        self._nonmoving = NonMoving(log, payload_bytes)
        # GHC 8.2, the first to log heap profiles, also moved the heap's size behind its live bytes.
        self._pauses = (
            Pauses(log, self._counters, heap_size_comes_last=HEAP_PROFILE_BEGIN in payload_bytes)
            if GC_STATS in payload_bytes
            else RequestedPauses(log)
        )
        self.handlers = {
            **self._counters.handlers,
            **self._profile.handlers,
            **self._nonmoving.handlers,
            **self._pauses.handlers,
            _STARTUP: Handler(self._start_up, "H"),
            _CREATE_CAPABILITY: Handler(self._create_capability, "H"),
            _RUNTIME_NAME: Handler(self._name_runtime, None),
            _WALL_CLOCK: Handler(self._set_clock, "4xQI"),
            _HEAP_INFO: Handler(self._describe_heap, "6xQ"),
        }
        self._may_set_clock = True
        self._short_blocks: Counter[int] = Counter()
        self._version: str | None = None
        self._capabilities: int | None = None
        self._undescribed_at_ns: int | None = None
        output.is_buffered = True
        output.advice = _FLUSH_ADVICE if _BLOCKS_SIZE in payload_bytes else OLD_GHC_ADVICE

    def begin_block(self, capability: int, size_bytes: int) -> None:
        log = self._log
        log.capability, log.is_in_tail = capability, False
        if capability != GLOBAL and size_bytes > 0:
            self._may_set_clock = False
        if capability != GLOBAL and size_bytes < BLOCK_BYTES // 2:
            self._short_blocks[capability] += 1
            if self._short_blocks[capability] > _UNFLUSHED_SHORT_BLOCKS:
                log.output.is_buffered, log.output.advice = False, None

    def reach_tail(self, position: int) -> None:
        self._log.is_in_tail = True
        self._counters.flush_block(position)

    def damaged(self, position: int) -> None:
        self._log.output.skip(position, DAMAGED)
        self._pauses.forget_open_collection()
        if self._log.capability == GLOBAL:
            self._profile.spoil_open_sample()
            self._nonmoving.forget_open_cycle()

    def end_data(self, position: int) -> None:
        self._profile.end_unmarked_sample(position)
        self._nonmoving.flush(position)
        self.flush(position)
        self._log.output.is_buffered, self._log.output.advice = False, None

    def flush(self, position: int) -> None:
        self._pauses.flush(position)
        self._counters.flush(position)
        self._describe(position)

    def _set_clock(self, position: int, uptime_ns: int, seconds: int, nanoseconds: int) -> None:
        """Before GHC 9.2 this record is written after the collections. A run keeps to one clock."""
        epoch_ns = seconds * SECOND_NS + nanoseconds - uptime_ns
        if self._may_set_clock and epoch_ns > 0 and seconds < _MAX_WALL_SECONDS:
            self._log.clock, self._log.epoch_ns = "wall", epoch_ns
        self._may_set_clock = False

    def _start_up(self, position: int, uptime_ns: int, capabilities: int) -> None:
        self._capabilities, self._undescribed_at_ns = capabilities, uptime_ns

    def _create_capability(self, position: int, uptime_ns: int, capability: int) -> None:
        self._capabilities = max(self._capabilities or 0, capability + 1)
        self._undescribed_at_ns = uptime_ns

    def _name_runtime(self, position: int, uptime_ns: int, payload: bytes) -> None:
        if version := _VERSION.match(payload, 4):
            self._version, self._undescribed_at_ns = version[1].decode(), uptime_ns

    def _describe_heap(self, position: int, uptime_ns: int, max_heap_bytes: int) -> None:
        self._log.max_heap_bytes = max_heap_bytes if 0 < max_heap_bytes <= MAX_VALUE else None
        self._undescribed_at_ns = uptime_ns
        self._describe(position)

    def _describe(self, position: int) -> None:
        log, uptime_ns, self._undescribed_at_ns = self._log, self._undescribed_at_ns, None
        if uptime_ns is not None:
            facts = self._version, None, log.max_heap_bytes, self._capabilities, uptime_ns
            log.emit(ProcessInfo(position, log.epoch_ns + uptime_ns, log.clock, *facts))
