"""The ways in which ART and Dalvik word a collection, and the time that a thread waited for one."""

import re
from typing import NamedTuple

from heapwatch_core.clock import MICROSECOND_NS, MILLISECOND_NS, SECOND_NS

_DURATION = r"\d{1,6}(?:[.,]\d{1,9})?(?:[num]?s)\b"
_SIZE = r"\d{1,12}(?:[.,]\d{1,3})?(?:[KMG]?B|K)\b"
_PAUSES = rf"paused (?P<pauses>{_DURATION}(?:(?:, ?|\+){_DURATION})*+)"
_HEAP = rf"(?:% free,? (?P<live>{_SIZE})/(?P<capacity>{_SIZE}).{{0,200}}?|%.{{0,200}}?)?"
_ART = re.compile(
    rf"\b(?P<cause>[A-Z]\w{{0,40}}) +(?P<collector>[a-z][a-z +-]{{0,60}}) GC freed "
    rf"(?P<freed>[^%]{{0,200}}?){_HEAP}{_PAUSES},? total (?P<total>{_DURATION})",
    re.ASCII,
)
# Before Android 4.1 there is no total, so a line that was cut must be told by how it ends.
_DALVIK = re.compile(
    rf"\b(?P<cause>GC_[A-Z_]{{1,40}}) freed (?P<freed>[^%]{{0,200}}?){_HEAP}{_PAUSES}"
    rf"(?:, total (?P<total>{_DURATION})|(?![,+]))",
    re.ASCII,
)
# Until Android 2.2, every collection stopped the world.
_EARLY_DALVIK = re.compile(
    rf"\b(?P<cause>GC(?:_[A-Z_]{{1,40}})?) freed \d+ objects / "
    rf"(?P<bytes>\d{{1,12}}) bytes in (?P<pauses>{_DURATION})",
    re.ASCII,
)
_WAITS = [
    re.compile(wording, re.ASCII)
    for wording in (
        rf"WaitForGcToComplete blocked (?P<cause>\w{{1,40}}) on \w+ for (?P<duration>{_DURATION})",
        rf"WaitForGcToComplete blocked for (?P<duration>{_DURATION}) for cause (?P<cause>\w{{1,40}})",
        rf"(?P<cause>WAIT_FOR_CONCURRENT_GC) blocked (?P<duration>{_DURATION})",
        rf"(?P<cause>Suspending all threads) took: (?P<duration>{_DURATION})",
    )
]
# The other causes, such as HeapTrim and ProfileSaver, hold up only the runtime's own background threads.
_STALL_KINDS = {
    "Alloc": "allocation",
    "NativeAlloc": "allocation",
    "NativeAllocBlocking": "allocation",
    "WAIT_FOR_CONCURRENT_GC": "allocation",
    "Suspending all threads": "synchronise",
}
_CLAMP = re.compile(rf"Clamp target GC heap from {_SIZE} to ({_SIZE})", re.ASCII)
_DURATIONS, _SIZES = re.compile(_DURATION), re.compile(rf"(?<![\d-]){_SIZE}")
_AMOUNT = re.compile(r"(\d+)(?:[.,](\d+))?(\w+)")
_UNITS = {"ns": 1, "us": MICROSECOND_NS, "ms": MILLISECOND_NS, "s": SECOND_NS}
_UNITS |= {"B": 1, "K": 1 << 10, "KB": 1 << 10, "MB": 1 << 20, "GB": 1 << 30}


class Collection(NamedTuple):
    machine: str
    cause: str
    collector: str
    pauses_ns: list[int]
    total_ns: int | None
    freed_bytes: int | None
    live_bytes: int | None
    capacity_bytes: int | None

    @property
    def is_young(self) -> bool:
        return self.collector.startswith(("sticky ", "young "))

    @property
    def is_concurrent(self) -> bool:
        return "concurrent" in self.collector

    def resolution_ns(self, pause_ns: int) -> int:
        return MICROSECOND_NS if self.machine == "ART" and pause_ns < SECOND_NS else MILLISECOND_NS


class Wait(NamedTuple):
    duration_ns: int
    kind: str
    cause: str


def _amount(text: str) -> int:
    [(whole, fraction, unit)] = _AMOUNT.findall(text)
    return int(whole + fraction) * _UNITS[unit] // int(10 ** len(fraction))


def _optional_amount(text: str | None) -> int | None:
    return _amount(text) if text else None


def collection_in(line: str) -> Collection | None:
    if not (found := _ART.search(line) or _DALVIK.search(line) or _EARLY_DALVIK.search(line)):
        return None
    fields = found.groupdict()
    pauses_ns = [_amount(pause) for pause in _DURATIONS.findall(fields["pauses"])]
    if fields["cause"] == "GC_CONCURRENT" and len(pauses_ns) == 1 and not fields.get("total"):
        return None
    freed = [_amount(size) for size in _SIZES.findall(fields.get("freed") or f"{fields.get('bytes')}B")]
    return Collection(
        machine="ART" if "collector" in fields else "Dalvik",
        cause=fields["cause"],
        collector=fields.get("collector") or ("concurrent mark sweep" if pauses_ns[1:] else "mark sweep"),
        pauses_ns=pauses_ns,
        total_ns=_optional_amount(fields.get("total")),
        freed_bytes=sum(freed) if freed else None,
        live_bytes=_optional_amount(fields.get("live")),
        capacity_bytes=_optional_amount(fields.get("capacity")),
    )


def wait_in(line: str) -> Wait | None:
    found = next(filter(None, (wording.search(line) for wording in _WAITS)), None)
    if not found or found["cause"] not in _STALL_KINDS:
        return None
    return Wait(_amount(found["duration"]), _STALL_KINDS[found["cause"]], found["cause"])


def heap_limit_in(line: str) -> int | None:
    """The runtime names its limit only when the heap would like to grow past it."""
    return _amount(found[1]) if (found := _CLAMP.search(line)) else None
