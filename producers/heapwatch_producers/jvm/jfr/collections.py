"""Joins the records of each collection by its number, in whatever order the JVM's threads wrote them."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from heapwatch_producers.jvm.jfr.constants import Constants
from heapwatch_producers.jvm.jfr.encoding import Header, read_integer, read_string
from heapwatch_producers.jvm.logs.pause_names import PauseName, pause_name
from heapwatch_producers.jvm.tenuring import OLDEST_AGE
from heapwatch_schemas.envelope import MAX_VALUE

_LATEST_NS = 2**62
_MAX_NAME_BYTES = 100


@lru_cache(maxsize=1024)
def integer(stored: bytes) -> int:
    """A field that must be there, and must fit in an event. Most repeat from one collection to the next."""
    value = read_integer(stored, 0)[0]
    if value > MAX_VALUE:
        raise ValueError("out of range")
    return value


class Span(NamedTuple):
    end_ns: int
    duration_ns: int


@dataclass(slots=True, eq=False)
class Collection:
    gc_id: int
    span: Span | None = None
    collector: str = ""
    cause: str | None = None
    g1_type: str = ""
    paused_ns: int = 0
    failure: str | None = None
    threshold: int | None = None
    copied_bytes: int | None = None
    # None without an age table, which differs from an empty one.
    ages: dict[int, int] | None = None
    ages_ns: int = 0
    # The pauses that only the collection's own record explains.
    pauses: list[tuple[Span, PauseName | None]] = field(default_factory=list)
    # The names of the pauses that explain themselves, and were reported without waiting.
    phases: list[str] = field(default_factory=list)
    # Each pool's bytes in use and committed.
    before: dict[str, tuple[int, int | None]] = field(default_factory=dict)
    after: dict[str, tuple[int, int | None]] = field(default_factory=dict)
    flushes_waited: int = 0


class OpenCollections(dict[bytes, Collection]):
    """By their numbers as stored. Any of a collection's records opens it."""

    def __missing__(self, gc_id: bytes) -> Collection:
        return self.setdefault(gc_id, Collection(integer(gc_id)))


class Phase(NamedTuple):
    span: Span
    cause: str | None
    gc_id: int


class Context:
    """What a record's ticks and references mean in its chunk."""

    def __init__(self, header: Header, constants: Constants) -> None:
        self.header = header

        def name(pool: str, key: bytes) -> str:
            return constants.get(pool, {}).get(integer(key), "") if key else ""

        self.name = lru_cache(maxsize=256)(name)

    def end_ns(self, start: bytes, ticks: int = 0) -> int:
        end_ns = self.header.wall_ns(read_integer(start, 0)[0] + ticks)
        if not 0 <= end_ns < _LATEST_NS:
            raise ValueError("out of range")
        return end_ns

    def duration_ns(self, ticks: int) -> int:
        if (duration_ns := self.header.span_ns(ticks)) > MAX_VALUE:
            raise ValueError("out of range")
        return duration_ns

    def span(self, start: bytes, duration: bytes) -> Span:
        ticks = read_integer(duration, 0)[0]
        return Span(self.end_ns(start, ticks), self.duration_ns(ticks))


@lru_cache(maxsize=256)
def _pause_words(stored: bytes) -> tuple[str, PauseName | None]:
    """The collectors that stop the world for a whole collection call its pause just "GC Pause"."""
    words = read_string(stored, 0)[0][:_MAX_NAME_BYTES]
    return words, pause_name(words.removeprefix("Pause ")) if words.startswith("Pause ") else None


class Collections:
    """Has a method for each record that belongs to a collection, which takes the record's fields."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.open = OpenCollections()
        self.phases: list[Phase] = []
        self.has_pause_records = False

    def _pools(self, gc_id: bytes, when: bytes) -> dict[str, tuple[int, int | None]]:
        collection = self.open[gc_id]
        return collection.before if self.context.name("GCWhen", when) == "Before GC" else collection.after

    def whole(
        self, gc_id: bytes, start: bytes, ticks: bytes, name: bytes, cause: bytes, paused: bytes
    ) -> None:
        collection, context = self.open[gc_id], self.context
        collection.paused_ns = context.duration_ns(integer(paused))
        collection.span = context.span(start, ticks)
        collection.collector = context.name("GCName", name)
        collection.cause = context.name("GCCause", cause) or None
        collection.flushes_waited = 0

    def pause(self, gc_id: bytes, start: bytes, ticks: bytes, stored_name: bytes) -> None:
        collection, span = self.open[gc_id], self.context.span(start, ticks)
        words, name = _pause_words(stored_name[: 2 * _MAX_NAME_BYTES])
        self.has_pause_records = True
        if name and name.kind == "phase":
            collection.phases.append(words)
            self.phases.append(Phase(span, name.cause, collection.gc_id))
        else:
            collection.pauses.append((span, name))

    def g1_type(self, gc_id: bytes, key: bytes) -> None:
        self.open[gc_id].g1_type = self.context.name("G1YCType", key)

    def threshold(self, gc_id: bytes, threshold: bytes) -> None:
        self.open[gc_id].threshold = min(integer(threshold), OLDEST_AGE + 1)

    def age(self, gc_id: bytes, start: bytes, age: bytes, size: bytes) -> None:
        collection = self.open[gc_id]
        if collection.ages is None:
            collection.ages_ns, collection.ages = self.context.end_ns(start), {}
        if size != b"\0":
            if age[0] > OLDEST_AGE:
                raise ValueError("no object is this old")
            collection.ages[age[0]] = integer(size)

    def heap(self, gc_id: bytes, when: bytes, used: bytes, committed: bytes) -> None:
        self._pools(gc_id, when)["heap"] = integer(used), integer(committed)

    def metaspace(self, gc_id: bytes, when: bytes, used: bytes, committed: bytes) -> None:
        self._pools(gc_id, when)["metaspace"] = integer(used), integer(committed)

    def g1_heap(
        self, gc_id: bytes, when: bytes, eden: bytes, room: bytes, survivor: bytes, old: bytes
    ) -> None:
        pools = self._pools(gc_id, when)
        pools["eden"], pools["survivor"] = (integer(eden), integer(room)), (integer(survivor), None)
        if old:
            pools["old"] = integer(old), None

    def parallel_heap(self, gc_id: bytes, when: bytes, *stored: bytes) -> None:
        eden, eden_room, survivor, survivor_room, old, old_room = map(integer, stored)
        pools = self._pools(gc_id, when)
        pools["young"], pools["old"] = (eden + survivor, eden_room + survivor_room), (old, old_room)

    def evacuation(self, gc_id: bytes, copied: bytes) -> None:
        self.open[gc_id].copied_bytes = integer(copied)

    def failure(self, failure: str, gc_id: bytes) -> None:
        self.open[gc_id].failure = failure
