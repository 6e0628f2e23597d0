"""Tunes heapwatch's own memory management. Of the allocators, only glibc's needs telling."""

import atexit
import ctypes
import gc

# From glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "gnu_get_libc_version")


def spare_the_garbage_collector(objects_per_collection: int) -> None:
    """Events hold no cycles, yet by default they and all imports are searched for some again and again."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(objects_per_collection)
    atexit.register(gc.freeze)


def share_one_arena() -> None:
    """By default each thread has a heap of its own, and cannot use what the others have freed."""
    if _IS_GLIBC:
        _libc.mallopt(_ARENA_MAX, 1)


def keep_freed_memory() -> None:
    """By default each large array is mapped afresh, and its page faults cost as much as the fold."""
    if _IS_GLIBC:
        _libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        _libc.mallopt(_TRIM_THRESHOLD, 1 << 30)


def return_freed_memory() -> None:
    """By default only the top of the heap goes back to the system, so a backlog's peak would stay."""
    if _IS_GLIBC:
        _libc.malloc_trim(0)
