"""The one kind of error that reaches a user as a line of text, without a traceback."""


class HeapwatchError(Exception):
    """Its message is one line that gives the cause and, where there is one, the fix."""


class UnavailableError(HeapwatchError):
    """A service does not answer. Trying again later may work."""


class DiskFullError(UnavailableError):
    """A write found no room."""


def means_full_disk(cause: str) -> bool:
    """DuckDB passes on only the system's words. SQLite has its own, and calls a quota an I/O error."""
    signs = ("no space left", "quota exceeded", "file too large", "disk is full", "disk i/o error")
    return any(sign in cause.lower() for sign in signs)
