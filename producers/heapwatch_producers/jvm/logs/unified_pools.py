"""Reads the lines of a unified log that give one pool's size before and after a pause."""

from heapwatch_producers.jvm.ledger import Pool
from heapwatch_producers.jvm.logs.grammar import Record, Rule
from heapwatch_producers.jvm.logs.run import Run
from heapwatch_producers.jvm.logs.start_up import LARGEST_REGION_BYTES, StartUp
from heapwatch_producers.jvm.logs.times import line_stamp

# Each generation's name in a log of either kind, with heapwatch's name and the collector that has it.
GENERATIONS = {
    "DefNew": ("young", "Serial"),
    "ParNew": ("young", None),
    "ASParNew": ("young", None),
    "PSYoungGen": ("young", "Parallel"),
    "Tenured": ("old", None),
    "CMS": ("old", "CMS"),
    "ASCMS": ("old", "CMS"),
    "ParOldGen": ("old", "Parallel"),
    "PSOldGen": ("old", "Parallel"),
}
_KILOBYTES = r"\d{1,12}"
_SMALLEST_REGION_BYTES = 1 << 20
# With fewer, the regions that are only partly filled could be half of all.
_REGIONS_TO_JUDGE_BY = 8


class UnifiedPools:
    def __init__(self, run: Run, start_up: StartUp) -> None:
        self.has_any = False
        self._run = run
        self._start_up = start_up
        self._regions: dict[str, Pool] = {}
        self._judged_region_bytes = 0

    def numbered_rules(self) -> list[Rule]:
        return [
            (
                r"(?P<regions>Eden|Survivor|Old|Humongous|Archive) regions: "
                r"(?P<regions_before>\d{1,7})->(?P<regions_after>\d{1,7})(?:\((?P<regions_most>\d{1,7})\))?",
                self._read_regions,
            ),
            (
                rf"(?P<pool>{'|'.join(GENERATIONS)}): (?P<pool_before>{_KILOBYTES})K(?:\(\d+K\))?"
                rf"->(?P<pool_after>{_KILOBYTES})K\((?P<pool_capacity>{_KILOBYTES})K\)",
                self._read_generation,
            ),
        ]

    def rules(self) -> list[Rule]:
        return [
            (
                rf"Metaspace: (?P<meta_before>{_KILOBYTES})K(?P<meta_committed>\(\d+K\))?"
                rf"->(?P<meta_after>{_KILOBYTES})K\((?P<meta_capacity>{_KILOBYTES})K\)",
                self._read_metaspace,
            )
        ]

    def settle_regions(self, heap_before_bytes: int) -> None:
        """Turns G1's counts of regions into bytes, now that the pause has given the heap's size."""
        if not self._regions:
            return
        self.has_any = True
        region_bytes = self._start_up.region_bytes or self._judge_region_size(heap_before_bytes)
        if region_bytes:
            pools = self._run.details.pools
            self._regions.pop("Archive", None)
            for name, (before, after, most) in self._regions.items():
                pools[name.lower()] = (
                    before * region_bytes,
                    after * region_bytes,
                    most and most * region_bytes,
                )
        self._regions = {}

    def _judge_region_size(self, heap_bytes: int) -> int:
        """For a log without its start. The size is a power of two, and regions are over half full."""
        regions = sum(before for before, _, _ in self._regions.values())
        if heap_bytes and regions >= _REGIONS_TO_JUDGE_BY:
            size = 1 << ((heap_bytes - 1) // regions).bit_length()
            self._judged_region_bytes = min(
                max(self._judged_region_bytes, size, _SMALLEST_REGION_BYTES), LARGEST_REGION_BYTES
            )
        return self._judged_region_bytes

    def _read_regions(self, record: Record) -> None:
        name, before, after, most = record.group("regions", "regions_before", "regions_after", "regions_most")
        self._regions[name] = int(before), int(after), int(most) if most else None

    def _read_generation(self, record: Record) -> None:
        name, collector = GENERATIONS[record["pool"]]
        before, after, capacity = map(int, record.group("pool_before", "pool_after", "pool_capacity"))
        self._run.details.pools[name] = before << 10, after << 10, capacity << 10
        self._run.collector = self._run.collector or collector
        self.has_any = True

    def _read_metaspace(self, record: Record) -> None:
        # Where only one figure is in parentheses, it is the address space reserved.
        committed = int(record["meta_capacity"]) << 10 if record["meta_committed"] else None
        pool = int(record["meta_before"]) << 10, int(record["meta_after"]) << 10, committed
        if self._run.collector == "Shenandoah":
            self._run.heap.generations(
                line_stamp(record, self._run.offset), self._run.whole_heap | {"metaspace": pool}
            )
        else:
            self._run.details.pools["metaspace"] = pool
