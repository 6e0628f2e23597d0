"""What is at a path. pathlib's `exists` and `is_file` also say no when they are not allowed to look."""

import errno
from pathlib import Path


def file_mode(path: Path) -> int:
    """The mode of what a path leads to, or 0 if it leads nowhere. Raises OSError if that cannot be told."""
    try:
        return path.stat().st_mode
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return 0
        raise
