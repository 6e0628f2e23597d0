"""Tunes memory management for a process that makes and drops large arrays all day."""

import ctypes
import gc
import platform

import pyarrow as pa

# From glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8

_OBJECTS_PER_COLLECTION = 20_000


def spare_the_garbage_collector() -> None:
    """By default it searches each fetch's records, and all that was imported, for cycles again and again."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)


def keep_freed_memory() -> None:
    """By default each large array is mapped afresh, and its page faults cost as much as the fold."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 1 << 30)
        mallopt(_ARENA_MAX, 1)
        pa.set_memory_pool(pa.system_memory_pool())
