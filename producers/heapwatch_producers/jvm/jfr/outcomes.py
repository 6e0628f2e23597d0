"""Turns whole collections into events, in the words that the log readers use."""

from heapwatch_producers.jvm.jfr.collections import Collection, Phase, Span
from heapwatch_producers.jvm.ledger import HeapLedger, Pool, left_by_cycle
from heapwatch_producers.jvm.logs.pause_names import PauseName
from heapwatch_producers.jvm.tenuring import OLDEST_AGE, Cohorts
from heapwatch_producers.reading.reader import Output, Stamp
from heapwatch_schemas.events import AllocStat, GcCycle, GcPause, TenuringThreshold

_PAUSE_KINDS = {
    **dict.fromkeys(["DefNew", "ParNew", "ParallelScavenge", "G1New"], "young"),
    **dict.fromkeys(["SerialOld", "ParallelOld", "PSMarkSweep", "G1Full"], "full"),
}
_CYCLE_KINDS = {
    "G1Old": "Concurrent Mark Cycle",
    "ConcurrentMarkSweep": "Concurrent Cycle",
    "Shenandoah": "Concurrent Cycle",
    "Z": "Garbage Collection",
    "ZGC Minor": "Minor Collection",
    "ZGC Major": "Major Collection",
}
# Their cycles only mark or sweep the old generation. What that freed shows at the next pause.
_OLD_ONLY = ("G1Old", "ConcurrentMarkSweep")
_SHENANDOAH_ENDS = ("Pause Final Update Refs", "Pause Final Roots")


class Outcomes:
    """Is given one JVM's collections and phases in the order in which they ended."""

    def __init__(self, output: Output) -> None:
        self.heap = HeapLedger(output.emit)
        self.max_threshold: int | None = None
        self._output = output
        self._emit = output.emit
        self._cohorts = Cohorts()
        self._previous: Collection | None = None
        self._may_have_freed = False

    def gap(self) -> None:
        """Collections were not recorded, so nothing is worked out from the ones before."""
        self._forget_heap()
        self._cohorts.gap()

    def _forget_heap(self) -> None:
        max_bytes, self.heap = self.heap.max_bytes, HeapLedger(self._emit)
        self.heap.max_bytes, self._previous = max_bytes, None

    def phase(self, position: int, phase: Phase) -> None:
        (end_ns, duration_ns), cause, gc_id = phase
        self.heap.pause(
            GcPause(position, end_ns, "wall", duration_ns, 1, "phase", cause, None, None, gc_id), {}
        )
        self._may_have_freed = True

    def collection(self, position: int, collection: Collection, *, has_pause_records: bool) -> None:
        pauses = collection.pauses
        if (
            collection.span
            and collection.paused_ns
            and not (has_pause_records or pauses or collection.phases)
        ):
            pauses = [(Span(collection.span.end_ns, collection.paused_ns), None)]
        kinds = {self._pause(position, collection, *pause) for pause in pauses}
        if collection.span and collection.collector in _CYCLE_KINDS and kinds <= {"phase"}:
            self._cycle(position, collection, collection.span)
        if collection.ages is not None or collection.threshold is not None:
            end_ns = collection.span.end_ns if collection.span else collection.ages_ns
            self._tenuring((position, end_ns, "wall"), collection)
        if "full" in kinds or (collection.ages is None and kinds - {"phase"}):
            self._cohorts.gap()

    def _pause(self, position: int, collection: Collection, span: Span, name: PauseName | None) -> str:
        kind, cause, failure = _kind(collection), collection.cause, collection.failure
        if name:
            kind, cause, failure = name.kind, name.cause or cause, name.failure
        stamp: Stamp = position, span.end_ns, "wall"
        pools = {} if kind == "phase" else _pools(collection)
        before, after, _ = pools.get("heap", (None, None, None))
        if "eden" in pools and before is not None:
            self._between_g1_pauses(stamp, collection, before - pools["eden"][0])
        if "old" in pools and self.heap.max_bytes is not None:
            pools.pop("heap", None)
        pause = GcPause(*stamp, span.duration_ns, 1, kind, cause, before, after, collection.gc_id, failure)
        self.heap.pause(pause, pools)
        if kind == "phase":
            self._may_have_freed = True
        return kind

    def _between_g1_pauses(self, stamp: Stamp, collection: Collection, beyond_eden_bytes: int) -> None:
        """Between collections G1's old generation only gains humongous objects, or loses empty regions."""
        previous, self._previous = self._previous, collection
        if previous and self._may_have_freed:
            left_bytes = previous.after["heap"][0]
            if 0 <= beyond_eden_bytes < left_bytes:
                self.heap.heap_change(stamp, left_bytes, beyond_eden_bytes, 0)
        elif previous and "old" in previous.after and "old" in collection.before:
            grown_bytes = max(collection.before["old"][0] - previous.after["old"][0], 0)
            self._emit(AllocStat(*stamp, humongous_bytes=grown_bytes))
        self._may_have_freed = False

    def _cycle(self, position: int, collection: Collection, span: Span) -> None:
        stamp: Stamp = position, span.end_ns, "wall"
        kind, pools = _cycle_kind(collection), _pools(collection)
        before, after, _ = pools.get("heap", (None, None, None))
        self._emit(GcCycle(*stamp, span.duration_ns, kind, collection.cause, before, after, collection.gc_id))
        if collection.collector == "ConcurrentMarkSweep":
            self.heap.swept()
        if collection.collector not in _OLD_ONLY:
            # What is allocated while a cycle runs is not recorded, and is most of it.
            self._emit(AllocStat(*stamp, gc_count=1))
            self._forget_heap()
            self.heap.generations(stamp, pools)
            if before is not None and after is not None:
                is_live = _swept_whole_heap(collection, kind)
                self.heap.floor(stamp, left_by_cycle(before, after), is_live=is_live)

    def _tenuring(self, stamp: Stamp, collection: Collection) -> None:
        ages, threshold = collection.ages, collection.threshold
        if threshold is not None and stamp[1]:
            self._emit(TenuringThreshold(*stamp, threshold, self.max_threshold, None, collection.gc_id))
        if ages and len(ages) == OLDEST_AGE and set(ages.values()) == {64}:
            # Some builds of JDK 8 record the width of a word in place of each size.
            self._output.skip(stamp[0], "age table that this JDK records wrongly")
        elif ages is not None:
            applied = OLDEST_AGE if threshold is None else min(threshold, OLDEST_AGE)
            self._output.events += self._cohorts.rows(*stamp, collection.gc_id, ages, applied)


