"""Reads the unified GC log of JDK 9 and later (`-Xlog:gc*,gc+age=trace`)."""

import re
from dataclasses import dataclass, field

from heapwatch_core.clock import MICROSECOND_NS
from heapwatch_producers.jvm.decorators import line_time
from heapwatch_producers.jvm.tenuring import Cohorts
from heapwatch_producers.reading.reader import Output
from heapwatch_schemas.events import AllocStat, GcCycle, GcPause, GenerationStat, HeapFloor

SIGNATURE = re.compile(r"GC\(\d+\) |\[gc[\w,]* *\] ")

_CHANGE = r"(?:(\d+[KMG])(?:\(\d+%\))?->(\d+[KMG])(?:\([^)]*\))? )?"
_RECORD = re.compile(
    r"GC\((\d+)\) (?:[YyO]: )?(?:"
    r"- age +(\d+): +(\d+) bytes"
    rf"|(Pause|Concurrent) ([^\n]*?) {_CHANGE}(\d+)[.,](\d{{3}}) ?ms *$"
    r"|Pause (Young|Full)"
    r"|(\w+) regions: (\d+)->(\d+)"
    r"|(DefNew|ParNew|PSYoungGen|Tenured|CMS|ParOldGen|PSOldGen|Metaspace): (\d+K)(?:\(\d+K\))?->(\d+K)"
    r")",
    re.MULTILINE,
)
_REGION_SIZE = re.compile(r"Heap [Rr]egion [Ss]ize: (\d+[KMG])")
_MAX_HEAP = re.compile(r"Max Capacity: (\d+[KMG])")
_CAUSE = re.compile(r"\(((?:[^()]|\(\))+)\)")
_UNIT_BYTES = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
_GENERATIONS = dict.fromkeys(["DefNew", "ParNew", "PSYoungGen"], "young") | {"Metaspace": "metaspace"}


def _bytes(size: str) -> int:
    return int(size[:-1]) * _UNIT_BYTES[size[-1]]


@dataclass
class _Collection:
    """What the lines before a pause's last one have said."""

    young_id: str | None = None
    nests_full: bool = False
    ages: dict[int, int] = field(default_factory=dict)
    generations: dict[str, tuple[int, int]] = field(default_factory=dict)


class UnifiedLogReader:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._collection = _Collection()
        self._cohorts = Cohorts()
        self._region_bytes: int | None = None
        self._max_heap_bytes: int | None = None
        self._heap_after_bytes: int | None = None

    def feed(self, piece: str, offset: int) -> None:
        if region := _REGION_SIZE.search(piece):
            self._region_bytes = _bytes(region[1])
        if max_heap := _MAX_HEAP.search(piece):
            self._max_heap_bytes = _bytes(max_heap[1])
        for record in _RECORD.finditer(piece):
            collection = self._collection
            if record[2]:
                collection.ages[int(record[2])] = int(record[3])
            elif record[4]:
                self._timed_record(record, offset)
            elif record[10] == "Young":
                self._collection = _Collection(young_id=record[1])
            elif record[11] and self._region_bytes:
                before, after = (int(count) * self._region_bytes for count in record.group(12, 13))
                collection.generations[record[11].lower()] = before, after
            elif record[14]:
                name = _GENERATIONS.get(record[14], "old")
                collection.generations[name] = _bytes(record[15]), _bytes(record[16])

    def finish(self, position: int) -> None:
        """A collection whose last line is missing has no duration, so it is not reported."""

    def _timed_record(self, record: re.Match[str], offset: int) -> None:
        text, gc_id, name = record.string, int(record[1]), record[5]
        stamp = (
            offset + record.end() + 1,
            *line_time(text[text.rfind("\n", 0, record.start()) + 1 : record.start()]),
        )
        duration_ns = int(record[8] + record[9]) * MICROSECOND_NS
        before, after = (_bytes(record[6]), _bytes(record[7])) if record[6] else (None, None)
        emit, collection = self._output.emit, self._collection
        if record[4] == "Concurrent":
            emit(GcCycle(*stamp, duration_ns, name.partition(" (")[0], None, before, after, gc_id))
            return
        if name.startswith("Full") and collection.young_id not in (None, record[1]):
            collection.nests_full = True
            return
        self._collection = _Collection()
        kind = "full" if collection.nests_full else _pause_kind(name)
        causes = [name] if kind == "phase" else _CAUSE.findall(name)
        emit(
            GcPause(
                *stamp,
                duration_ns,
                MICROSECOND_NS,
                kind,
                causes[-1] if causes else None,
                before,
                after,
                gc_id,
            )
        )
        for generation, (_, live_bytes) in collection.generations.items():
            emit(GenerationStat(*stamp, gc_id, generation, live_bytes))
        if kind != "phase":
            self._output.events += (
                self._cohorts.rows(*stamp, gc_id, collection.ages) if collection.ages else []
            )
        if kind == "full":
            self._cohorts.gap()
        if before is not None and after is not None:
            old_before, old_after = collection.generations.get("old", (0, -1))
            promoted = old_after - old_before if kind == "young" and old_after >= old_before else None
            known = self._heap_after_bytes
            allocated = None if known is None else max(before - known, 0)
            emit(AllocStat(*stamp, allocated, None, promoted, int(kind != "phase")))
            self._heap_after_bytes = after
            emit(HeapFloor(*stamp, after, self._max_heap_bytes, "live" if kind == "full" else "upper_bound"))


def _pause_kind(name: str) -> str:
    if name.startswith("Full"):
        return "full"
    if "Mixed" in name.partition(")")[0]:
        return "mixed"
    return "young" if name.startswith("Young") or "G1 " in name else "phase"
