"""Opens files that another process names, without trusting what they are."""

import os
import stat
from io import FileIO
from pathlib import Path


def open_regular(path: Path) -> FileIO:
    """Raises OSError for anything but a regular file, and never waits, as it would on a pipe."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError("not a regular file")
    return FileIO(path, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK | os.O_NOCTTY))


def under_root(pid: int, name: str) -> Path:
    """Where a process's own absolute path leads, seen from outside its container."""
    return Path(f"/proc/{pid}/root{name}")
