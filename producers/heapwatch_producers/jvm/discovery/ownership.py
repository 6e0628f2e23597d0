"""Lets one channel own each kind of a JVM's events at any one time, so that none is counted twice."""

from collections import deque
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, get_args

from heapwatch_core.clock import SECOND_NS
from heapwatch_producers.jvm.discovery.remainders import Remainders
from heapwatch_producers.jvm.discovery.terms import Mark, Terms
from heapwatch_schemas.envelope import Batch
from heapwatch_schemas.events import (
    Event,
    GcPause,
    GcTotals,
    ProcessExit,
    ProcessInfo,
    Skipped,
    SourceStatus,
    Stall,
)

# Best first. A log's channel is LOG, a space and what tells its file from others.
LOG, JFR, COUNTERS = CHANNELS = "log", "jfr", "hsperfdata"
PAUSES = "GcPause"

# An owner that has said nothing for this long before another channel saw something has stopped.
SILENCE_NS = 30 * SECOND_NS
_UNOWNED = {ProcessExit, ProcessInfo, Skipped, SourceStatus}
_NUMBERED = {kind for kind in get_args(Event) if "gc_id" in kind._fields}
_MOST_SEGMENTS = 32
_MOST_IN_RESERVE = 1000


class _Reserve(NamedTuple):
    """Pauses that a lesser channel told of, and that the owner has not, so far."""

    channel: str
    mark: Mark
    events: list[Event]
    # Whether these are totals of a stretch in which the owner said nothing at all.
    is_unanswered: bool = False


def _subject(event: Event) -> str | None:
    """None for what any channel may report."""
    if type(event) is Stall:
        return f"Stall {event.kind}"
    if type(event) is GcTotals:
        return PAUSES if event.stops_world else "GcCycle"
    return None if type(event) in _UNOWNED else type(event).__name__


def _likeness(event: Any) -> tuple[type, int | None, int | None, object]:
    """Equal for events that have one subject and one mark, and quicker to tell than those."""
    kind = type(event)
    detail = event.stops_world if kind is GcTotals else kind is Stall and event.kind
    return kind, event.time, event.gc_id if kind in _NUMBERED else None, detail


def _rank(channel: str) -> int:
    return CHANNELS.index(channel.partition(" ")[0])


