"""How a process that is not our child ended."""

import ctypes
import fcntl
import os
import signal
import struct
import sys
from contextlib import suppress

from heapwatch_producers.live.system.proc_files import read_text

# From asm-generic/unistd.h.
_SYS_PIDFD_OPEN = 434
# From linux/pidfd.h: _IOWR(0xFF, 11, struct pidfd_info), whose first 64 bytes end in the exit status.
_PIDFD_GET_INFO = 0xC040FF0B
_PIDFD_INFO_EXIT = 1 << 3
_PIDFD_INFO = struct.Struct("=Q52xi")
_GHC_HEAP_OVERFLOW = 251
_JVM_EXIT_ON_OUT_OF_MEMORY = 3
_ASKED_TO_STOP = (signal.SIGTERM, signal.SIGINT)
_libc = ctypes.CDLL(None)


def stat_fields(pid: int) -> list[str]:
    """The fields of /proc/PID/stat from the third on, since the second is a name with anything in it."""
    return read_text(f"/proc/{pid}/stat").rpartition(") ")[2].split()


def open_pidfd(pid: int) -> int | None:
    """Not `os.pidfd_open`, which a Python built against old kernel headers lacks, as conda-forge's does."""
    pidfd: int = _libc.syscall(_SYS_PIDFD_OPEN, pid, 0) if sys.platform == "linux" else -1
    return pidfd if pidfd >= 0 else None


def exit_code(pid: int, pidfd: int | None) -> int | None:
    """As a shell gives it: 128 more than the signal that ended it.

    Linux 6.15 keeps it for whoever holds a pidfd. Before that it is only seen until the parent collects it.
    """
    fields, status = stat_fields(pid), None
    # The kernel shows 0 to those who may not trace the process, so only another value says something.
    if fields[:1] == ["Z"] and (int(fields[49]) or _is_ours_to_see(fields)):
        status = int(fields[49])
    elif pidfd is not None:
        with suppress(OSError):
            mask, found = _PIDFD_INFO.unpack(
                fcntl.ioctl(pidfd, _PIDFD_GET_INFO, _PIDFD_INFO.pack(_PIDFD_INFO_EXIT, 0))
            )
            status = found if mask & _PIDFD_INFO_EXIT else None
    if status is None:
        return None
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def _is_ours_to_see(fields: list[str]) -> bool:
    """The wait channel is hidden by the same rule, and is otherwise 1 for a process that is not running."""
    return fields[32] != "0"


def exit_reason(
    code: int | None, runtime: str, *, was_killed_for_memory: bool, ran_out: bool, quits_when_out: bool
) -> str:
    """`ran_out`: its log told of running out of memory. `quits_when_out`: a JVM flag ends it then."""
    if was_killed_for_memory and code in (None, 128 + signal.SIGKILL):
        return "killed_for_memory"
    if code is not None and (code == 0 or code - 128 in _ASKED_TO_STOP):
        return "clean"
    if (
        ran_out
        or (runtime == "ghc" and code == _GHC_HEAP_OVERFLOW)
        or (quits_when_out and code in (_JVM_EXIT_ON_OUT_OF_MEMORY, 128 + signal.SIGABRT))
    ):
        return "out_of_memory"
    return "killed" if code is not None and 128 < code <= 128 + signal.NSIG else "unknown"
