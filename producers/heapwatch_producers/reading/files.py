"""Reads finished files, folders, archives and standard input."""

import posixpath
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from hashlib import blake2b
from pathlib import Path

from heapwatch_producers.reading.inputs import Input, display_name, inputs_of
from heapwatch_producers.reading.limits import all_within_limits
from heapwatch_producers.reading.overlapping_dumps import joined_dumps
from heapwatch_producers.reading.reader import Origin, UnreadableError
from heapwatch_producers.reading.rotated_names import base_name
from heapwatch_producers.reading.rotated_sets import rotated_sets
from heapwatch_producers.reading.stream import Stream
from heapwatch_producers.reading.unpacking import DAMAGED, DamagedError
from heapwatch_schemas.envelope import Batch, Process, stable_id

type Note = Callable[[str], None]
type Advance = Callable[[int], None]
# `read_paths`, with its paths given.
type Read = Callable[[Note, Advance], Iterator[Batch]]

# Files that agree this far are one file, given twice or copied at two times.
_SAME_FILE_BYTES = 64 << 10


def read_paths(paths: Sequence[Path], note: Note, progress: Advance) -> Iterator[Batch]:
    """Raises UnreadableError for a path that holds no known format.

    `note` hears of what is passed over, and `progress` of each piece's size in bytes.
    """
    for batches in unchecked_batches(paths, note, progress):
        yield from all_within_limits(batches)


def unchecked_batches(paths: Sequence[Path], note: Note, progress: Advance) -> Iterator[list[Batch]]:
    """The first half of `read_paths`: each piece's batches, which may be beyond the limits."""
    with ExitStack() as open_files:
        listed = {path: list(inputs_of(path, open_files)) for path in paths}
        alone = {inputs[0].name for inputs in listed.values() if len(inputs) == 1}
        known: set[str] = set()
        beginnings: dict[int, bytes] = {}
        for chain in joined_dumps(rotated_sets([source for inputs in listed.values() for source in inputs])):
            try:
                yield from _Source(chain, beginnings, note, progress).read()
                known.update(source.name for source in chain)
            except UnreadableError as error:
                if chain[0].name in alone and not _is_empty_beside_others(chain[0], paths):
                    raise
                note(str(error))
        for path, inputs in listed.items():
            if (len(inputs) != 1 or not known) and known.isdisjoint(source.name for source in inputs):
                raise UnreadableError(f"{display_name(path)}: holds no file of a known format")


def _is_empty_beside_others(source: Input, paths: Sequence[Path]) -> bool:
    """A shell pattern for a rotation also matches a file that was only just begun."""
    path = Path(source.name)
    return len(paths) > 1 and path.is_file() and not path.stat().st_size


class _Source:
    """One file, or in their order a rotation's files or a device's dumps."""

    def __init__(
        self, chain: list[Input], beginnings: dict[int, bytes], note: Note, progress: Advance
    ) -> None:
        self._chain, self._beginnings, self._note, self._progress = chain, beginnings, note, progress
        folder, name = posixpath.split(chain[0].name)
        self._name = posixpath.join(folder, base_name(name)) if len(chain) > 1 else chain[0].name
        self._stream = Stream(self._describe, self._distinguish)
        self._beginning = b""

    def read(self) -> Iterator[list[Batch]]:
        stream, is_damaged = self._stream, False
        for index, source in enumerate(self._chain):
            try:
                if index:
                    yield stream.rotate()
                is_damaged = yield from self._feed(source)
                if source is self._chain[-1]:
                    yield stream.finish()
            except (OSError, UnreadableError) as error:
                raise UnreadableError(
                    f"{source.name}: {getattr(error, 'strerror', None) or error}"
                ) from error
        if stream.format is None:
            cause = DAMAGED if is_damaged else "no GC or memory records of a known format"
            raise UnreadableError(f"{self._name}: {cause}")
        if stream.output.advice:
            self._note(f"{self._name}: {stream.output.advice}")

    def _feed(self, source: Input) -> Generator[list[Batch], None, bool]:
        """Says whether the file's compression is damaged."""
        self._beginning = b""
        try:
            for piece in source.pieces():
                self._beginning = self._beginning or blake2b(piece[:_SAME_FILE_BYTES]).digest()
                yield self._stream.feed(piece, source.written_ns)
                self._progress(len(piece))
        except DamagedError:
            if self._stream.format:
                self._note(f"{source.name}: {DAMAGED}; what comes before was read")
            return True
        return False

    def _describe(self, content_id: int, runtime: str, origin: Origin) -> Process:
        labels = {"log.file.path": self._name} | origin.labels
        return Process(content_id, runtime, origin.service or posixpath.basename(self._name), "", "", labels)

    def _distinguish(self, segment: int) -> int:
        is_first = self._beginnings.setdefault(segment, self._beginning) == self._beginning
        return segment if is_first else stable_id(segment, self._beginning.hex())
