"""Lists the finished files behind the paths that a user gives: in folders, in zip archives and on a pipe."""

import os
import shutil
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from heapwatch_producers.reading.reader import FolderFormat, UnreadableError
from heapwatch_producers.reading.unpacking import ZIP_MAGIC, member_pieces, pieces, zip_members
from heapwatch_producers.runtimes import known_formats

STANDARD_INPUT = Path("-")


class Input(NamedTuple):
    name: str
    pieces: Callable[[], Iterator[bytes]]
    written_ns: int | None = None
    # Only a file on disk can be read more than once.
    is_repeatable: bool = True


def display_name(path: Path | str) -> str:
    """A path as valid text, whatever bytes its name is made of."""
    return os.fsencode(path).decode(errors="replace")


def inputs_of(path: Path, open_files: ExitStack) -> Iterator[Input]:
    """A file that cannot be opened is listed all the same, and raises when it is read."""
    name = display_name(path)
    try:
        if path == STANDARD_INPUT or path.is_fifo() or path.is_char_device():
            yield from _piped(path, open_files)
        elif not path.is_dir():
            yield from _file(path, open_files)
        elif folder_format := folder_format_of(path):
            yield Input(
                name, partial(folder_format.convert, path), path.stat().st_mtime_ns, is_repeatable=False
            )
        else:
            for entry in sorted(path.iterdir()):
                if entry.is_file() or (entry.is_dir() and not entry.is_symlink()):
                    yield from inputs_of(entry, open_files)
    except (OSError, UnreadableError) as error:
        yield Input(name, partial(_raise, error))


def _raise(error: Exception) -> Iterator[bytes]:
    raise error


def folder_format_of(path: Path) -> FolderFormat | None:
    folder_formats = (known for known in known_formats() if isinstance(known, FolderFormat))
    return next((known for known in folder_formats if known.recognises(path)), None)


def _file(path: Path, open_files: ExitStack) -> Iterator[Input]:
    with path.open("rb") as file:
        is_zip = file.read(len(ZIP_MAGIC)) == ZIP_MAGIC
    if is_zip:
        yield from _members(display_name(path), open_files.enter_context(path.open("rb")))
    else:
        yield Input(display_name(path), partial(_file_pieces, path), path.stat().st_mtime_ns)


def _file_pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from pieces(file)


def _piped(path: Path, open_files: ExitStack) -> Iterator[Input]:
    pipe = open_files.enter_context(
        open(sys.stdin.fileno(), "rb", closefd=False) if path == STANDARD_INPUT else path.open("rb")  # noqa: SIM115
    )
    if pipe.peek(len(ZIP_MAGIC)).startswith(ZIP_MAGIC):
        # A zip archive lists its files at its end.
        copy = open_files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(pipe, copy)
        yield from _members(display_name(path), copy)
    else:
        yield Input(display_name(path), partial(pieces, pipe), time.time_ns(), is_repeatable=False)


def _members(name: str, file: IO[bytes]) -> Iterator[Input]:
    members = zip_members(file)
    archive, written_ns = zipfile.ZipFile(file), os.fstat(file.fileno()).st_mtime_ns
    for member in members:
        yield Input(f"{name}/{display_name(member)}", partial(member_pieces, archive, member), written_ns)
