"""Reads an eventlog that is finished, growing or cut short, or several that were joined."""

import re

from heapwatch_producers.ghc.eventlog import header
from heapwatch_producers.ghc.eventlog.records import Records
from heapwatch_producers.ghc.eventlog.run import Run
from heapwatch_producers.reading.reader import Origin, Output

MAGIC = re.compile(header.MAGIC)


class EventlogReader:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._unread = b""
        self._runs = 0
        self._run: Run | None = None
        self._records: Records | None = None

    def feed(self, piece: bytes, offset: int) -> None:
        if offset == 0:
            self._unread, self._run, self._records = b"", None, None
        data, offset, at = self._unread + piece, offset - len(self._unread), 0
        while True:
            if self._records is None or self._records.is_at_next_header:
                found = header.parse_header(data, at)
                if found is None:
                    break
                self._records, at = self._begin_run(found, offset), found.end
            at = self._records.read(data, at, offset)
            if not self._records.is_at_next_header:
                break
        self._unread = data[at:]

    def finish(self, position: int) -> None:
        if self._run:
            self._run.flush(position)

    def _begin_run(self, found: header.Header, offset: int) -> Records:
        self.finish(offset + found.end)
        if self._runs:
            self._output.switch(Origin(str(self._runs)))
        self._runs += 1
        self._run = Run(self._output, found.payload_bytes)
        return Records(found.payload_bytes, self._run.handlers, self._run)
