"""Takes off what Docker, Kubernetes and journald put round each line, and keeps the time that they give."""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from typing import NamedTuple

from heapwatch_core.clock import MICROSECOND_NS, SECOND_NS
from heapwatch_producers.reading.lines import MAX_LINE_CHARACTERS

# A file in which none of this many first lines has a prefix is plain, and costs nothing from there on.
_LINES_TO_DECIDE = 50
_PREFIX = re.compile(
    # docker compose logs, and kubectl logs --prefix.
    r"(?:(?P<container>[A-Za-z][\w.-]{0,255}) {1,255}\|(?: |$)|\[(?P<pod>pod/[^\] ]{1,512})\] )?"
    # --timestamps, a CRI runtime's log file, and journalctl -o short-iso.
    r"(?:(?P<time>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)) "
    r"(?:(?P<stream>std(?:out|err)) (?P<tag>[FP])(?::\S*)?(?: |$)|\S+ (?P<unit>[^\s\[:]+\[\d+\]): )?"
    # journalctl's default, in any language. It has neither year nor zone, so it gives no time.
    r"|(?:[^\W\d]{2,5}\.? [ \d]?\d \d\d:\d\d:\d\d(?:\.\d{6})?"
    # Its short-full, whose zone names are ambiguous, short-monotonic and short-unix.
    r"|[^\W\d]{2,5}\.? \d{4}-\d\d-\d\d \d\d:\d\d:\d\d [\w+-]{2,6}|\[ {0,4}\d{1,10}\.\d{6}\]"
    # Without the pid, this one could be logcat's.
    r"|\d{10}\.\d{6}(?= \S+ [^\s\[:]+\[))"
    r" \S+ (?P<short_unit>[^\s\[:]+(?:\[\d+\])?): )?"
)
_TIME = re.compile(r"(.{19})(?:[.,](\d{1,9}))?(.*)")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class _Line(NamedTuple):
    text: str
    writer: str = ""
    time: str | None = None
    stream: str = ""
    is_partial: bool = False


class Passage(NamedTuple):
    """Whole lines of one writer. With prefixes, also where each line ends and when it was written."""

    writer: str
    text: str
    ends: list[int]
    times: list[str | None]

    def time_at(self, position: int) -> int | None:
        """The wall time of the line that ends at or after `position` in the text."""
        time = self.times[min(bisect_left(self.ends, position), len(self.ends) - 1)] if self.ends else None
        return _wall_ns(time) if time else None


class Prefixes:
    """For one file. A journal or a Compose log holds several writers' lines, which are kept apart."""

    def __init__(self) -> None:
        self.found = False
        self._plain_lines = 0
        self._partial: dict[str, _Line] = {}

    def remove(self, text: str, *, final: bool = False) -> list[Passage]:
        if not self.found and self._is_plain(text):
            return [Passage("", text, [], [])] if text else []
        by_writer: dict[str, list[_Line]] = defaultdict(list)
        for line in map(_unwrapped, filter(None, text.split("\n"))):
            if self._partial and (begun := self._partial.pop(line.stream, None)):
                line = line._replace(text=(begun.text + line.text)[:MAX_LINE_CHARACTERS])
            if line.is_partial:
                self._partial[line.stream] = line
            else:
                by_writer[line.writer].append(line)
        while final and self._partial:
            by_writer[""].append(self._partial.popitem()[1])
        return [
            Passage(
                writer,
                "\n".join([line.text for line in lines]) + "\n",
                list(accumulate([len(line.text) + 1 for line in lines])),
                [line.time for line in lines],
            )
            for writer, lines in by_writer.items()
        ]

    def _is_plain(self, text: str) -> bool:
        if (undecided := _LINES_TO_DECIDE - self._plain_lines) > 0:
            first_lines = text.split("\n", undecided)[:-1]
            self.found = any(_unwrapped(line).text != line for line in first_lines)
            self._plain_lines += len(first_lines)
        return not self.found


def _unwrapped(line: str) -> _Line:
    if line.startswith("{"):
        return _from_json(line) or _Line(line)
    prefix = _PREFIX.match(line)
    assert prefix, "every part of the pattern is optional"
    container, pod, time, stream, tag, unit, short_unit = prefix.groups()
    writer = container or pod or unit or short_unit or ""
    return _Line(line[prefix.end() :], writer, time, stream or "", tag == "P")


def _from_json(line: str) -> _Line | None:
    """Docker's json-file driver, and journalctl -o json."""
    try:
        record = json.loads(line)
    except ValueError, RecursionError:
        return None
    match record:
        case {"log": str(text), "stream": "stdout" | "stderr" as stream, "time": str(time)}:
            is_whole = text.endswith("\n")
            return _Line(_valid(text.rstrip("\r\n") if is_whole else text), "", time, stream, not is_whole)
        case {"MESSAGE": str(text), "__REALTIME_TIMESTAMP": str(micros)} if re.fullmatch(r"\d{1,17}", micros):
            writer = _valid(f"{record.get('SYSLOG_IDENTIFIER', '')}[{record.get('_PID', '')}]")
            return _Line(_valid(text), writer, (_EPOCH + timedelta(microseconds=int(micros))).isoformat())
    return None


def _valid(text: str) -> str:
    """JSON can spell half of a surrogate pair, which is no text."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _wall_ns(time: str) -> int | None:
    if not (parts := _TIME.fullmatch(time)):
        return None
    try:
        since = datetime.fromisoformat(parts[1] + parts[3]) - _EPOCH
    except ValueError, TypeError:
        return None
    time_ns = since // timedelta(microseconds=1) * MICROSECOND_NS + int((parts[2] or "").ljust(9, "0"))
    return time_ns if 0 <= time_ns < 2**33 * SECOND_NS else None