class Ownership:
    """The first channel to report a kind of event owns it, until a better one speaks or it falls silent.

    A new owner's term begins after all that has been passed on. Pauses from around the change, which
    neither term would pass, are given by `take_missed`.
    """

    def __init__(self, path: Path, now_ns: int) -> None:
        self._terms = Terms(path)
        self._owners = self._terms.owners
        self._began_ns = now_ns
        self._passed = dict.fromkeys(self._owners, Mark(now_ns, None))
        self._heard_ns: dict[str, int] = {}
        self._unsent_after: dict[int, int] = {}
        self._remainders = Remainders()
        self._reserve: deque[_Reserve] = deque(maxlen=_MOST_IN_RESERVE)
        self._missed: list[Event] = []
        self._were_totals_last = False
        # When the counters were last read, and when the owner last gave a pause.
        self._read_ns: int | None = None
        self._told_ns = 0

    def owner(self, subject: str) -> str | None:
        return self._owners.get(subject)

    def owns_any(self, channel: str) -> bool:
        return channel in self._owners.values()

    def claim(self, channel: str, events: Iterable[Event]) -> None:
        """Gives `channel` the kinds among `events` that have no owner, ahead of its first batch."""
        for subject in map(_subject, events):
            if subject and subject not in self._owners:
                self._begin_first_term(subject, channel)

    def heard(self, channel: str, now_ns: int) -> None:
        self._heard_ns[channel] = now_ns

    def retire(self, channel: str, now_ns: int) -> None:
        """The channel is known to have stopped, so the others need not wait out its silence."""
        self._heard_ns[channel] = now_ns - SILENCE_NS

    def excuse_silence(self, now_ns: int) -> None:
        """For when it was the agent that stood still."""
        self._heard_ns, self._began_ns = {}, now_ns

    def finish(self) -> None:
        """The JVM has ended and all was read, so no other channel will tell what the counters did."""
        if unanswered := [held for held in self._reserve if held.is_unanswered]:
            self._take_over(COUNTERS, PAUSES, unanswered[0].mark)

    def take_missed(self) -> list[Event]:
        missed, self._missed = self._missed, []
        return missed

    def sift(self, channel: str, batch: Batch) -> Batch:
        """Keeps the events that `channel` owns. The stretch of a batch with none joins the next one's."""
        events: list[Event] = []
        for (_, time_ns, gc_id, _), group in groupby(batch.events, _likeness):
            alike, mark = list(group), Mark(time_ns or 0, gc_id)
            if (subject := _subject(alike[0])) == PAUSES:
                events += self._pauses(channel, mark, alike)
            elif subject is None or self._owns(channel, subject, mark):
                events += alike
        if channel == COUNTERS and self._read_ns is None:
            self._read_ns = batch.events[0].time or 0
            self._remainders.forget_through(self._read_ns)
        after = self._unsent_after.pop(batch.segment, batch.after)
        if not events:
            if len(self._unsent_after) >= _MOST_SEGMENTS:
                del self._unsent_after[next(iter(self._unsent_after))]
            self._unsent_after[batch.segment] = after
        return batch._replace(after=min(after, batch.after), events=events)

    def _pauses(self, channel: str, mark: Mark, events: list[Any]) -> list[Event]:
        is_owned, is_unanswered = self._owns(channel, PAUSES, mark), False
        if channel == COUNTERS:
            totals, events = events, list[Any](self._remainders.of(events))
            is_unanswered = events == totals and self._told_ns < (self._read_ns or 0)
            self._read_ns = mark.time_ns
            # A better channel may have begun between two readings, so the totals go on until they reach it.
            if is_owned or self._were_totals_last:
                self._were_totals_last = is_owned or events == totals
                return events
        elif is_owned:
            self._count(events)
            self._told_ns = self._heard_ns.get(channel, mark.time_ns)
            still_ahead = [
                held for held in self._reserve if held.channel != COUNTERS and held.mark.is_after(mark)
            ]
            self._reserve.clear()
            self._reserve += still_ahead
            return events
        if events and mark.is_after(self._passed[PAUSES]):
            self._reserve.append(_Reserve(channel, mark, events, is_unanswered))
        return []

    def _count(self, events: list[Event]) -> None:
        for event in events:
            if type(event) is GcPause:
                self._remainders.count(event)

    def _take_over(self, channel: str, subject: str, mark: Mark) -> None:
        passed = self._passed[subject]
        held = []
        if subject == PAUSES and _rank(channel) >= _rank(self._owners[subject]):
            held = [each for each in self._reserve if each.channel == channel and each.mark.is_after(passed)]
            self._reserve.clear()
        first = held[0].mark if held else mark
        # Totals cannot be split, but a channel of single events may still have earlier ones to give.
        before = Mark(first.time_ns - 1, first.gc_id and first.gc_id - 1)
        after = passed if self.owner(subject) == COUNTERS else passed.or_later(before)
        self._terms.begin(subject, channel, after)
        for each in held:
            self._count(each.events)
            self._missed += each.events
            self._passed[subject] = self._passed[subject].or_later(each.mark)

    def _owns(self, channel: str, subject: str, mark: Mark) -> bool:
        if subject not in self._owners:
            self._begin_first_term(subject, channel)
        owner, passed = self._owners[subject], self._passed[subject]
        if owner == channel and mark.time_ns > passed.time_ns and mark.is_after(passed):
            # Nearly every event comes this way.
            self._passed[subject] = mark
            return True
        if owner != channel and mark.is_after(passed):
            is_silent = mark.time_ns > self._heard_ns.get(owner, self._began_ns) + SILENCE_NS
            if is_silent or _rank(channel) < _rank(owner):
                self._take_over(channel, subject, mark)
        if self._terms.owner_at(subject, mark) != channel:
            return False
        passed = self._passed[subject]
        if mark.time_ns > passed.time_ns or mark.is_after(passed):
            # Totals have no number, so after them only the time tells. The next single event has one again.
            self._passed[subject] = Mark(passed.time_ns, passed.gc_id or mark.gc_id).or_later(mark)
        return True

    def _begin_first_term(self, subject: str, channel: str) -> None:
        self._passed[subject] = Mark(0, None)
        self._terms.begin(subject, channel, Mark(0, None))