def _kind(collection: Collection) -> str:
    if collection.collector in _CYCLE_KINDS:
        return "phase"
    if collection.g1_type == "Mixed":
        return "mixed"
    is_young = collection.ages is not None or collection.threshold is not None or collection.g1_type
    return _PAUSE_KINDS.get(collection.collector, "young" if is_young else "unknown")


def _cycle_kind(collection: Collection) -> str:
    if any("(Young)" in words for words in collection.phases):
        return "Young Cycle"
    if any("(Old)" in words for words in collection.phases):
        return "Old Marking"
    return _CYCLE_KINDS[collection.collector]


def _swept_whole_heap(collection: Collection, kind: str) -> bool:
    if kind == "Concurrent Cycle":
        # A cycle that ran out of memory is recorded too, but lacks its last pause.
        return any(words.startswith(_SHENANDOAH_ENDS) for words in collection.phases)
    return kind in ("Garbage Collection", "Major Collection")


def _pools(collection: Collection) -> dict[str, Pool]:
    before = collection.before
    pools = {name: (before[name][0], *after) for name, after in collection.after.items() if name in before}
    if "eden" in pools and "heap" in pools:
        pools.pop("old", None)
        if collection.copied_bytes is not None and collection.ages is not None:
            # The old generation's own growth would be net of the humongous objects that the pause freed.
            promoted = max(collection.copied_bytes - sum(collection.ages.values()), 0)
            old = max(pools["heap"][1] - pools["eden"][1] - pools["survivor"][1], 0)
            pools["old"] = old - promoted, old, None
        elif _kind(collection) == "full":
            pools["old"] = *pools["heap"][:2], None
    return pools
