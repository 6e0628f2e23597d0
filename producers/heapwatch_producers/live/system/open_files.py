"""Which processes have a file open for writing. Only Linux shows it, and only of processes we may trace."""

import os
import stat
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import psutil

from heapwatch_producers.live.files.folder import FolderKey
from heapwatch_producers.reading.rotated_names import base_name


class Holder(NamedTuple):
    pid: int
    link: str
    target: str

    def is_holding(self) -> bool:
        try:
            target = os.readlink(self.link)  # noqa: PTH115
        except OSError:
            return False
        return target == self.target or _base(target) == _base(self.target)


def _base(target: str) -> str:
    return base_name(target.removesuffix(" (deleted)").rpartition("/")[2] or ".")


class OpenFiles:
    """Lists every descriptor of the machine at most once between two calls of `forget`."""

    def __init__(self) -> None:
        self._by_base: dict[str, list[Holder]] | None = None

    def forget(self) -> None:
        self._by_base = None

    def holders(self, folder: FolderKey, base: str, file: FolderKey | None) -> list[Holder]:
        """The writers of any file of a rotation, or of `file` (device and inode) if that was deleted."""
        if self._by_base is None:
            self._by_base = _listed()
        found = []
        for holder in self._by_base.get(base, ()):
            with suppress(OSError):
                # A descriptor's link has the permissions that the file was opened with.
                if os.lstat(holder.link).st_mode & stat.S_IWUSR and _is_in(holder, folder, file):
                    found.append(holder)
        return found


def _is_in(holder: Holder, folder: FolderKey, file: FolderKey | None) -> bool:
    held = os.stat(holder.link)  # noqa: PTH116
    if (held.st_dev, held.st_ino) == file:
        return True
    parent = os.stat(f"/proc/{holder.pid}/root{holder.target.rpartition('/')[0]}")  # noqa: PTH116
    return (parent.st_dev, parent.st_ino) == folder


def _listed() -> dict[str, list[Holder]]:
    # Links are read and not followed: following one into a dead network mount would hang.
    by_base = defaultdict(list)
    for pid in psutil.pids():
        with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as links:
            for link in links:
                with suppress(FileNotFoundError):
                    target = os.readlink(link.path)  # noqa: PTH115
                    if target.startswith("/"):
                        by_base[_base(target)].append(Holder(pid, link.path, target))
    return by_base
