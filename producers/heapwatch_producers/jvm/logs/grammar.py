"""Finds a log's records with one regular expression, so that other lines cost no Python."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from heapwatch_core.clock import MILLISECOND_NS, SECOND_NS

type Record = re.Match[str]
# The pattern begins with a literal character, which lets the engine skip to it. Group names are unique.
type Rule = tuple[str, Callable[[Record], None]]

# Digits are bounded so that no damaged number overflows 64 bits. The mark is the JVM's locale's.
DECIMAL = r"\d{1,9}[.,]\d{1,9}"
SIZE = r"\d{1,9}(?:[.,]\d{1,2})?[BKMG]"
_UNIT_BYTES = {"B": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
# More than all of a line's decorators and prefixes together. It keeps a huge line from costing its square.
_LOOK_BACK_CHARACTERS = 400


class Grammar:
    """The rules in `prefixed` apply only directly after `prefix`. The first rule that matches wins."""

    def __init__(self, rules: Sequence[Rule], prefix: str = "", prefixed: Sequence[Rule] = ()) -> None:
        every = [*prefixed, *rules]
        marked = [f"{pattern}(?P<rule{number}>)" for number, (pattern, _) in enumerate(every)]
        branches = marked[len(prefixed) :]
        if prefixed:
            branches.insert(0, f"{prefix}(?:{'|'.join(marked[: len(prefixed)])})")
        self._pattern = re.compile("|".join(branches), re.ASCII | re.MULTILINE)
        self._handlers: dict[int | None, Callable[[Record], None]] = {
            self._pattern.groupindex[f"rule{number}"]: handler for number, (_, handler) in enumerate(every)
        }

    def scan(self, text: str, start: int) -> None:
        handlers = self._handlers
        for record in self._pattern.finditer(text, start):
            handlers[record.lastindex](record)


def ignore(record: Record) -> None:
    """For text that a later rule would misread."""


def line_before(record: Record, limit: int = _LOOK_BACK_CHARACTERS) -> str:
    """What precedes the record on its line."""
    text, start = record.string, record.start()
    earliest = start - limit if start > limit else 0
    return text[text.rfind("\n", earliest, start) + 1 or earliest : start]


@lru_cache(maxsize=4096)
def size_bytes(size: str) -> int:
    return round(float(size[:-1].replace(",", ".")) * _UNIT_BYTES[size[-1]])


@lru_cache(maxsize=256)
def seconds_ns(number: str) -> int:
    return round(float(number.replace(",", ".")) * SECOND_NS)


def milliseconds_ns(number: str) -> int:
    return round(float(number.replace(",", ".")) * MILLISECOND_NS)
