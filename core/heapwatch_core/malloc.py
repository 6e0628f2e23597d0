"""Keeps a small process small. Only glibc's allocator needs telling, and elsewhere these do nothing."""

import ctypes

# From glibc's malloc.h.
_ARENA_MAX = -8
_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "gnu_get_libc_version")


def share_one_arena() -> None:
    """By default each thread has a heap of its own, and cannot use what the others have freed."""
    if _IS_GLIBC:
        _libc.mallopt(_ARENA_MAX, 1)


def return_freed_memory() -> None:
    """By default only the top of the heap goes back to the system, so a backlog's peak would stay."""
    if _IS_GLIBC:
        _libc.malloc_trim(0)
