"""How far each log was delivered. Losing this costs a second reading, which the marks then discard."""

import json
import logging
import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from heapwatch_core.clock import DAY_NS
from heapwatch_producers.database import open_database

FORMAT_VERSION = 1
_TABLES = "CREATE TABLE IF NOT EXISTS checkpoints (key TEXT PRIMARY KEY, state TEXT, saved_ns INTEGER);"
# Past the workers' lateness horizon, a second reading adds nothing.
_KEPT_NS = 7 * DAY_NS

_log = logging.getLogger(__name__)


class Checkpoints:
    def __init__(self, state_folder: Path) -> None:
        self._database = open_database(state_folder / "checkpoints.sqlite", FORMAT_VERSION, _TABLES)
        # A checkpoint that a power cut takes back is only an earlier one.
        self._database.execute("PRAGMA synchronous = NORMAL")
        self._unsaved: dict[str, str | None] = {}
        self._is_failing = False

    def load(self, key: str) -> Any:
        row = self._database.execute("SELECT state FROM checkpoints WHERE key = ?", [key]).fetchone()
        state = self._unsaved.get(key, row and row[0])
        return json.loads(state) if state else None

    def load_all(self, prefix: str) -> dict[str, Any]:
        rows = self._database.execute("SELECT key, state FROM checkpoints WHERE key GLOB ?", [prefix + "*"])
        return {key: json.loads(state) for key, state in rows}

    def save(self, states: Mapping[str, Any], now_ns: int) -> None:
        """None deletes. What cannot be written now, as on a full disk, goes with the next call."""
        self._unsaved |= {key: state and json.dumps(state) for key, state in states.items()}
        if not self._unsaved:
            return
        rows = [(key, state, now_ns) for key, state in self._unsaved.items()]
        try:
            with self._database:
                self._database.executemany("REPLACE INTO checkpoints VALUES (?, ?, ?)", rows)
                self._database.executemany(
                    "DELETE FROM checkpoints WHERE key = ?", [row[:1] for row in rows if not row[1]]
                )
        except sqlite3.Error as error:
            if not self._is_failing:
                _log.warning("cannot save checkpoints, so a restart will read more again: %s", error)
            self._is_failing = True
        else:
            self._unsaved, self._is_failing = {}, False

    def expire(self, in_use: Iterable[str], now_ns: int) -> None:
        rows = self._database.execute("SELECT key FROM checkpoints WHERE saved_ns < ?", [now_ns - _KEPT_NS])
        self.save(dict.fromkeys({key for (key,) in rows}.difference(in_use)), now_ns)

    def close(self) -> None:
        self._database.close()
