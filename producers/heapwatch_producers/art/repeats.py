"""Tells the lines that an earlier dump of the same log buffer has already given."""

from collections import Counter

# A log buffer holds at most 16 MiB, which is fewer of the runtime's lines than this.
_LINES_REMEMBERED = 100_000


class Repeats:
    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._seen_earlier: set[int] = set()
        self._time_ns: int | None = None
        self._at_this_time: Counter[str] = Counter()

    def begin_dump(self) -> None:
        self._time_ns = None

    def is_repeat(self, line: str, time_ns: int | None) -> bool:
        """`line` has its header. Without a time in it, nothing shows that it is the same record."""
        if time_ns is None:
            return False
        if time_ns != self._time_ns:
            self._time_ns, self._at_this_time = time_ns, Counter()
        # Threads that waited for one collection can log the very same line at once.
        self._at_this_time[line] += 1
        record = hash((line, self._at_this_time[line]))
        was_seen = record in self._seen or record in self._seen_earlier
        if len(self._seen) >= _LINES_REMEMBERED:
            self._seen_earlier, self._seen = self._seen, set()
        self._seen.add(record)
        return was_seen
