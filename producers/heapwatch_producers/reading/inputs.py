"""Lists the finished files behind the paths that a user gives: in folders, in archives and on a pipe."""

import os
import posixpath
import stat
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

from heapwatch_core.file_modes import file_mode
from heapwatch_producers.reading.archives import Member, is_archive, members
from heapwatch_producers.reading.reader import FolderFormat, Listing, UnreadableError
from heapwatch_producers.reading.unpacking import COMPRESSED_MAGIC, MAGIC_BYTES, DamagedError, pieces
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
                if _is_worth_opening(entry):
                    yield from inputs_of(entry, open_files)
    except (OSError, UnreadableError) as error:
        yield Input(name, partial(_raise, error))


def _is_worth_opening(entry: Path) -> bool:
    try:
        mode = file_mode(entry)
    except OSError:
        # Opening it then tells the user what was left out, and why.
        return True
    return stat.S_ISREG(mode) or (stat.S_ISDIR(mode) and not entry.is_symlink())


def _raise(error: Exception) -> Iterator[bytes]:
    raise error


def folder_format_of(path: Path) -> FolderFormat | None:
    def head(name: str) -> bytes:
        return _head(_file_pieces(path / name)) if (path / name).is_file() else b""

    try:
        return _format_of(Listing(path.resolve().name, [entry.name for entry in path.iterdir()], head))
    except OSError:
        return None


def holds_archive(path: Path) -> bool:
    return is_archive(_head(_file_pieces(path)))


def _format_of(folder: Listing) -> FolderFormat | None:
    folder_formats = (known for known in known_formats() if isinstance(known, FolderFormat))
    return next((known for known in folder_formats if known.recognises(folder)), None)


def _head(content: Iterator[bytes]) -> bytes:
    """Any fault is reported when the file is read."""
    with suppress(OSError, UnreadableError):
        return next(content, b"")
    return b""


def _file(path: Path, open_files: ExitStack) -> Iterator[Input]:
    name, status = display_name(path), path.stat()
    if not holds_archive(path):
        yield Input(name, partial(_file_pieces, path), status.st_mtime_ns)
        return
    file: IO[bytes] = open_files.enter_context(path.open("rb"))
    if COMPRESSED_MAGIC.match(file.read(MAGIC_BYTES)):
        file = _copy(_file_pieces(path), open_files)
    yield from _archived(name, members(file, status.st_size, status.st_mtime_ns))


def _file_pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from pieces(file)


def _piped(path: Path, open_files: ExitStack) -> Iterator[Input]:
    pipe = open_files.enter_context(
        open(sys.stdin.fileno(), "rb", closefd=False) if path == STANDARD_INPUT else path.open("rb")  # noqa: SIM115
    )
    name, rest = display_name(path), pieces(pipe)
    head = next(rest, b"")
    content = chain([head], rest)
    if is_archive(head):
        copy = _copy(content, open_files)
        yield from _archived(name, members(copy, copy.tell(), time.time_ns()))
    else:
        yield Input(name, lambda: content, time.time_ns(), is_repeatable=False)


def _copy(content: Iterator[bytes], open_files: ExitStack) -> IO[bytes]:
    """An archive's files are not read in order. If the copy is cut short, listing them reports it."""
    copy = open_files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    with suppress(DamagedError):
        copy.writelines(content)
    copy.flush()
    return copy


def _archived(archive_name: str, files: list[Member]) -> Iterator[Input]:
    folders: dict[str, dict[str, Member]] = defaultdict(dict)
    for member in files:
        folder, name = posixpath.split(member.name)
        folders[folder][name] = member
    converted: tuple[str, ...] = ()
    for folder, inside in sorted(folders.items()):
        if folder.startswith(converted):
            continue
        if known := _format_of(Listing(posixpath.basename(folder), inside, partial(_member_head, inside))):
            converted += (posixpath.join(folder, ""),)
            name = f"{archive_name}/{display_name(folder)}".rstrip("/")
            written_ns = max(member.written_ns for member in inside.values())
            yield Input(name, partial(_converted, known, inside), written_ns, is_repeatable=False)
        else:
            for member in inside.values():
                yield Input(f"{archive_name}/{display_name(member.name)}", member.pieces, member.written_ns)


def _member_head(folder: dict[str, Member], name: str) -> bytes:
    return _head(folder[name].pieces())


def _converted(known: FolderFormat, folder: dict[str, Member]) -> Iterator[bytes]:
    """The names hold no slash, so every file stays within the temporary folder."""
    with tempfile.TemporaryDirectory() as unpacked:
        for name, member in folder.items():
            with Path(unpacked, name.replace("\0", "")).open("xb") as file:
                file.writelines(member.pieces())
        yield from known.convert(Path(unpacked))
