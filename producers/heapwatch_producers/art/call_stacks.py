"""Replays a method trace's entries and exits, and adds up each method's calls and time."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from heapwatch_producers.reading.reader import UnreadableError

# The low bits of a record's method word: 0 enters, 1 returns, and 2 is left by an exception.
_ACTION_BITS = 3
_RETURN = 1
_CLOCK_WRAP_US = 1 << 32
# A clock that goes back by less than this was misread or restarted. By more, it has wrapped.
_LONGEST_STEP_BACK_US = 60_000_000
# Each is far above what an app reaches: its stacks overflow at some 100,000 frames.
MAX_THREAD_METHODS = 2_000_000
MAX_OPEN_FRAMES = 5_000_000


class Tally:
    """One method on one thread. Its recursive calls go to a second tally, whose inclusive time is unused."""

    __slots__ = ("calls", "entered_us", "exclusive_us", "inclusive_us", "recursive", "return_word")

    def __init__(self, return_word: int) -> None:
        self.return_word = return_word
        self.calls = self.exclusive_us = self.inclusive_us = 0
        # Negative while the method is not on the stack.
        self.entered_us = -1
        self.recursive: Tally | None = None

    def close(self, clock_us: int) -> None:
        self.inclusive_us += clock_us - self.entered_us
        self.entered_us = -1


class _Thread:
    __slots__ = ("callers", "clock_us", "reading_us", "tallies", "top")

    def __init__(self, reading_us: int) -> None:
        self.tallies: dict[int, Tally] = {}
        self.callers: list[Tally] = []
        self.top = Tally(-1)
        # The last time in the trace's own 32 bits, and the same on a clock that never wraps or goes back.
        self.reading_us = self.clock_us = reading_us


class CallStacks:
    def __init__(self) -> None:
        self.repairs: Counter[str] = Counter()
        self._threads: dict[int, _Thread] = {}

    def replay(self, records: Iterator[tuple[int, int, int]], stop_thread: int) -> bool:
        """Takes (thread, method word, microseconds) until one is of `stop_thread`, and says whether one was.

        This runs for every record, so the thread's state is kept in locals and only the rare cases call out.
        """
        thread, current_id = _Thread(0), -1
        tallies, callers, top, last_us, clock_us = thread.tallies, thread.callers, thread.top, 0, 0
        stopped = False
        for thread_id, word, now_us in records:
            if thread_id != current_id:
                if stopped := thread_id == stop_thread:
                    break
                thread.top, thread.reading_us, thread.clock_us = top, last_us, clock_us
                current_id = thread_id
                thread = self._threads.get(thread_id) or self._threads.setdefault(thread_id, _Thread(now_us))
                tallies, callers, top = thread.tallies, thread.callers, thread.top
                last_us, clock_us = thread.reading_us, thread.clock_us
            step_us = now_us - last_us
            last_us = now_us
            if step_us < 0:
                step_us = self._step_forward(step_us, callers)
            clock_us += step_us
            top.exclusive_us += step_us
            if word == top.return_word:
                top.inclusive_us += clock_us - top.entered_us
                top.entered_us = -1
                top = callers.pop()
                continue
            try:
                entered = tallies[word]
            except KeyError:
                if word & _ACTION_BITS:
                    top = self._leave(thread, top, word, clock_us, step_us)
                    continue
                entered = tallies[word] = Tally(word | _RETURN)
            callers.append(top)
            entered.calls += 1
            if entered.entered_us < 0:
                top = entered
                top.entered_us = clock_us
            else:
                top = entered.recursive = entered.recursive or Tally(entered.return_word)
        thread.top, thread.reading_us, thread.clock_us = top, last_us, clock_us
        return stopped

    def _step_forward(self, step_us: int, callers: list[Tally]) -> int:
        if step_us < -_LONGEST_STEP_BACK_US:
            return step_us + _CLOCK_WRAP_US
        # With no frame open, it is a new thread that took over the number of one that ended.
        if callers:
            self.repairs["trace clock ran backwards"] += 1
        return 0

    def _leave(self, thread: _Thread, top: Tally, word: int, clock_us: int, step_us: int) -> Tally:
        """An exit other than the return of the innermost frame. Gives the new innermost frame."""
        method = word & ~_ACTION_BITS
        if word & _ACTION_BITS == _ACTION_BITS:
            self.repairs["damaged trace record"] += 1
        elif not thread.callers:
            # It was entered before tracing began, so all of the thread's time so far lies within it.
            tally = thread.tallies.setdefault(method, Tally(method | _RETURN))
            tally.exclusive_us += step_us
            tally.inclusive_us = clock_us
        elif method in thread.tallies and thread.tallies[method].entered_us >= 0:
            while top.return_word != method | _RETURN:
                self.repairs["method without an exit"] += 1
                top.close(clock_us)
                top = thread.callers.pop()
            top.close(clock_us)
            return thread.callers.pop()
        else:
            self.repairs["exit from a method that is not on the stack"] += 1
        return top

    def check_limits(self) -> None:
        threads = self._threads.values()
        if sum(len(thread.tallies) for thread in threads) > MAX_THREAD_METHODS:
            raise UnreadableError(
                f"a method trace with over {MAX_THREAD_METHODS:,} methods, counted by thread"
            )
        if sum(len(thread.callers) for thread in threads) > MAX_OPEN_FRAMES:
            raise UnreadableError(f"a method trace with over {MAX_OPEN_FRAMES:,} calls that never return")

    def totals(self) -> dict[int, Tally]:
        """By method, over all threads. A frame that is still open ends at its thread's last record."""
        totals: dict[int, Tally] = defaultdict(lambda: Tally(-1))
        for thread in self._threads.values():
            for method, tally in thread.tallies.items():
                if tally.entered_us >= 0:
                    tally.close(thread.clock_us)
                total = totals[method]
                total.calls += tally.calls
                total.inclusive_us += tally.inclusive_us
                total.exclusive_us += tally.exclusive_us + (
                    tally.recursive.exclusive_us if tally.recursive else 0
                )
        return totals
