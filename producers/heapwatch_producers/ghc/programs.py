"""What Linux's /proc shows of a running GHC program. Each function raises OSError if it has gone."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from heapwatch_producers.live.system.proc_files import read_text

# The runtime starts its ticker thread, and opens its files, before any of the program's own.
_FIRST_THREADS = 16
_FIRST_DESCRIPTORS = range(3, 35)
# The runtime uses a plain fopen(). Haskell's own files are non-blocking, and most libraries' close on exec.
_FOREIGN_FLAGS = os.O_NONBLOCK | os.O_APPEND | os.O_CLOEXEC
# A task folder has a link for each thread, and two more.
_LINKS_WITH_ONE_THREAD = 3


def is_ghc(pid: int) -> bool:
    """Asked of every process, again and again, so it builds no Path."""
    tasks = f"/proc/{pid}/task"
    if os.stat(tasks).st_nlink <= _LINKS_WITH_ONE_THREAD:  # noqa: PTH116
        return False
    threads = os.listdir(tasks)[1:_FIRST_THREADS]  # noqa: PTH208
    return any(read_text(f"{tasks}/{thread}/comm") == "ghc_ticker\n" for thread in threads)


def runtime_flags(pid: int) -> list[str]:
    """Those of GHCRTS and the command line. Flags that were linked in with `-with-rtsopts` do not show."""
    flags: list[str] = []
    for variable in _words(pid, "environ"):
        if variable.startswith("GHCRTS="):
            flags += variable.removeprefix("GHCRTS=").split()
    is_for_runtime = False
    for word in _words(pid, "cmdline")[1:]:
        if word in ("--RTS", "--"):
            break
        if word in ("+RTS", "-RTS"):
            is_for_runtime = word == "+RTS"
        elif is_for_runtime:
            flags.append(word)
    return flags


def _words(pid: int, name: str) -> list[str]:
    return os.fsdecode(Path(f"/proc/{pid}/{name}").read_bytes()).split("\0")


def runtime_files(pid: int, parent_pid: int) -> Iterator[Path]:
    """The files that its runtime may be writing. A child inherits its parent's, which are left out."""
    for number in _FIRST_DESCRIPTORS:
        descriptor = Path(f"/proc/{pid}/fd/{number}")
        with suppress(FileNotFoundError):
            if not stat.S_ISREG(descriptor.stat().st_mode):
                continue
            flags = int(Path(f"/proc/{pid}/fdinfo/{number}").read_text().split("flags:")[1].split()[0], 8)
            is_runtimes = flags & os.O_ACCMODE != os.O_RDONLY and not flags & _FOREIGN_FLAGS
            if is_runtimes and not _is_same(descriptor, Path(f"/proc/{parent_pid}/fd/{number}")):
                name = descriptor.readlink()
                in_container = Path(f"/proc/{pid}/root{name}")
                yield next((path for path in (name, in_container) if _is_same(descriptor, path)), descriptor)


def _is_same(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return False
