"""Finds the known files of a rotation again after renaming, copying and compressing, and the new ones."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol
from zlib import crc32

from heapwatch_core.clock import DAY_NS, SECOND_NS
from heapwatch_producers.live.files.content import Content
from heapwatch_producers.live.files.folder import Folder
from heapwatch_producers.live.files.log_file import HEAD_BYTES, LogFile, Signature, signature
from heapwatch_producers.reading.rotated_names import is_current, rotation_date
from heapwatch_producers.reading.unpacking import MAGIC_BYTES, ZIP_MAGIC

# Workers refuse older events, so older files of a rotation are not read.
_HORIZON_NS = 7 * DAY_NS
# A compressed file may still be being written for this long after its last change.
_PACKING_NS = 2 * SECOND_NS


class FileSet(Protocol):
    # Whether the last scan was put off, so that a file it did not find may yet turn up.
    is_waiting: bool
    names: list[str]

    def is_due(self) -> bool:
        """Whether a scan may find something."""

    def scan(self, known: Sequence[LogFile], now_ns: int) -> list[LogFile]:
        """Locates the known files, and gives the new ones, open and oldest first."""

    def reopen(self, file: LogFile) -> None:
        """Leaves it closed if it is gone."""


class SingleFile:
    """Standard input, an archive's member or a converted folder: there is no rotation to follow."""

    def __init__(self, content: Content, written_ns: int) -> None:
        self._content, self._written_ns = content, written_ns
        self._is_due, self.is_waiting = True, False
        self.names = [""]

    def is_due(self) -> bool:
        return self._is_due

    def scan(self, known: Sequence[LogFile], now_ns: int) -> list[LogFile]:
        if not self._is_due:
            return []
        self._is_due = False
        file = known[0] if known else LogFile(written_ns=self._written_ns)
        if not file.is_done:
            file.attach(self._content, "")
        file.name = ""
        return [] if known else [file]

    def reopen(self, file: LogFile) -> None:
        """It is read once."""


