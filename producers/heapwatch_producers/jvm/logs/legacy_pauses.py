"""Reads the pauses of a legacy log: bracketed records that span lines, with other text spliced into them."""

import re
from dataclasses import dataclass

from heapwatch_producers.jvm.ledger import Pool
from heapwatch_producers.jvm.logs.grammar import (
    DECIMAL,
    SIZE,
    Record,
    Rule,
    line_before,
    seconds_ns,
    size_bytes,
)
from heapwatch_producers.jvm.logs.run import UNFINISHED, UNREADABLE, Run
from heapwatch_producers.jvm.logs.times import LegacyTimes, ended
from heapwatch_producers.jvm.logs.unified_pools import GENERATIONS
from heapwatch_producers.reading.reader import Stamp
from heapwatch_schemas.events import GcPause

_RESOLUTION_NS = 100
_QUALIFIER = re.compile(r"\(((?:[\w .-]|\(\))+)\)")
_LAST_SIZE = re.compile(rf"(?P<word>[a-z] )?(?<![\d.,])(?P<size>{SIZE})$", re.ASCII)
# What may follow a bare "[GC", as opposed to an application's "[GC is slow]".
_AFTER_OPENING = re.compile(r"--| *(?:[\d\[{\n]|AdaptiveSize|PSAdaptive|Before GC|Heap before)")
_STAMP = re.compile(r"[.,]\d{3}(?:[+-]\d{4})?: (?:#\d+: )?$")
_CLOSING = re.compile(rf", {DECIMAL} secs\]")
_ONLY_STAMPS = re.compile(r"[\dT:.,+# -]*")
_G1_KINDS = ("young", "partial", "mixed", "initial-mark")
_PHASES = {
    " remark": "Remark",
    " cleanup": "Cleanup",
    "CMS Initial Mark": "Initial Mark",
    "CMS Final Remark": "Remark",
    "initial-mark": "Initial Mark",
    "remark": "Remark",
}
# A remark with every kind of reference and its stamps is about 1,500 characters.
_LONGEST_LINE_CHARACTERS = 4000


@dataclass(slots=True)
class _Opened:
    stamp: Stamp
    kind: str
    cause: str | None
    is_g1: bool
    heap: Pool | None = None
    # The generation whose figures come next.
    pool: str | None = None
    # CMS may run a young collection inside its remark.
    has_inner: bool = False
    duration_ns: int | None = None


