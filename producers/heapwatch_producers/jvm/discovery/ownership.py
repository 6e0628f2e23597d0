"""Lets one channel own each kind of a JVM's events at any one time, so that none is counted twice."""

import json
import logging
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from heapwatch_core.clock import SECOND_NS
from heapwatch_schemas.envelope import Batch
from heapwatch_schemas.events import Event, GcTotals, ProcessExit, ProcessInfo, Skipped, SourceStatus, Stall

# Best first. A log's channel is LOG, a space and the file's name.
LOG, JFR, COUNTERS = CHANNELS = "log", "jfr", "hsperfdata"
PAUSES = "GcPause"
FORMAT_VERSION = 1

# An owner that has said nothing for this long before another channel saw something has stopped.
SILENCE_NS = 30 * SECOND_NS
_UNOWNED = {ProcessExit, ProcessInfo, Skipped, SourceStatus}
_MAX_TERMS = 32

_log = logging.getLogger(__name__)


class _Mark(NamedTuple):
    """A point in a JVM's life. Channels differ slightly on a collection's time, but agree on its number."""

    time_ns: int
    gc_id: int | None

    def is_after(self, other: "_Mark") -> bool:
        if self.gc_id is None or other.gc_id is None:
            return self.time_ns > other.time_ns
        return self.gc_id > other.gc_id

    def or_later(self, other: "_Mark") -> "_Mark":
        known = self.gc_id is not None and other.gc_id is not None
        return _Mark(
            max(self.time_ns, other.time_ns), max(self.gc_id or 0, other.gc_id or 0) if known else None
        )


class _Term(NamedTuple):
    channel: str
    after: _Mark


def _subject(event: Event) -> str | None:
    """None for what any channel may report."""
    if type(event) is Stall:
        return f"Stall {event.kind}"
    if type(event) is GcTotals:
        return PAUSES if event.stops_world else "GcCycle"
    return None if type(event) in _UNOWNED else type(event).__name__


def _subject_and_mark(event: Event) -> tuple[str | None, int, int | None]:
    return _subject(event), event.time or 0, getattr(event, "gc_id", None)


def _owner_at(terms: list[_Term], mark: _Mark) -> str | None:
    for term in reversed(terms):
        if mark.is_after(term.after):
            return term.channel
    return None


def _rank(channel: str) -> int:
    return CHANNELS.index(channel.partition(" ")[0])


class Ownership:
    """The first channel to report a kind of event owns it, until a better one speaks or it falls silent.

    A new owner's term begins after all that has been passed on. The terms are kept in a file, so that an
    agent that starts again and re-reads a channel passes the same events as before.
    """

    def __init__(self, path: Path, now_ns: int) -> None:
        self._path = path
        self._terms = _load(path)
        self._began_ns = now_ns
        self._passed = dict.fromkeys(self._terms, _Mark(now_ns, None))
        self._heard_ns: dict[str, int] = {}
        self._unsent_after: dict[int, int] = {}

    def owner(self, subject: str) -> str | None:
        return self._terms[subject][-1].channel if subject in self._terms else None

    def owns_any(self, channel: str) -> bool:
        return any(terms[-1].channel == channel for terms in self._terms.values())

    def claim(self, channel: str, events: Iterable[Event]) -> None:
        """Gives `channel` the kinds among `events` that have no owner, ahead of its first batch."""
        for subject in map(_subject, events):
            if subject and subject not in self._terms:
                self._begin_first_term(subject, channel)

    def heard(self, channel: str, now_ns: int) -> None:
        self._heard_ns[channel] = now_ns

    def retire(self, channel: str, now_ns: int) -> None:
        """The channel is known to have stopped, so the others need not wait out its silence."""
        self._heard_ns[channel] = now_ns - SILENCE_NS

    def sift(self, channel: str, batch: Batch) -> Batch:
        """Keeps the events that `channel` owns. The stretch of a batch with none joins the next one's."""
        events: list[Event] = []
        for (subject, time_ns, gc_id), alike in groupby(batch.events, _subject_and_mark):
            if subject is None or self._owns(channel, subject, _Mark(time_ns, gc_id)):
                events += alike
        after = self._unsent_after.pop(batch.segment, batch.after)
        if not events:
            if len(self._unsent_after) >= _MAX_TERMS:
                del self._unsent_after[next(iter(self._unsent_after))]
            self._unsent_after[batch.segment] = after
        return batch._replace(after=min(after, batch.after), events=events)

    def _owns(self, channel: str, subject: str, mark: _Mark) -> bool:
        if subject not in self._terms:
            self._begin_first_term(subject, channel)
        terms, passed = self._terms[subject], self._passed[subject]
        if (owner := terms[-1].channel) != channel and mark.is_after(passed):
            is_silent = mark.time_ns > self._heard_ns.get(owner, self._began_ns) + SILENCE_NS
            if is_silent or _rank(channel) < _rank(owner):
                # Totals cannot be split, but a channel of single events may still have earlier ones to give.
                before = _Mark(mark.time_ns - 1, mark.gc_id and mark.gc_id - 1)
                self._begin_term(
                    subject, _Term(channel, passed if owner == COUNTERS else passed.or_later(before))
                )
        if _owner_at(terms, mark) != channel:
            return False
        if mark.time_ns > passed.time_ns or mark.is_after(passed):
            # Totals have no number, so after them only the time tells. The next single event has one again.
            self._passed[subject] = _Mark(passed.time_ns, passed.gc_id or mark.gc_id).or_later(mark)
        return True

    def _begin_first_term(self, subject: str, channel: str) -> None:
        self._passed[subject] = _Mark(0, None)
        self._begin_term(subject, _Term(channel, _Mark(0, None)))

    def _begin_term(self, subject: str, term: _Term) -> None:
        terms = self._terms.setdefault(subject, [])
        terms[:] = [*terms[1 - _MAX_TERMS :], term]
        written = self._path.with_suffix(".new")
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            written.write_text(json.dumps({"format": FORMAT_VERSION, "terms": self._terms}))
            written.replace(self._path)
        except OSError as error:
            _log.warning("cannot record which channel a JVM is read from: %s", error)


def _load(path: Path) -> dict[str, list[_Term]]:
    """Without its file the best channel speaks first, which gives the same owners in all but rare cases."""
    try:
        stored = json.loads(path.read_text())
    except (OSError, ValueError):
        return {}
    terms = stored["terms"] if stored.get("format") == FORMAT_VERSION else {}
    return {
        subject: [_Term(channel, _Mark(*after)) for channel, after in terms[subject]] for subject in terms
    }