class Rotation:
    def __init__(self, folder: Folder, base: str) -> None:
        self.folder, self.base = folder, base
        self.names: list[str] = []
        self._scanned_version = -1
        self.is_waiting = False
        self._waiting_for: dict[str, Signature] = {}

    def is_due(self) -> bool:
        if self.folder.version != self._scanned_version:
            return True
        if self.is_waiting or not self._waiting_for:
            return self.is_waiting
        listing = self.folder.family(self.base)
        return any(
            name not in listing or signature(listing[name]) != was for name, was in self._waiting_for.items()
        )

    def reopen(self, file: LogFile) -> None:
        if file.content or file.name is None:
            return
        with suppress(FileNotFoundError):
            content = self.folder.open(file.name)
            if file.is_in(content):
                file.attach(content, file.name)
            else:
                content.close()

    def scan(self, known: Sequence[LogFile], now_ns: int) -> list[LogFile]:
        is_intact = all([file.check() for file in known if file.content])  # noqa: C419
        # The copy of a file that was truncated just now is not in the listing yet.
        if (
            not is_intact
            or any(not file.is_done and not file.content for file in known)
            or self._scanned_version < 0
        ):
            self.folder.refresh(force=True)
        self.is_waiting, self._waiting_for = False, {}
        listing = self.folder.family(self.base)
        self.names = list(listing)
        unknown = _without_known(listing, known)
        new: list[LogFile] = []
        try:
            for name in sorted(unknown, key=lambda name: _matching_order(name, listing[name], known)):
                self._place(name, listing[name], known, new, now_ns)
            if new:
                self.folder.refresh(force=True)
                # If it rotated under our hands, a file between the ones that we saw may be missing.
                self.is_waiting |= _inodes(self.folder.family(self.base)) != _inodes(listing)
                self.is_waiting |= not all([file.check() for file in new])  # noqa: C419
        except FileNotFoundError:
            self.is_waiting = True
        except BaseException:
            self.is_waiting = True
            raise
        finally:
            for file in new if self.is_waiting else ():
                file.close()
        self._scanned_version = self.folder.version
        return [] if self.is_waiting else self._in_time_order(new, known, now_ns)

    def _place(
        self, name: str, stat: os.stat_result, known: Sequence[LogFile], new: list[LogFile], now_ns: int
    ) -> None:
        content = self.folder.open(name)
        head = content.read(0, HEAD_BYTES)
        if len(head) < MAGIC_BYTES or head.startswith(ZIP_MAGIC):
            self._waiting_for[name] = signature(stat)
        elif content.is_packed and abs(now_ns - stat.st_mtime_ns) < _PACKING_NS and not _is_whole(content):
            self.is_waiting = True
        elif lost := _lost_file_in(content, name, stat, known):
            lost.attach(content, name)
            return
        elif is_current(name) or not self._is_copy(content, head, [*known, *new], name):
            new.append(LogFile(may_hold_more=True))
            new[-1].attach(content, name)
            return
        else:
            self._waiting_for[name] = signature(stat)
        content.close()

    def _is_copy(self, content: Content, head: bytes, others: Sequence[LogFile], name: str) -> bool:
        """A copy that was made while the original grew is shorter than what was read of that."""
        for other in others:
            if other.head_crc == crc32(head) or other.head.startswith(head):
                other.has_copy = True
                is_lost = other.name is None and not other.content
                if is_lost and (size_bytes := _length(content)) < max(other.delivered, other.head_bytes):
                    other.shrink_to(content, size_bytes)
                    other.attach(self.folder.open(name), name)
                return True
        return False

    def _in_time_order(self, new: list[LogFile], known: Sequence[LogFile], now_ns: int) -> list[LogFile]:
        new.sort(key=lambda file: (file.name == self.base, rotation_date(file.name or "."), file.written_ns))
        for file in new if known else new[:-1]:
            if file.written_ns < now_ns - _HORIZON_NS and not is_current(file.name or "."):
                file.close()
                file.is_done = file.is_passed_over = True
        return new


def _without_known(listing: dict[str, os.stat_result], known: Sequence[LogFile]) -> list[str]:
    """Gives the known files their present names, and returns the other names."""
    # An inode that we hold open cannot have been reused.
    held = {file.inode: file for file in known if file.content}
    closed = {file.seen: file for file in known if not file.content}
    for file in known:
        file.name = None
    unknown = []
    for name, stat in listing.items():
        if same := held.get(stat.st_ino) or closed.get(signature(stat)):
            same.name = name
        else:
            unknown.append(name)
    return unknown


def _matching_order(
    name: str, stat: os.stat_result, known: Sequence[LogFile]
) -> tuple[bool, bool, bool, int]:
    """Originals before their copies."""
    is_known_inode = any(file.inode == stat.st_ino for file in known)
    return (
        not is_known_inode,
        not is_current(name),
        name.endswith(("gz", "bz2", "xz", "zst")),
        stat.st_mtime_ns,
    )


def _lost_file_in(
    content: Content, name: str, stat: os.stat_result, known: Sequence[LogFile]
) -> LogFile | None:
    for file in reversed(known):
        # Under the log's own name, another inode is a new run, unless it replaced the last file as a whole.
        is_plausible = file.inode == stat.st_ino or not is_current(name) or file is known[-1]
        is_lost = not file.content or (is_current(name) and file.content.is_deleted())
        if file.name is None and is_plausible and is_lost and file.is_in(content):
            return file
    return None


def _inodes(listing: dict[str, os.stat_result]) -> dict[str, int]:
    return {name: stat.st_ino for name, stat in listing.items()}


def _length(content: Content) -> int:
    size_bytes = 0
    while piece := content.read(size_bytes, 1 << 20):
        size_bytes += len(piece)
    return size_bytes


def _is_whole(content: Content) -> bool:
    _length(content)
    return not content.is_damaged
