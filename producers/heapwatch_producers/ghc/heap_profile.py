"""Reads the `.hp` file of `+RTS -h`, which is timed by the program's own CPU time."""

import re

from heapwatch_producers.ghc.census import Samples
from heapwatch_producers.ghc.numbers import SECONDS, nanoseconds
from heapwatch_producers.reading.reader import Origin, Output

SIGNATURE = re.compile(r'^[ \t]*(?:JOB "|BEGIN_SAMPLE \d)', re.MULTILINE)

_KEYWORD = re.compile(
    rf"(?:BEGIN_SAMPLE[ \t]+(?P<begin>-?{SECONDS})|(?P<end>END_SAMPLE)[ \t]+[-\d.,]+"
    r'|(?P<job>JOB) ".*|(?:DATE|SAMPLE_UNIT|VALUE_UNIT) ".*|MARK [-\d.,]+)'
)
_KEYWORDS = ("BEGIN_SAMPLE", "END_SAMPLE", "JOB ", "DATE ", "SAMPLE_UNIT ", "VALUE_UNIT ", "MARK ")
_MAX_DIGITS = 18


class HeapProfileReader:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._samples = Samples(output)
        self._latest_ns: int | None = None
        self._runs = 0

    def feed(self, piece: str, offset: int) -> None:
        samples = self._samples
        for line in piece[:-1].split("\n"):
            offset += len(line) + 1
            line = line.strip()
            if line.startswith(_KEYWORDS) and (keyword := _KEYWORD.fullmatch(line)):
                self._obey(keyword, offset)
                samples = self._samples
            elif line:
                # Names may hold spaces, and an editor may have turned the tab into some.
                *name, size = line.rsplit(None, 1)
                if size.isascii() and size.isdigit() and len(size) <= _MAX_DIGITS:
                    samples.add("".join(name), int(size))
                elif samples.is_open:
                    samples.spoil()

    def finish(self, position: int) -> None:
        """A sample that has no end is unfinished."""

    def _obey(self, keyword: re.Match[str], position: int) -> None:
        if keyword["begin"]:
            self._begin(position, keyword["begin"])
        elif keyword["end"]:
            self._samples.end(position)
        elif keyword["job"] and self._latest_ns is not None:
            self._runs += 1
            self._output.switch(Origin(str(self._runs)))
            self._samples, self._latest_ns = Samples(self._output), None

    def _begin(self, position: int, seconds: str) -> None:
        """With a parallel collector, runtimes overstate GC time, so the time that is left can fall."""
        time_ns = -1 if seconds.startswith("-") else nanoseconds(seconds)
        latest_ns = self._latest_ns or 0
        if time_ns < latest_ns:
            self._output.skip(position, "GHC heap sample out of sequence, kept at the time of the one before")
        self._latest_ns = max(time_ns, latest_ns)
        self._samples.begin(position, self._latest_ns, "mutator")
