"""Which events are read, compiled for one chunk's types. All others are passed over without decoding."""

import re
from collections.abc import Callable, Collection
from functools import lru_cache
from operator import itemgetter
from typing import Any

from heapwatch_producers.jvm.jfr.encoding import DAMAGE, INTEGER_PATTERN, Buffer
from heapwatch_producers.jvm.jfr.metadata import (
    FIXED_BYTES,
    INTEGERS,
    STRING,
    Column,
    columns,
    read_row,
    read_types,
)

METADATA_ID, CHECKPOINT_ID = 0, 1

# Recordings also hold environment variables, properties and process lists, so this is an allow-list.
WANTED = {
    "GarbageCollection": "gcId startTime duration name cause sumOfPauses",
    "GCPhasePause": "gcId startTime duration name",
    "G1GarbageCollection": "gcId type",
    "YoungGarbageCollection": "gcId tenuringThreshold",
    "ZYoungGarbageCollection": "gcId tenuringThreshold",
    "TenuringDistribution": "gcId startTime age size",
    "GCHeapSummary": "gcId when heapUsed heapSpace.committedSize",
    "G1HeapSummary": "gcId when edenUsedSize edenTotalSize survivorUsedSize oldGenUsedSize",
    "PSHeapSummary": "gcId when edenSpace.used edenSpace.size fromSpace.used fromSpace.size"
    " oldObjectSpace.used oldObjectSpace.size",
    "MetaspaceSummary": "gcId when metaspace.used metaspace.committed",
    "EvacuationInformation": "gcId bytesCopied",
    "EvacuationFailed": "gcId",
    "PromotionFailed": "gcId",
    "ConcurrentModeFailure": "gcId",
    "GCCPUTime": "gcId startTime userTime systemTime realTime",
    "ZAllocationStall": "startTime duration",
    "ExecuteVMOperation": "startTime duration operation safepoint",
    "SafepointStateSynchronization": "startTime duration",
    "GCConfiguration": "youngCollector oldCollector",
    "GCHeapConfiguration": "maxSize",
    "GCSurvivorConfiguration": "maxTenuringThreshold",
    "JVMInformation": "jvmVersion javaArguments jvmStartTime",
    "DataLoss": "startTime",
}
# These have strings between their fields, so they come decoded. The others' fields come as stored.
_DECODED = {"JVMInformation"}
# JDK 9 and 10 have the second.
_PREFIXES = ("jdk.", "com.oracle.jdk.")
# Records up to this size are passed over inside the regular expression engine.
_MAX_SKIPPED_BYTES = 255

# Gives the wanted fields of the record between two offsets, or raises one of DAMAGE.
type Fields = Callable[[Buffer, int, int], Any]


class Schema:
    """`pools` names the types of the constants that the wanted events refer to."""

    def __init__(self, metadata: bytes) -> None:
        self.types = read_types(metadata)
        self.layouts: dict[int, tuple[str, Fields]] = {}
        self.pools: dict[int, str] = {}
        declared_ids = {declared.name: type_id for type_id, declared in self.types.items()}
        for name, wanted in WANTED.items():
            for type_id in {declared_ids.get(prefix + name, 0) for prefix in _PREFIXES} - {0}:
                self._add(name, type_id, wanted.split())
        self.skip = skipper(frozenset([METADATA_ID, CHECKPOINT_ID, *self.layouts]))

    def _add(self, name: str, type_id: int, wanted: list[str]) -> None:
        try:
            layout = columns(self.types, type_id)
            fields = _decoder(layout, wanted) if name in _DECODED else _matcher(layout, wanted)
        except DAMAGE:
            layout, fields = [], _unreadable
        self.layouts[type_id] = name, fields
        for column in layout:
            if column.pool is not None and column.name in wanted:
                self.pools[column.pool] = self.types[column.pool].name.rpartition(".")[2]


# The chunks of one JVM, and the JVMs of one version, mostly share their metadata.
schema_of = lru_cache(maxsize=4)(Schema)


def _unreadable(data: Buffer, start: int, end: int) -> Any:
    raise ValueError("its type has an unknown layout")


def _decoder(layout: list[Column], wanted: list[str]) -> Fields:
    def fields(data: Buffer, start: int, end: int) -> Any:
        row, _ = read_row(layout, bytes(data[start:end]), 0)
        return tuple(row.get(name) for name in wanted)

    return fields


def _matcher(layout: list[Column], wanted: list[str]) -> Fields:
    """A field that this JDK lacks comes as no bytes."""
    names = [column.name for column in layout]
    needed = layout[: max(names.index(name) for name in wanted if name in names) + 1]
    pattern, captured = b"", []
    for column in needed:
        if column.primitive in INTEGERS:
            value = INTEGER_PATTERN
        elif column.primitive == STRING and column is needed[-1]:
            value = b".+"
        else:
            value = b"." * FIXED_BYTES[column.primitive]
        pattern += b"(%s)" % value if column.name in wanted else value
        captured += [column.name] * (column.name in wanted)
    match = re.compile(pattern + b"()", re.DOTALL).match
    indexes = [captured.index(name) if name in captured else len(captured) for name in wanted]
    # One index would give a value, and no tuple.
    chosen = itemgetter(*indexes) if len(indexes) > 1 else itemgetter(slice(1))

    def fields(data: Buffer, start: int, end: int) -> Any:
        if found := match(data, start, end):
            return chosen(found.groups())
        raise ValueError("shorter than its type")

    return fields


def _stored(value: int, padded_to: int = 0) -> bytes:
    count = max(padded_to, -(-value.bit_length() // 7), 1)
    return bytes(value >> 7 * index & 0x7F | 0x80 * (index < count - 1) for index in range(count))


@lru_cache(maxsize=8)
def skipper(stop_ids: Collection[int]) -> Callable[[Buffer, int, int], Any]:
    """Matches a run of whole records, none of them of these types. It may stop early, but never late.

    A record begins with its size, in one byte or padded to four, and then its type.
    """
    first_bytes = {_stored(type_id)[0] for type_id in stop_ids if type_id >= 0} | {0x80, 0x81}
    other_type = b"[^%s]" % re.escape(bytes(sorted(first_bytes)))
    # The engine tries these in turn, so the usual sizes come first.
    sizes = [*range(10, _MAX_SKIPPED_BYTES + 1), *range(5, 10)]
    prefixes = [(_stored(size), size) for size in sizes if size < 0x80]
    prefixes += [(_stored(size, padded_to=4), size) for size in sizes]
    prefixes.sort(key=lambda prefix: prefix[1] > 40)
    records = b"|".join(
        b"%s%s.{%d}+" % (re.escape(prefix), other_type, size - len(prefix) - 1) for prefix, size in prefixes
    )
    return re.compile(b"(?:%s)*+" % records, re.DOTALL).match
