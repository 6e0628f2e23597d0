"""When to try an HTTP receiver again."""

import random
from email.utils import mktime_tz, parsedate_tz

from heapwatch_core.clock import HOUR_NS, SECOND_NS


class Backoff:
    """The wait doubles from a second or so, with jitter, and is never less than the receiver asks for."""

    def __init__(self, longest_seconds: int) -> None:
        self.failures = 0
        self._longest_seconds = longest_seconds
        self._until_ns = 0

    def is_waiting(self, now_ns: int) -> bool:
        # A clock that was set back must not prolong it.
        return 0 < self._until_ns - now_ns <= HOUR_NS

    def fail(self, now_ns: int, retry_after: str) -> None:
        seconds = min(2**self.failures, self._longest_seconds / 1.5) * random.uniform(1, 1.5)
        self._until_ns = now_ns + min(
            max(round(seconds * SECOND_NS), _asked_ns(retry_after, now_ns)), HOUR_NS
        )
        self.failures += 1

    def reset(self) -> None:
        self.failures = 0


def _asked_ns(retry_after: str, now_ns: int) -> int:
    """Retry-After holds seconds or a date."""
    try:
        date = parsedate_tz(retry_after)
        return mktime_tz(date) * SECOND_NS - now_ns if date else int(retry_after) * SECOND_NS
    except ValueError, OverflowError:
        return 0
