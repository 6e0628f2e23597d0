"""Tells when a JVM died of an OutOfMemoryError. The error alone is not enough: programs catch it."""

import re

from heapwatch_core.clock import SECOND_NS
from heapwatch_producers.jvm.logs.grammar import Record, Rule, line_before
from heapwatch_producers.jvm.logs.run import Run
from heapwatch_producers.reading.reader import Stamp
from heapwatch_schemas.events import ProcessExit

# A dying JVM still collects a few times as its threads unwind and its shutdown hooks run.
_DYING_PAUSES = 50
_DYING_NS = 60 * SECOND_NS
_THROWN = re.compile(r'(?:^\s*|" |Exception: |Caused by: )java\.lang\.$')
# From -XX:+ExitOnOutOfMemoryError and -XX:+CrashOnOutOfMemoryError.
_FATAL = ("Terminating due to java.lang.", "Aborting due to java.lang.")
# When there is not even the memory to print the error.
_IN_MAIN_HANDLER = ' thrown from the UncaughtExceptionHandler in thread "main"'


class OutOfMemory:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._pauses_at_error: int | None = None
        self._error_ns: int | None = None
        self._has_main_failed = False
        self._has_exited = False

    def rules(self) -> list[Rule]:
        return [
            (r"OutOfMemoryError(?=:| thrown| *$)", self._read_error),
            (r"Out Of Memory \(.{1,200}\) *$", self._note_error),
            (r'Exception in thread "main" ', self._read_main_failure),
        ]

    def exiting(self, stamp: Stamp) -> None:
        """The JVM is printing its heap for the last time."""
        if self._pauses_at_error is None or self._run.pauses - self._pauses_at_error > _DYING_PAUSES:
            return
        is_recent = stamp[1] is None or self._error_ns is None or stamp[1] - self._error_ns <= _DYING_NS
        if is_recent and not self._has_exited:
            self._has_exited = True
            self._run.emit(ProcessExit(*stamp, "out_of_memory"))

    def finish(self, position: int) -> None:
        """Without a heap summary, only the death of the main thread shows that the JVM ended."""
        if self._has_main_failed:
            self.exiting(self._run.last_stamp(position))

    def _note_error(self, record: Record) -> None:
        self._pauses_at_error, self._error_ns = self._run.pauses, self._run.last_stamp(0)[1]

    def _read_error(self, record: Record) -> None:
        before = line_before(record)
        if before.endswith(_FATAL):
            self._note_error(record)
            self.exiting(self._run.last_stamp(self._run.position(record)))
        elif _THROWN.search(before):
            self._note_error(record)
            self._has_main_failed |= record.string.startswith(_IN_MAIN_HANDLER, record.end())

    def _read_main_failure(self, record: Record) -> None:
        """The exception's name is a separate write, so a log line may come between."""
        self._has_main_failed = True
