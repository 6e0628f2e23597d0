"""Keeps messages on disk from the moment they are read until Kafka has acknowledged them."""

import fcntl
import io
import json
import sqlite3
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import fastavro

from heapwatch_core import metrics
from heapwatch_core.errors import HeapwatchError, UnavailableError
from heapwatch_producers.database import open_database
from heapwatch_producers.envelopes import envelopes
from heapwatch_schemas.catalog import message_schema
from heapwatch_schemas.envelope import Batch, stable_id
from heapwatch_schemas.framing import encode_record

FORMAT_VERSION = 1
# Each message names the schema that wrote it, so a later release can read it.
_TABLES = """
CREATE TABLE IF NOT EXISTS schemas (id INTEGER PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS messages (
    number INTEGER PRIMARY KEY, host TEXT NOT NULL, schema INTEGER NOT NULL, body BLOB NOT NULL
);
"""
_PAGE_BYTES = 1 << 20


class Message(NamedTuple):
    number: int
    # Decides the partition. A host that is renamed has older messages that belong where its marks are.
    host: str
    body: bytes


class Spool:
    """One thread adds, and another takes."""

    def __init__(self, state_folder: Path, max_bytes: int) -> None:
        self._path, self._max_bytes = state_folder / "spool.sqlite", max_bytes
        self._database = open_database(self._path, FORMAT_VERSION, _TABLES)
        self._lock_file = (state_folder / "lock").open("w")
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise HeapwatchError(
                f"another agent is using {state_folder}: stop it, or set --data-dir"
            ) from None
        self._schema_text = json.dumps(message_schema("Envelope"))
        self._schema_id = stable_id(self._schema_text)
        self._has_schema = False
        self._changed = threading.Condition()
        self._acknowledged = 0
        self._last, self.size_bytes = self._database.execute(
            "SELECT coalesce(max(number), 0), coalesce(sum(length(body)), 0) FROM messages"
        ).fetchone()
        metrics.SPOOL_BYTES.set(self.size_bytes)

    def add(self, host: str, batches: Sequence[Batch]) -> None:
        """Returns once they are synced. If it raises, none of them was added."""
        if self.size_bytes >= self._max_bytes:
            raise UnavailableError(
                "the spool is full, so reading waits for Kafka: mend the connection, or raise spool_max_bytes"
            )
        bodies = list(envelopes(batches))
        with self._changed:
            rows = [
                (number, host, self._schema_id, body) for number, body in enumerate(bodies, self._last + 1)
            ]
            try:
                self._database.execute("PRAGMA synchronous = FULL")
                with self._database:
                    if not self._has_schema:
                        schema = self._schema_id, self._schema_text
                        self._database.execute("INSERT OR IGNORE INTO schemas VALUES (?, ?)", schema)
                    self._database.executemany("REPLACE INTO messages VALUES (?, ?, ?, ?)", rows)
            except sqlite3.Error as error:
                self._make_room()
                raise UnavailableError(f"cannot write to {self._path}, so reading waits: {error}") from error
            self._last, self._has_schema = self._last + len(rows), True
            self._resize(sum(map(len, bodies)))
            self._changed.notify()

    def oldest(self, wait_seconds: float) -> list[Message]:
        """The first megabyte or so of what is not acknowledged, in this release's schema."""
        with self._changed:
            if not self._changed.wait_for(lambda: self.size_bytes, wait_seconds):
                return []
            messages, size_bytes = [], 0
            rows = self._database.execute(
                "SELECT * FROM messages WHERE number > ? ORDER BY number", [self._acknowledged]
            )
            for number, host, schema_id, body in rows:
                messages.append(
                    Message(
                        number,
                        host,
                        body if schema_id == self._schema_id else self._upgraded(schema_id, body),
                    )
                )
                if (size_bytes := size_bytes + len(body)) >= _PAGE_BYTES:
                    break
            rows.close()
            return messages

    def remove_through(self, number: int) -> None:
        with self._changed:
            [size_bytes] = self._database.execute(
                "SELECT coalesce(sum(length(body)), 0) FROM messages WHERE number > ? AND number <= ?",
                [self._acknowledged, number],
            ).fetchone()
            self._acknowledged = number
            self._resize(-size_bytes)
            # If a crash or a full disk undoes this, the messages are sent again and the marks discard them.
            self._database.execute("PRAGMA synchronous = NORMAL")
            self._delete_acknowledged()

    def close(self) -> None:
        self._database.close()
        self._lock_file.close()

    def _delete_acknowledged(self) -> None:
        with suppress(sqlite3.OperationalError), self._database:
            self._database.execute("DELETE FROM messages WHERE number <= ?", [self._acknowledged])

    def _make_room(self) -> None:
        """After a checkpoint the write-ahead log is used again from its start, and needs no new space."""
        with suppress(sqlite3.Error):
            self._database.execute("PRAGMA wal_checkpoint(RESTART)")
            self._delete_acknowledged()

    def _resize(self, change_bytes: int) -> None:
        self.size_bytes += change_bytes
        metrics.SPOOL_BYTES.set(self.size_bytes)

    def _upgraded(self, schema_id: int, body: bytes) -> bytes:
        [text] = self._database.execute("SELECT text FROM schemas WHERE id = ?", [schema_id]).fetchone()
        record: Any = fastavro.schemaless_reader(io.BytesIO(body), _parsed(text), _parsed(self._schema_text))
        return encode_record("Envelope", record)


@cache
def _parsed(text: str) -> Any:
    return fastavro.parse_schema(json.loads(text))
