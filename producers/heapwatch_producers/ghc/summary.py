"""Reads the summary that `+RTS -s` prints when a program ends."""

import re

from heapwatch_producers.reading.reader import Output
from heapwatch_schemas.events import AllocStat, SparkStat

SIGNATURE = re.compile(r"\d bytes allocated in the heap|SPARKS: \d+ \(")

_RECORD = re.compile(
    r"^[ \t]*(?:(?P<allocated>\d[\d,]{0,25}) bytes allocated in the heap"
    r"|SPARKS: (?P<headline>\d{1,18}) \((?P<outcomes>[^)\n]*)\)"
    r"|Productivity ).*\n",
    re.MULTILINE,
)
_OUTCOME = re.compile(r"(\d{1,18}) (converted|overflowed|dud|GC'd|fizzled|pruned)")


class SummaryReader:
    """A summary is reported whole, at its end: two runs of a program can begin theirs identically."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._allocated_bytes: int | None = None
        self._sparks: dict[str, int] = {}

    def feed(self, piece: str, offset: int) -> None:
        for record in _RECORD.finditer(piece):
            if record["allocated"]:
                self._allocated_bytes = int(record["allocated"].replace(",", ""))
            elif record["headline"]:
                found = _OUTCOME.findall(record["outcomes"])
                sparks = {name.replace("GC'd", "gcd"): int(count) for count, name in found}
                # The headline also counts the sparks that never entered the pool.
                created = int(record["headline"]) - sparks.get("dud", 0) - sparks.get("overflowed", 0)
                self._sparks = sparks | {"created": created}
            else:
                self.finish(offset + record.end())

    def finish(self, position: int) -> None:
        if self._allocated_bytes is not None:
            self._output.emit(AllocStat(position, None, "none", self._allocated_bytes))
        if self._sparks:
            self._output.emit(SparkStat(position, None, "none", **self._sparks))
        self._allocated_bytes, self._sparks = None, {}
