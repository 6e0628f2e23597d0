"""Adds up each method's calls and time on one thread."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from heapwatch_producers.art.method_sums import MethodSums, by_method
from heapwatch_producers.art.nesting import ACTION_BITS, RETURN, Integers, nesting_of

_CLOCK_WRAP_US = 1 << 32
# A clock that goes back by less than this was misread or restarted. By more, it has wrapped.
_LONGEST_STEP_BACK_US = 60_000_000

# For each method that was left without having been entered: its own microseconds, and when it was last left.
type _Untraced = dict[int, tuple[int, int]]


class ThreadTally:
    """A frame that outlasts a block of records is left at its end, and entered again in the next."""

    def __init__(self, reading_us: int, repairs: Counter[str]) -> None:
        self.calls, self.exclusive_us, self.inclusive_us = MethodSums(), MethodSums(), MethodSums()
        self.stack: Integers = np.empty(0, np.int64)
        self._repairs = repairs
        # The last time in the trace's own 32 bits, and the same on a clock that never wraps or goes back.
        self._reading_us = self._clock_us = reading_us

    def add(self, words: Integers, readings_us: Integers) -> None:
        steps_us = np.diff(readings_us, prepend=self._reading_us)
        steps_us[steps_us < -_LONGEST_STEP_BACK_US] += _CLOCK_WRAP_US
        words = np.concatenate([self.stack, words])
        steps_us = np.concatenate([np.zeros_like(self.stack), steps_us])
        clock_us = self._clock_us + np.cumsum(np.maximum(steps_us, 0))
        self._reading_us, self._clock_us = int(readings_us[-1]), int(clock_us[-1])
        untraced: _Untraced = {}
        if steps_us.min() < 0 or not (nesting := nesting_of(words)):
            records = zip(words.tolist(), steps_us.tolist(), clock_us.tolist(), strict=True)
            words, clock_us = np.fromiter(self._repaired(records, untraced), np.dtype((np.int64, 2))).T
            nesting = nesting_of(words)
            assert nesting, "the repairs leave no exit out of turn"
        if untraced:
            self._add_untraced(untraced)
        self.exclusive_us.add(nesting.running, np.diff(clock_us, append=self._clock_us))
        exits, ends_us = nesting.stack | RETURN, np.full_like(nesting.stack, self._clock_us)
        self._add_frames(np.concatenate([words, exits]), np.concatenate([clock_us, ends_us]), untraced)
        self.stack = nesting.stack

    def _add_untraced(self, untraced: _Untraced) -> None:
        methods = np.array(list(untraced))
        exclusive_us, left_us = np.array(list(untraced.values())).T
        self.exclusive_us.add(methods, exclusive_us)
        self.inclusive_us.sums[np.isin(self.inclusive_us.methods, methods)] = 0
        self.inclusive_us.add(methods, left_us)

    def _add_frames(self, words: Integers, clock_us: Integers, untraced: _Untraced) -> None:
        """Inclusive time is that in which a method has any frame open, so a recursive call counts once."""
        order, starts, methods = by_method(words & ~ACTION_BITS)
        is_entry, clock_us = (words & ACTION_BITS == 0)[order], clock_us[order]
        if untraced:
            counted_us = [untraced.get(method, (0, 0))[1] for method in methods.tolist()]
            counts = np.diff(starts, append=len(order))
            clock_us = np.maximum(clock_us, np.repeat(np.array(counted_us, np.int64), counts))
        is_open = np.cumsum(2 * is_entry.view(np.int8) - 1) > 0
        self.inclusive_us.add(methods, np.add.reduceat(np.diff(clock_us, append=0) * is_open, starts))
        is_call = is_entry & (order >= len(self.stack))
        self.calls.add(methods, np.add.reduceat(is_call, starts, dtype=np.int64))

    def _repaired(
        self, records: Iterator[tuple[int, int, int]], untraced: _Untraced
    ) -> Iterator[tuple[int, int]]:
        """From each record's word, step and clock: the words and clocks of records that nest."""
        stack: list[int] = []
        frames: Counter[int] = Counter()
        for word, step_us, clock_us in records:
            # With no frame open, it is a new thread that took over the number of one that ended.
            if step_us < 0 and stack:
                self._repairs["trace clock ran backwards"] += 1
            method = word & ~ACTION_BITS
            if word == method:
                stack.append(method)
                frames[method] += 1
                yield word, clock_us
            elif word & ACTION_BITS == ACTION_BITS:
                self._repairs["damaged trace record"] += 1
            elif not stack:
                # It was entered before tracing began, so all of the thread's time so far lies within it.
                untraced[method] = untraced.get(method, (0, 0))[0] + max(step_us, 0), clock_us
            elif frames[method]:
                while (innermost := stack.pop()) != method:
                    self._repairs["method without an exit"] += 1
                    frames[innermost] -= 1
                    yield innermost | RETURN, clock_us
                frames[method] -= 1
                yield word, clock_us
            else:
                self._repairs["exit from a method that is not on the stack"] += 1