class LegacyPauses:
    def __init__(self, run: Run, times: LegacyTimes) -> None:
        self.has_details = False
        self._run = run
        self._times = times
        self._open: _Opened | None = None
        self._is_lost = False

    def rules(self) -> list[Rule]:
        return [
            (
                r"\[(?P<title>Full GC|GC|ParNew(?= \d+K->))(?P<g1> pause| remark| cleanup)?"
                r"(?P<qualifiers>(?: \((?:[\w .-]|\(\)){1,80}+\)){0,5})(?! ref-proc| Worker| concurrent)",
                self._read_opening,
            ),
            (rf"\[(?P<pool>{'|'.join(GENERATIONS)})(?!-| Perm)", self._read_pool_name),
            (r"\[(?:Metaspace|PSPermGen|CMS Perm ?|Perm ?):", self._read_metaspace_name),
            (r"\[YG occupancy", self._read_remark),
            (r"\[1 (?:AS)?CMS-(?P<cms_phase>initial-mark|remark)", self._read_cms_phase),
            (
                rf"\[Eden: (?P<eden>{SIZE})\({SIZE}\)->(?P<eden_after>{SIZE})\((?P<eden_capacity>{SIZE})\) "
                rf"Survivors: (?P<survivor>{SIZE})->(?P<survivor_after>{SIZE}) "
                rf"Heap: (?P<heap>{SIZE})\({SIZE}\)->(?P<heap_after>{SIZE})\((?P<heap_capacity>{SIZE})\)\]"
                rf"(?:, \[(?:Metaspace|Perm ?): (?P<meta>{SIZE})->(?P<meta_after>{SIZE})\({SIZE}\))?",
                self._read_g1_sizes,
            ),
            (rf"->(?P<after>{SIZE})\((?P<capacity>{SIZE})\)", self._read_change),
            (r"K\((?P<occupied_of>\d{1,9}K)\)(?=, )", self._read_occupancy),
            (rf", (?P<seconds>{DECIMAL}) secs\]", self._read_closing),
            (
                r"\((?:to-space (?:exhausted|overflow)|promotion failed|concurrent mode failure)\)",
                self._read_failure,
            ),
            (r"--(?= ?\[PSYoungGen| +\d+[KMG]->|AdaptiveSize)", self._read_failure),
            (r"\((?P<g1_kind>young|mixed|partial)\)", self._read_g1_kind),
        ]

    def finish(self, position: int) -> None:
        self.release(position)
        if self._open:
            self._open = None
            self._run.lose_pause(position, UNFINISHED)

    def release(self, position: int) -> None:
        """Emits a pause that has its duration. G1's sizes follow on a later line, if at all."""
        opened, run = self._open, self._run
        if opened is None or opened.duration_ns is None:
            return
        self._open = None
        stamp = ended((position, *opened.stamp[1:]), opened.duration_ns)
        before, after = opened.heap[:2] if opened.heap else (None, None)
        if opened.heap and opened.kind != "phase":
            self._complete_pools(opened.heap)
        pause = GcPause(*stamp, opened.duration_ns, _RESOLUTION_NS, opened.kind, opened.cause, before, after)
        run.pause(pause._replace(failure=run.details.failure))
        if opened.cause == "Cleanup" or opened.kind == "full":
            run.end_cycle(stamp, "Concurrent Cycle", None)

    def _complete_pools(self, heap: Pool) -> None:
        """A record names the generations that it collected. The other is the rest of the heap."""
        pools = self._run.details.pools
        # A full collection goes on to empty the young generation, after the figures of its failed attempt.
        known, other = ("old", "young") if "old" in pools else ("young", "old")
        if known in pools:
            before, after, capacity = pools[known]
            rest = max((heap[2] or 0) - (capacity or 0), 0)
            pools[other] = max(heap[0] - before, 0), max(heap[1] - after, 0), rest
        self._run.note_heap(heap)

    def _read_opening(self, record: Record) -> None:
        title, g1, qualifiers = record.group("title", "g1", "qualifiers")
        if not (g1 or qualifiers or _is_jvm_opening(record)):
            return
        position, outer = self._run.position(record), self._open
        if outer and outer.duration_ns is None and not outer.has_inner and self._encloses(outer, record):
            outer.has_inner = True
            return
        stamp = self._times.read(record)
        self.finish(position)
        words = _QUALIFIER.findall(qualifiers)
        causes = [word for word in words if word not in _G1_KINDS and not word.startswith("to-space")]
        cause = causes[0] if causes else None
        kind = "full" if title == "Full GC" else "mixed" if {"mixed", "partial"} & set(words) else "young"
        if title != "Full GC" and (phase := _PHASES.get(g1 or cause or "")):
            kind, cause = "phase", phase
        if "to-space" in qualifiers:
            self._run.details.failure = "evacuation"
        if g1:
            self._run.collector = "G1"
        self._open = _Opened(stamp, kind, "System.gc()" if cause == "System" else cause, bool(g1))
        self._is_lost = False

    def _encloses(self, outer: _Opened, record: Record) -> bool:
        if outer.cause == "Remark" and not outer.is_g1 and not outer.heap:
            return "CMS Final Remark" in record["qualifiers"] or not record["qualifiers"]
        # Without details or causes, all that shows a remark is one opening directly after another.
        _, opening, between = line_before(record).rpartition("[GC")
        return bool(opening and _ONLY_STAMPS.fullmatch(between))

    def _read_pool_name(self, record: Record) -> None:
        if opened := self._open:
            opened.pool, collector = GENERATIONS[record["pool"]]
            self._run.collector = self._run.collector or collector
            self.has_details = True
            if opened.pool == "old":
                opened.kind = "full"

    def _read_metaspace_name(self, record: Record) -> None:
        if self._open:
            self._open.pool = "metaspace"

    def _read_remark(self, record: Record) -> None:
        if self._open:
            self._open.kind, self._open.cause = "phase", "Remark"

    def _read_cms_phase(self, record: Record) -> None:
        if self._open:
            self._open.kind, self._open.cause = "phase", _PHASES[record["cms_phase"]]
            self._run.collector = "CMS"

    def _read_g1_kind(self, record: Record) -> None:
        """Ergonomics lines can come between the opening and its kind."""
        if self._open and self._open.is_g1 and record["g1_kind"] != "young":
            self._open.kind = "mixed"

    def _read_failure(self, record: Record) -> None:
        if self._open:
            no_room = "evacuation" if self._open.is_g1 else "promotion"
            self._run.details.failure = "concurrent_mode" if "concurrent" in record[0] else no_room

    def _lose(self, record: Record) -> None:
        """Counts a record whose opening is missing, once for all its parts."""
        if not self._is_lost:
            self._is_lost = True
            self._run.lose_pause(self._run.position(record), UNREADABLE)

    def _read_change(self, record: Record) -> None:
        opened, before = self._open, _LAST_SIZE.search(line_before(record, 20))
        # In the middle of a sentence, it is an application's.
        if not before or (before["word"] and not record.string.startswith(",", record.end())):
            return
        if not opened:
            if _CLOSING.match(record.string, record.end()):
                self._lose(record)
            return
        change = size_bytes(before["size"]), size_bytes(record["after"]), size_bytes(record["capacity"])
        if opened.pool:
            # Metaspace's third figure is the address space reserved.
            self._run.details.pools[opened.pool] = (
                (*change[:2], None) if opened.pool == "metaspace" else change
            )
            opened.pool = None
        else:
            opened.heap = change
            self.release(self._run.position(record))

    def _read_occupancy(self, record: Record) -> None:
        """A CMS phase frees nothing, so it gives one size and not a change."""
        opened, used = self._open, _LAST_SIZE.search(line_before(record, 20) + "K")
        if opened and used:
            used_bytes = size_bytes(used["size"])
            opened.heap = used_bytes, used_bytes, size_bytes(record["occupied_of"])
            opened.kind, opened.pool = "phase", None
            self._run.collector = "CMS"

    def _read_closing(self, record: Record) -> None:
        opened = self._open
        if not opened or opened.duration_ns is not None:
            return
        if not opened.heap and not (opened.is_g1 and _is_outermost(record)):
            return
        if opened.has_inner and opened.heap:
            self._complete_pools(opened.heap)
            opened.has_inner, opened.heap = False, None
            return
        opened.duration_ns = seconds_ns(record["seconds"])
        if opened.heap or opened.kind == "phase":
            self.release(self._run.position(record))

    def _read_g1_sizes(self, record: Record) -> None:
        eden, survivor, heap = (
            (size_bytes(record[name]), size_bytes(record[f"{name}_after"]))
            for name in ("eden", "survivor", "heap")
        )
        pools: dict[str, Pool] = {
            "eden": (*eden, size_bytes(record["eden_capacity"])),
            "survivor": (*survivor, None),
            "old": (max(heap[0] - eden[0] - survivor[0], 0), max(heap[1] - eden[1] - survivor[1], 0), None),
        }
        if record["meta"]:
            pools["metaspace"] = size_bytes(record["meta"]), size_bytes(record["meta_after"]), None
        self.has_details = True
        position = self._run.position(record)
        if self._open:
            self._open.heap = *heap, size_bytes(record["heap_capacity"])
            self._run.details.pools = pools
            self.release(position)
        elif self._run.last_pause and self._run.last_pause.kind == "full":
            # A full collection gave the heap's sizes in its first line, and was emitted there.
            self._run.heap.generations(self._run.last_stamp(position), pools)
        else:
            self._lose(record)


def _is_jvm_opening(record: Record) -> bool:
    return bool(_AFTER_OPENING.match(record.string, record.end()) or _STAMP.search(line_before(record)))


def _is_outermost(closing: Record) -> bool:
    """Whether no bracket but a G1 pause's own is open on the closing's line."""
    line = line_before(closing, _LONGEST_LINE_CHARACTERS)
    start = max(line.rfind("[GC pause"), line.rfind("[GC remark"), line.rfind("[GC cleanup")) + 1
    return line.count("[", start) <= line.count("]", start)
