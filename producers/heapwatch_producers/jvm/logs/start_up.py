"""Reads the lines with which a JVM begins its unified log. After any collection they mean a restart."""

import re

from heapwatch_producers.jvm.logs.grammar import SIZE, Record, Rule, line_before, size_bytes
from heapwatch_producers.jvm.logs.run import NewRunError, Run

LEGACY_BANNER = (
    r"VM \([\w.+-]{1,100}\) for [\w-]{1,40} JRE (?:\([^()\n]{1,80}\) )?\((?P<jre>1\.\d[\w.+-]{1,120})\)"
)
_COLLECTORS = {
    "G1": "G1",
    "Serial": "Serial",
    "Parallel": "Parallel",
    "Concurrent Mark Sweep": "CMS",
    "The Z Garbage Collector": "ZGC",
    "Shenandoah": "Shenandoah",
    "Epsilon": "Epsilon",
}
USING = rf"Using (?P<collector>{'|'.join(_COLLECTORS)}) *$"
# Any indent, or decorators of which the last is a time, a number, a level or tags.
_JVM_PREFIX = re.compile(
    r"(?:^\s*|\[(?:\d[\dT:.,+-]*[mn]?s?|info|debug|trace|gc[\w,]*) *\] )"
    r"(?:GC\(\d+\) (?:[YyO]: )?|Heap )?$"
)
LARGEST_REGION_BYTES = 1 << 30


def is_from_jvm(record: Record) -> bool:
    """Whether a line in plain words is the JVM's own and not the application's."""
    return bool(_JVM_PREFIX.search(line_before(record)))


class StartUp:
    def __init__(self, run: Run) -> None:
        self.region_bytes: int | None = None
        self._run = run

    def rules(self) -> list[Rule]:
        return [
            (USING, self._read_collector),
            (r"Initializing The Z Garbage Collector", self._begin),
            (r"Version: (?P<version>\d[\w.+-]{0,80}) \((?:release|\w*debug)\)", self._read_version),
            (r"CPUs: \d+ total, (?P<processors>\d{1,6}) available", self._read_processors),
            (rf"Heap [Rr]egion [Ss]ize: (?P<region>{SIZE})", self._read_region_size),
            (rf"Max Capacity: (?P<max_heap>{SIZE})(?=\(| *$)", self._read_max_capacity),
            (r"Maximum heap (?P<max_heap_bytes>\d{1,18}) *$", self._read_max_heap),
            (
                rf"Initialize Shenandoah heap: \w+ initial, \w+ min, (?P<most>{SIZE}) max",
                self._read_shenandoah,
            ),
            (LEGACY_BANNER, self._read_legacy_banner),
            (r"Heap address: 0x\w+, size: (?P<reserved>\d{1,9}M)B", self._read_reserved),
        ]

    def _begin(self, record: Record) -> None:
        run = self._run
        if (run.pauses or run.collector) and is_from_jvm(record):
            raise NewRunError(record.start(), "unified")

    def _read_collector(self, record: Record) -> None:
        if is_from_jvm(record):
            self._begin(record)
            self._run.collector = _COLLECTORS[record["collector"]]

    def _read_version(self, record: Record) -> None:
        if not self._run.pauses and is_from_jvm(record):
            self._run.version = record["version"]

    def _read_processors(self, record: Record) -> None:
        self._run.processors = int(record["processors"])

    def _read_region_size(self, record: Record) -> None:
        # Before JDK 15 this line comes ahead of the collector's name.
        if self._run.pauses or self.region_bytes:
            self._begin(record)
        self.region_bytes = min(size_bytes(record["region"]), LARGEST_REGION_BYTES)

    def _read_max_capacity(self, record: Record) -> None:
        """ZGC repeats it at each collection, which serves a log that has lost its start."""
        if is_from_jvm(record):
            self._run.heap.max_bytes = size_bytes(record["max_heap"])

    def _read_max_heap(self, record: Record) -> None:
        self._run.heap.max_bytes = int(record["max_heap_bytes"])

    def _read_shenandoah(self, record: Record) -> None:
        self._run.heap.max_bytes = size_bytes(record["most"])

    def _read_legacy_banner(self, record: Record) -> None:
        raise NewRunError(record.start(), "legacy")

    def _read_reserved(self, record: Record) -> None:
        """The reserved range, where nothing says the maximum itself."""
        self._run.heap.max_bytes = self._run.heap.max_bytes or size_bytes(record["reserved"])
