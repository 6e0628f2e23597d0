"""Terms as Erlang's `~p`, `erl_call` and Elixir's `inspect` print them."""

import re
from collections.abc import Iterator
from enum import Enum

from heapwatch_producers.beam.allocators import Term
from heapwatch_producers.beam.external_terms import MAX_DEPTH, MAX_TERM_VALUES

_TOKEN = re.compile(
    r"""(?P<open>[\[{])
      | (?P<close>[\]}])
      | (?P<keyword>[a-z_]\w*+):\s
      | '?(?P<atom>[a-z_]\w*+)'?
      | (?P<integer>-?\d{1,30}+)(?![\w.]\w)
      | (?P<elision>\.\.\.)
      | (?P<other>"[^"\n]{0,1000}+"|'[^'\n]{0,1000}+'|[\w.-]++)""",
    re.VERBOSE | re.ASCII,
)
_CLOSERS = {"[": "]", "{": "}"}


class Fault(Enum):
    DAMAGED = "damaged allocator snapshot"
    ELIDED = "allocator snapshot printed with parts left out"


class Parser:
    """Reads the terms that begin on a line where `start` is found, and passes over all other text."""

    def __init__(self, start: re.Pattern[str]) -> None:
        self._start = start
        # The containers that are open: each one's closing bracket (none for a keyword) and items so far.
        self._open: list[tuple[str, list[Term]]] = []
        self._is_elided = False
        self._values = 0

    @property
    def is_within_term(self) -> bool:
        return bool(self._open)

    def feed(self, lines: str) -> Iterator[tuple[Term | Fault, int]]:
        """Each term that `lines` completes, with the offset in them at which it ends."""
        at = 0
        while at < len(lines):
            if not self._open:
                if not (start := self._start.search(lines, at)):
                    break
                at, self._is_elided, self._values = start.start(), False, 0
                if lines[at] not in _CLOSERS:
                    # Elixir opened the keyword list or the map on the line before.
                    self._open.append(("]}", []))
            term, at = self._read(lines, at)
            if term is not None:
                self._open.clear()
                yield Fault.ELIDED if self._is_elided else term, at

    def _read(self, lines: str, at: int) -> tuple[Term | Fault | None, int]:
        opened = self._open
        for token in _TOKEN.finditer(lines, at):
            kind = token.lastgroup or ""
            text, end = token[kind], token.end()
            self._values += kind != "close"
            if len(opened) > MAX_DEPTH or self._values > MAX_TERM_VALUES or text == ".":
                return Fault.DAMAGED, end
            if kind in ("open", "keyword"):
                opened.append((_CLOSERS[text], []) if kind == "open" else ("", [text]))
                continue
            value: Term = int(text) if kind == "integer" else text if kind == "atom" else b""
            self._is_elided |= kind == "elision"
            if kind == "close":
                if not opened or text not in opened[-1][0]:
                    return Fault.DAMAGED, end
                closer, items = opened.pop()
                value = tuple(items) if closer == "}" else items
            while opened and not opened[-1][0]:
                value = (opened.pop()[1][0], value)
            if not opened:
                return value, end
            opened[-1][1].append(value)
        return None, len(lines)
