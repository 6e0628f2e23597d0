"""Reads the kernel's small files, which come and go with their processes."""

import os
from functools import partial
from pathlib import Path


def read_text(path: Path | str) -> str:
    """Empty if it has gone, or is not ours to read."""
    # Not open(), which takes twice the system calls.
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return b"".join(iter(partial(os.read, descriptor, 16 << 10), b"")).decode(errors="replace")
        finally:
            os.close(descriptor)
    except OSError:
        return ""
