"""Adds up each method's calls and time on one thread."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from heapwatch_producers.art.nesting import ACTION_BITS, NO_METHOD, RETURN, Integers, nesting_of

_CLOCK_WRAP_US = 1 << 32
# A clock that goes back by less than this was misread or restarted. By more, it has wrapped.
_LONGEST_STEP_BACK_US = 60_000_000
_INDEX_BITS = 30


class ThreadTally:
    """A frame that outlasts a block of records is left at its end, and entered again in the next."""

    def __init__(self, reading_us: int, repairs: Counter[str]) -> None:
        self.calls: Counter[int] = Counter()
        self.exclusive_us: Counter[int] = Counter()
        self.inclusive_us: Counter[int] = Counter()
        self.stack: Integers = np.empty(0, np.int64)
        self._repairs = repairs
        # The last time in the trace's own 32 bits, and the same on a clock that never wraps or goes back.
        self._reading_us = self._clock_us = reading_us
        # By method: up to when it ran in a frame that was entered before tracing began.
        self._untraced_until_us: dict[int, int] = {}

    def add(self, words: Integers, readings_us: Integers) -> None:
        steps_us = np.diff(readings_us, prepend=self._reading_us)
        steps_us[steps_us < -_LONGEST_STEP_BACK_US] += _CLOCK_WRAP_US
        words = np.concatenate([self.stack, words])
        steps_us = np.concatenate([np.zeros_like(self.stack), steps_us])
        clock_us = self._clock_us + np.cumsum(np.maximum(steps_us, 0))
        self._reading_us, self._clock_us = int(readings_us[-1]), int(clock_us[-1])
        if steps_us.min() < 0 or not (nesting := nesting_of(words)):
            repaired = self._repaired(zip(words.tolist(), steps_us.tolist(), clock_us.tolist(), strict=True))
            words, clock_us = np.fromiter(repaired, np.dtype((np.int64, 2))).T
            nesting = nesting_of(words)
            assert nesting, "the repairs leave no exit out of turn"
        self.calls.subtract(self.stack.tolist())
        self.stack = nesting.stack
        if len(words):
            self._add_exclusive(nesting.running, clock_us)
            exits, ends_us = self.stack | RETURN, np.full_like(self.stack, self._clock_us)
            self._add_inclusive(np.concatenate([words, exits]), np.concatenate([clock_us, ends_us]))

    def _add_exclusive(self, running: Integers, clock_us: Integers) -> None:
        order, starts, methods = _by_method(running)
        ran_us = np.diff(clock_us, append=self._clock_us)
        self.exclusive_us.update(_sums(methods, starts, ran_us[order]))
        del self.exclusive_us[NO_METHOD]

    def _add_inclusive(self, words: Integers, clock_us: Integers) -> None:
        """The time in which a method has any frame open, so that a recursive call counts once."""
        order, starts, methods = _by_method(words & ~ACTION_BITS)
        is_entry, clock_us = (words & ACTION_BITS == 0)[order], clock_us[order]
        if self._untraced_until_us:
            counted_us = [self._untraced_until_us.get(method, 0) for method in methods]
            clock_us = np.maximum(clock_us, np.repeat(counted_us, np.diff(starts, append=len(order))))
        is_open = np.cumsum(2 * is_entry.view(np.int8) - 1) > 0
        self.inclusive_us.update(_sums(methods, starts, np.diff(clock_us, append=0) * is_open))
        self.calls.update(_sums(methods, starts, is_entry.astype(np.int64)))

    def _repaired(self, records: Iterator[tuple[int, int, int]]) -> Iterator[tuple[int, int]]:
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
                self.exclusive_us[method] += max(step_us, 0)
                self.inclusive_us[method] = self._untraced_until_us[method] = clock_us
            elif frames[method]:
                while (innermost := stack.pop()) != method:
                    self._repairs["method without an exit"] += 1
                    frames[innermost] -= 1
                    yield innermost | RETURN, clock_us
                frames[method] -= 1
                yield word, clock_us
            else:
                self._repairs["exit from a method that is not on the stack"] += 1


def _by_method(methods: Integers) -> tuple[Integers, Integers, list[int]]:
    """The stable order of the records by method, where each method starts in it, and those methods."""
    # Sorting numbers is several times faster than sorting their indexes.
    packed = np.sort(methods << _INDEX_BITS | np.arange(len(methods)))
    in_order = packed >> _INDEX_BITS
    starts = np.flatnonzero(np.concatenate([[True], in_order[1:] != in_order[:-1]]))
    return packed & (1 << _INDEX_BITS) - 1, starts, in_order[starts].tolist()


def _sums(methods: list[int], starts: Integers, values: Integers) -> dict[int, int]:
    return dict(zip(methods, np.add.reduceat(values, starts).tolist(), strict=True))
