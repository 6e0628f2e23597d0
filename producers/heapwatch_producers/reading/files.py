"""Reads finished files, folders and standard input."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from xopen import xopen

from heapwatch_producers.reading.reader import FolderFormat, Origin, UnreadableError
from heapwatch_producers.reading.stream import Stream
from heapwatch_producers.runtimes import known_formats
from heapwatch_schemas.envelope import Batch, Process

STANDARD_INPUT = Path("-")
PIECE_BYTES = 1 << 20

Note = Callable[[str], None]


def display_name(path: Path) -> str:
    """A path as valid text, whatever bytes its name is made of."""
    return os.fsencode(path).decode(errors="replace")


def read_paths(paths: Sequence[Path], note: Note, progress: Callable[[int], None]) -> Iterator[Batch]:
    """Raises UnreadableError for a path that holds no known format.

    `note` hears of what is passed over, and `progress` of each piece's size in bytes.
    """
    for path in paths:
        if path.is_dir() and not _folder_format(path):
            yield from _read_folder(path, note, progress)
        else:
            yield from _read_source(path, note, progress)


def _folder_format(path: Path) -> FolderFormat | None:
    folder_formats = (known for known in known_formats() if isinstance(known, FolderFormat))
    return next((known for known in folder_formats if path.is_dir() and known.recognises(path)), None)


def _sources_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.is_file() or _folder_format(path):
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _sources_in(path)


def _read_folder(folder: Path, note: Note, progress: Callable[[int], None]) -> Iterator[Batch]:
    any_known = False
    for path in _sources_in(folder):
        try:
            yield from _read_source(path, note, progress)
            any_known = True
        except UnreadableError as error:
            note(str(error))
    if not any_known:
        raise UnreadableError(f"{display_name(folder)}: holds no file of a known format")


def _pieces(path: Path) -> Iterator[bytes]:
    if folder_format := _folder_format(path):
        yield from folder_format.convert(path)
        return
    # Given an open file and not a name, xopen tells the compression from the content.
    with (
        sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb") as raw,
        xopen(raw, "rb", threads=0) as file,
    ):
        yield from iter(partial(file.read, PIECE_BYTES), b"")


def _read_source(path: Path, note: Note, progress: Callable[[int], None]) -> Iterator[Batch]:
    name = display_name(path)

    def describe(content_id: int, runtime: str, origin: Origin) -> Process:
        labels = {"log.file.path": name} | origin.labels
        return Process(content_id, runtime, origin.service or Path(name).name, "", "", labels)

    stream = Stream(describe)
    try:
        for piece in _pieces(path):
            yield from stream.feed(piece)
            progress(len(piece))
    except EOFError:
        note(f"{name}: the compressed data is cut short")
    except (OSError, UnreadableError) as error:
        raise UnreadableError(f"{name}: {getattr(error, 'strerror', None) or error}") from error
    yield from stream.finish()
    if stream.format is None:
        raise UnreadableError(f"{name}: no GC or memory records of a known format")
    if stream.output.advice:
        note(f"{name}: {stream.output.advice}")
