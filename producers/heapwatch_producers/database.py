"""Opens the SQLite files in which an agent keeps its state."""

import logging
import sqlite3
from pathlib import Path

from heapwatch_core import metrics
from heapwatch_core.errors import DiskFullError, HeapwatchError, means_full_disk

_log = logging.getLogger(__name__)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def open_database(path: Path, version: int, tables: str) -> sqlite3.Connection:
    """A damaged file is set aside and begun anew. One from a newer release is refused."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        try:
            return _opened(path, version, tables)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode not in _DAMAGE:
                raise
            _log.warning("%s is damaged, and is set aside: %s", path, error)
            metrics.DROPPED.labels("damaged state file").inc()
            path.replace(path.with_suffix(".damaged"))
            return _opened(path, version, tables)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or str(error)
        problem = DiskFullError if means_full_disk(cause) else HeapwatchError
        raise problem(f"cannot use {path}: {cause}; set --data-dir") from error


def _opened(path: Path, version: int, tables: str) -> sqlite3.Connection:
    database = sqlite3.connect(path, check_same_thread=False)
    try:
        [found] = database.execute("PRAGMA user_version").fetchone()
        if found > version:
            raise HeapwatchError(
                f"{path} was written by a newer heapwatch: upgrade, or set another --data-dir"
            )
        if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            damage = sqlite3.DatabaseError("it fails its integrity check")
            damage.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise damage
        database.executescript("PRAGMA cache_size = -256; PRAGMA journal_size_limit = 4194304;")
        if not found:
            database.executescript(
                f"PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; {tables}"
                f"PRAGMA user_version = {version};"
            )
    except BaseException:
        database.close()
        raise
    return database
