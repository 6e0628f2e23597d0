"""Gathers a method trace's records into blocks, and shares them out among their threads."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from heapwatch_producers.art.method_sums import MethodSums
from heapwatch_producers.art.thread_tally import ThreadTally
from heapwatch_producers.reading.reader import UnreadableError

# Each is far above what an app reaches: its stacks overflow at some 100,000 frames.
MAX_THREADS = 10_000
MAX_THREAD_METHODS = 2_000_000
MAX_OPEN_FRAMES = 5_000_000
# Enough to spread the cost of a call into numpy over each thread's share.
_BLOCK_RECORDS = 1 << 19


class CallStacks:
    def __init__(self, thread_bytes: int, record_bytes: int, repairs: Counter[str]) -> None:
        self._repairs = repairs
        self._threads: dict[int, ThreadTally] = {}
        self._gathered = bytearray()
        # With two clocks, the thread's processor time comes first.
        self._record = np.dtype(
            {
                "names": ["thread", "word", "reading_us"],
                "formats": [f"<u{thread_bytes}", "<u4", "<u4"],
                "itemsize": record_bytes,
            }
        )

    def add(self, records: bytes | bytearray) -> None:
        self._gathered += records
        while len(self._gathered) >= _BLOCK_RECORDS * self._record.itemsize:
            self._replay_block()

    def totals(self) -> Iterator[tuple[int, int, int, int]]:
        """Each method with its exclusive and inclusive microseconds and its calls, over all threads."""
        self._replay_block()
        threads = self._threads.values()
        exclusive_us = MethodSums(thread.exclusive_us for thread in threads).as_dict()
        inclusive_us = MethodSums(thread.inclusive_us for thread in threads).as_dict()
        calls = MethodSums(thread.calls for thread in threads).as_dict()
        return (
            (method, exclusive_us[method], us, calls.get(method, 0)) for method, us in inclusive_us.items()
        )

    def _replay_block(self) -> None:
        size_bytes = _BLOCK_RECORDS * self._record.itemsize
        block = np.frombuffer(self._gathered[:size_bytes], self._record)
        del self._gathered[:size_bytes]
        of_thread = block["thread"].copy()
        order = np.argsort(of_thread, kind="stable")
        words, readings_us = (block[name].astype(np.int64)[order] for name in ("word", "reading_us"))
        counts = np.bincount(of_thread)
        thread_ids, start = np.flatnonzero(counts).tolist(), 0
        _refuse_over(MAX_THREADS, len(self._threads.keys() | thread_ids), "threads")
        for thread_id in thread_ids:
            if thread_id not in self._threads:
                self._threads[thread_id] = ThreadTally(int(readings_us[start]), self._repairs)
            end = start + int(counts[thread_id])
            self._threads[thread_id].add(words[start:end], readings_us[start:end])
            start = end
        threads = self._threads.values()
        methods = sum(len(thread.inclusive_us.methods) for thread in threads)
        _refuse_over(MAX_THREAD_METHODS, methods, "methods, counted by thread")
        _refuse_over(MAX_OPEN_FRAMES, sum(len(thread.stack) for thread in threads), "calls that never return")


def _refuse_over(most: int, count: int, things: str) -> None:
    if count > most:
        raise UnreadableError(f"a method trace with over {most:,} {things}")
