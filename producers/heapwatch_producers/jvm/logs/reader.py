"""Reads a GC log as a series of JVMs: a restart is a new process, and may write the other kind of log."""

from heapwatch_producers.jvm.logs.legacy import LegacyLog
from heapwatch_producers.jvm.logs.run import Dialect, NewRunError, Run
from heapwatch_producers.jvm.logs.unified import UnifiedLog
from heapwatch_producers.reading.reader import Origin, Output
from heapwatch_schemas.events import Skipped


class GcLogReader:
    def __init__(self, dialect: Dialect, output: Output) -> None:
        self._output = output
        self._has_file_events = False
        self._begin(dialect)

    def feed(self, piece: str, offset: int) -> None:
        self._has_file_events &= offset > 0
        start = 0
        while True:
            self._run.offset = offset
            try:
                self._log.grammar.scan(piece, start)
                break
            except NewRunError as restart:
                start = restart.index
                self._restart(restart.dialect, offset + start + 1)
        self._has_file_events |= bool(self._output.events)
        flags = self._log.missing_flags()
        self._output.advice = self._log.ADVICE.format(", ".join(flags)) if flags else None

    def finish(self, position: int) -> None:
        self._log.finish(position)
        self._run.describe(self._run.last_stamp(position))

    def _begin(self, dialect: Dialect) -> None:
        self._run = Run(self._output)
        self._log = UnifiedLog(self._run) if dialect == "unified" else LegacyLog(self._run)

    def _restart(self, dialect: Dialect, position: int) -> None:
        run, events = self._run, self._output.events
        if not (run.pauses or run.version or run.collector):
            # Nothing so far has shown a JVM of its own: the kind of log was misjudged.
            self._begin(dialect)
            return
        begins_file = not (self._has_file_events or events)
        self._log.finish(position)
        if begins_file:
            # A file is known by its text up to its first measurement, and so far that is only a header.
            events[:] = [event for event in events if isinstance(event, Skipped)]
        # The run that begins a file has the same key whether or not the files before it were read.
        self._output.switch(Origin("" if begins_file else str(position)))
        self._has_file_events = True
        self._begin(dialect)
