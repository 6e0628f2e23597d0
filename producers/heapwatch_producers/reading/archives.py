"""The files in a zip or tar archive. Links and other special files are passed over."""

import io
import os
import posixpath
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, NamedTuple

from heapwatch_core.clock import SECOND_NS
from heapwatch_producers.reading.reader import UnreadableError
from heapwatch_producers.reading.unpacking import (
    DAMAGED,
    ZIP_MAGIC,
    DamagedError,
    check_expansion,
    is_tar,
    pieces,
    reporting_damage,
    within_expansion,
)


class Member(NamedTuple):
    name: str
    pieces: Callable[[], Iterator[bytes]]
    written_ns: int


class _Entry(NamedTuple):
    name: str
    open: Callable[[], IO[bytes]]
    size_bytes: int
    stored_bytes: int
    written_seconds: float | None = None
    is_cut: bool = False


def is_archive(head: bytes) -> bool:
    """`head` is a file's first piece."""
    return head.startswith(ZIP_MAGIC) or is_tar(head)


def members(file: IO[bytes], packed_bytes: int, written_ns: int) -> list[Member]:
    """`file` is the archive, with any compression round it taken off. `packed_bytes` is its size as given."""
    file.seek(0)
    is_zip = file.read(len(ZIP_MAGIC)) == ZIP_MAGIC
    file.seek(0)
    with reporting_damage():
        listed = _zip_entries(file) if is_zip else _tar_entries(file)
        entries = {entry.name: entry for entry in listed if not _is_added_by_macos(entry.name)}
    size_bytes = sum(entry.size_bytes for entry in entries.values())
    stored_bytes = sum(entry.stored_bytes for entry in entries.values())
    check_expansion(size_bytes, packed_bytes)

    def member(entry: _Entry) -> Member:
        share = max((entry.size_bytes + 1) / (size_bytes + 1), entry.stored_bytes / (stored_bytes + 1))
        return Member(
            entry.name, partial(_pieces, entry, packed_bytes, share), _written_ns(entry, written_ns)
        )

    return [member(entries[name]) for name in sorted(entries)]


def _is_added_by_macos(name: str) -> bool:
    return name.startswith("__MACOSX/") or posixpath.basename(name).startswith("._")


def _written_ns(entry: _Entry, archive_ns: int) -> int:
    """Tools that pack reproducibly set every time to 0."""
    seconds = entry.written_seconds
    return int(seconds * SECOND_NS) if seconds and 0 < seconds * SECOND_NS < archive_ns else archive_ns


def _pieces(entry: _Entry, archive_bytes: int, share: float) -> Iterator[bytes]:
    """A file may be compressed itself, so each has its share of what the archive may unpack to."""
    with reporting_damage(), entry.open() as file:
        yield from within_expansion(pieces(file), lambda: archive_bytes, share)
    if entry.is_cut:
        raise DamagedError(DAMAGED)


def _zip_entries(file: IO[bytes]) -> Iterator[_Entry]:
    """Their times name no zone, and are left out."""
    archive = zipfile.ZipFile(file)

    def opened(entry: zipfile.ZipInfo) -> IO[bytes]:
        if entry.flag_bits & 1:
            raise UnreadableError("it is encrypted: unpack it first")
        return archive.open(entry)

    for entry in archive.infolist():
        if not entry.is_dir():
            yield _Entry(entry.filename, partial(opened, entry), entry.file_size, entry.compress_size)


def _tar_entries(file: IO[bytes]) -> Iterator[_Entry]:
    """Damage ends the list, with an entry that reports it."""
    end, archive = os.fstat(file.fileno()).st_size, tarfile.TarFile(fileobj=file)

    def opened(entry: tarfile.TarInfo) -> IO[bytes]:
        return tarfile.ExFileObject(archive, entry)

    try:
        for entry in archive:
            if archive.offset <= entry.offset:
                break
            stored_bytes, is_cut = min(archive.offset, end) - entry.offset_data, archive.offset > end
            if entry.isreg():
                name = posixpath.normpath(entry.name).lstrip("/")
                entry.size = min(entry.size, stored_bytes) if is_cut else entry.size
                yield _Entry(name, partial(opened, entry), entry.size, stored_bytes, entry.mtime, is_cut)
            if is_cut:
                return
    except tarfile.TarError:
        pass
    # `tarfile` takes a damaged header for the end, which is really marked by a block of zeros.
    if os.pread(file.fileno(), tarfile.BLOCKSIZE, max(archive.offset, 0)) != bytes(tarfile.BLOCKSIZE):
        yield _Entry("(the rest)", io.BytesIO, 0, 0, is_cut=True)
