"""Reads the few constant pools that name collectors, causes and operations."""

from heapwatch_producers.jvm.jfr.encoding import Buffer, read_integer
from heapwatch_producers.jvm.jfr.metadata import columns, read_row
from heapwatch_producers.jvm.jfr.schema import Schema

# Each pool's names, by their keys.
type Constants = dict[str, dict[int, str]]

# In a checkpoint's flags. The JVM ends each flush with a checkpoint that repeats the chunk's header.
_HEADER_FLAG = 2
# These are most of a recording's constants. HotSpot never writes its fixed names after them in a checkpoint.
_BULK = {"StackTrace", "Class", "Method", "Symbol", "Package", "Module", "ClassLoader", "String", "OldObject"}
_MAX_NAME_CHARACTERS = 100


def checkpoint_body(data: Buffer, offset: int) -> tuple[bool, int]:
    """From the offset after a checkpoint's type: whether it ends a flush, and where its pools begin."""
    for _ in ("start", "duration", "link"):
        _, offset = read_integer(data, offset)
    return bool(data[offset] & _HEADER_FLAG), offset + 1


def read_constants(schema: Schema, pools: bytes, constants: Constants) -> None:
    pool_count, offset = read_integer(pools, 0)
    for _ in range(pool_count):
        type_id, offset = read_integer(pools, offset)
        if type_id not in schema.types or schema.types[type_id].name.rpartition(".")[2] in _BULK:
            return
        layout = columns(schema.types, type_id)
        names = constants.setdefault(schema.pools[type_id], {}) if type_id in schema.pools else None
        count, offset = read_integer(pools, offset)
        for _ in range(count):
            key, offset = read_integer(pools, offset)
            row, offset = read_row(layout, pools, offset)
            if names is not None:
                names[key] = str(next(iter(row.values()), ""))[:_MAX_NAME_CHARACTERS]
