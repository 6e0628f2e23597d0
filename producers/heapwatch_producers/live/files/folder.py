"""A folder with followed logs in it. Its listing is shared by all of them."""

import os
import stat
from collections import defaultdict
from pathlib import Path

from heapwatch_producers.live.files.content import Content
from heapwatch_producers.reading.rotated_names import base_name

type FolderKey = tuple[int, int]


def folder_key(path: Path) -> FolderKey:
    found = path.stat()
    return found.st_dev, found.st_ino


class Folder:
    def __init__(self, path: Path) -> None:
        self.key = folder_key(path)
        self._descriptor: int | None = None
        if path.parts[:2] == ("/", "proc"):
            # A path through a process's root ends with the process, before its last lines are read.
            self._descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            path = Path(f"/proc/self/fd/{self._descriptor}")
        self.path = path
        self.version = 0
        self._families: dict[str, list[str]] = {}
        self._changed_ns: int | None = None
        self._is_settled = False

    def refresh(self, *, force: bool = False) -> None:
        """`version` rises whenever the listing may have changed."""
        try:
            found = self.path.stat()
            changed_ns = found.st_mtime_ns if (found.st_dev, found.st_ino) == self.key else None
            if changed_ns == self._changed_ns and self._is_settled and not force:
                return
            names = [] if changed_ns is None else os.listdir(self.path)  # noqa: PTH208
        except FileNotFoundError, NotADirectoryError:
            changed_ns, names = None, []
        # File times are coarse: a change just after this listing can leave the folder's time as it is.
        self._is_settled = changed_ns == self._changed_ns
        self._changed_ns = changed_ns
        self.version += not (force and self._is_settled)
        self._families = defaultdict(list)
        for name in names:
            self._families[base_name(name)].append(name)

    def family(self, base: str) -> dict[str, os.stat_result]:
        """The regular files of one rotation."""
        found = {}
        for name in self._families.get(base, ()):
            try:
                found[name] = os.stat(f"{self.path}/{name}")  # noqa: PTH116
            except FileNotFoundError:
                continue
        return {name: entry for name, entry in found.items() if stat.S_ISREG(entry.st_mode)}

    def open(self, name: str) -> Content:
        # Opening a pipe that has taken the file's place must not wait for its writer.
        file = os.fdopen(os.open(self.path / name, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0)
        try:
            return Content.of(file)
        except BaseException:
            file.close()
            raise

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
