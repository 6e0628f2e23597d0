"""Reads files in a second process, while this one loads its libraries and then folds what has been read."""

import os
import pickle
import signal
import socket
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice, repeat
from operator import attrgetter
from pathlib import Path
from queue import Queue
from typing import Any, NoReturn

from heapwatch_core.errors import HeapwatchError
from heapwatch_producers.reading.files import Advance, Note, Read, unchecked_batches
from heapwatch_producers.reading.limits import all_within_limits
from heapwatch_schemas.envelope import Batch

# The reader gets at most a second ahead, which covers the loading.
_PARCEL_SECONDS = 0.04
_MOST_PARCELS = 25


@contextmanager
def read_ahead(paths: Sequence[Path]) -> Iterator[Read]:
    """What it gives can be called once. It forks, so enter it before any thread starts."""
    # As numpy loads, each further thread of its linear algebra spins on a core that the other process needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    ours, theirs = socket.socketpair()
    if not (pid := os.fork()):
        ours.close()
        _Sender(theirs).read(paths)
    theirs.close()
    try:
        yield partial(_received, ours)
    finally:
        # Under a parent that ignores SIGCHLD, the kernel collects the reader by itself.
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        ours.close()


class _Sender:
    """Sends parcels of messages: a note, a size that was read, batches, an error, or None at the end."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._messages: list[object] = []
        self._parcels: Queue[bytes] = Queue(_MOST_PARCELS)
        self._due_seconds = 0.0

    def read(self, paths: Sequence[Path]) -> NoReturn:
        """The process ends when the other one ends it, or is gone."""
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            threading.Thread(target=self._send_parcels).start()
            threading.Thread(target=self._end_when_alone).start()
            try:
                for batches in unchecked_batches(paths, self._add, self._add):
                    self._add(list(map(_packed, batches)))
                self._add(None, is_last=True)
            except (HeapwatchError, OSError) as error:
                self._add(error, is_last=True)
            threading.Event().wait()
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _add(self, message: object, *, is_last: bool = False) -> None:
        self._messages.append(message)
        if is_last or time.monotonic() >= self._due_seconds:
            self._parcels.put(pickle.dumps(self._messages))
            self._messages, self._due_seconds = [], time.monotonic() + _PARCEL_SECONDS

    def _send_parcels(self) -> None:
        try:
            while True:
                self._connection.sendall(self._parcels.get())
        finally:
            os._exit(1)

    def _end_when_alone(self) -> None:
        """Reading may be waiting on a pipe for good."""
        try:
            self._connection.recv(1)
        finally:
            os._exit(1)


def _received(connection: socket.socket, note: Note, progress: Advance) -> Iterator[Batch]:
    with connection.makefile("rb") as parcels:
        while True:
            try:
                messages = pickle.load(parcels)
            except (EOFError, pickle.UnpicklingError) as error:
                raise HeapwatchError("the process that reads the input died: is memory short?") from error
            for message in messages:
                match message:
                    case None:
                        return
                    case Exception():
                        raise message
                    case str():
                        note(message)
                    case int():
                        progress(message)
                    case _:
                        yield from all_within_limits(list(map(_unpacked, message)))


def _packed(batch: Batch) -> tuple[Any, ...]:
    """All the values in one list: pickling the events themselves would take as long as reading them did."""
    return batch[:-1], list(map(type, batch.events)), list(chain.from_iterable(batch.events))


def _unpacked(packed: tuple[Any, ...]) -> Batch:
    head, types, values = packed
    each_events_values = map(islice, repeat(iter(values)), map(len, map(attrgetter("_fields"), types)))
    return Batch._make([*head, list(map(tuple.__new__, types, each_events_values, strict=True))])
