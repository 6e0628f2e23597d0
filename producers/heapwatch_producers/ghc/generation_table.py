"""The table of generations that the debug runtime prints after each collection (`+RTS -Dg`)."""

import re
from typing import NamedTuple

from heapwatch_producers.ghc.numbers import COUNT

HEADING = r"Gen +Max +Mut-list "

# GHC allows 64.
_MAX_ROWS = 256
# The column says bytes, but since steps were removed the runtime counts words. Their size is not printed.
_WORD_BYTES = 8
_NUMBERS = re.compile(rf"[ \t]*{COUNT}(?:[ \t]+{COUNT}){{1,7}}[ \t]*")


class Row(NamedTuple):
    generation: int
    mutable_list_bytes: int | None
    blocks: int
    large_objects: int
    live_bytes: int
    slop_bytes: int


class Table:
    """Its layouts are: with a Step column, with seven columns, and with a Compacts column."""

    def __init__(self, heading: str) -> None:
        self._has_steps = "Step" in heading
        self._columns = 8 if self._has_steps or "Compacts" in heading else 7
        self.rows: list[Row] = []
        self.is_complete = False
        self.adds_up = False

    def take(self, line: str) -> bool:
        """Whether the line is the table's. Other threads' traces can come between its rows."""
        if not _NUMBERS.fullmatch(line):
            return False
        numbers = list(map(int, line.split()))
        if len(numbers) == 2 or len(self.rows) == _MAX_ROWS:
            totals = [sum(row.live_bytes for row in self.rows), sum(row.slop_bytes for row in self.rows)]
            self.is_complete, self.adds_up = True, numbers == totals
        elif self._has_steps and len(numbers) == 5 and self.rows:
            self.rows.append(Row(self.rows[-1].generation, None, *numbers[1:]))
        elif len(numbers) == self._columns:
            generation, _, mutable_list = numbers[:3]
            if self._has_steps:
                self.rows.append(Row(generation, mutable_list, *numbers[4:]))
            else:
                self.rows.append(Row(generation, mutable_list * _WORD_BYTES, *numbers[3:5], *numbers[-2:]))
        return True
