"""Turns a path into the logs behind it, and gives each log one key however it is reached."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from heapwatch_core.file_modes import file_mode
from heapwatch_producers.live.files.content import Content
from heapwatch_producers.live.files.folder import Folder, FolderKey, folder_key
from heapwatch_producers.live.files.followed_log import FollowedLog
from heapwatch_producers.live.files.rotation import FileSet, Rotation, SingleFile
from heapwatch_producers.live.files.subject import QUIET_NS, Shared, Subject
from heapwatch_producers.live.system.kubernetes import Pods
from heapwatch_producers.live.system.open_files import Holder, OpenFiles
from heapwatch_producers.live.system.pod_labels import CONTAINER_NAME, POD_UID, RESTART_COUNT
from heapwatch_producers.reading.inputs import folder_format_of, inputs_of
from heapwatch_producers.reading.rotated_names import base_name
from heapwatch_producers.reading.unpacking import ZIP_MAGIC
from heapwatch_schemas.envelope import stable_id

# Makes the log, from its checkpoint if it has one.
type Opened = Callable[[dict[str, Any] | None], FollowedLog]


class Opener:
    def __init__(self, shared: Shared, pods: Pods) -> None:
        self.shared, self._pods = shared, pods
        self._folders: dict[FolderKey, Folder] = {}
        self._open_files = OpenFiles()

    def open(self, path: Path, labels: Mapping[str, str], *, must_exist: bool) -> dict[str, Opened]:
        """Empty for what is no log, or is not ready to be read yet."""
        path = _real_path(path)
        if POD_UID in labels and self._pods.is_awaited(labels[POD_UID], labels.get(CONTAINER_NAME, "")):
            return {}
        mode = file_mode(path)
        if stat.S_ISDIR(mode):
            return self._bundle(path, labels) if folder_format_of(path) else {}
        if must_exist and not stat.S_ISREG(mode):
            return {}
        if must_exist and _is_zip(path):
            return self._bundle(path, labels)
        key, base = folder_key(path.parent), base_name(path.name)
        return {f"log:{stable_id(*key, base):x}": partial(self._rotation, path.with_name(base), labels)}

    def refresh(self) -> None:
        self._open_files.forget()
        for folder in self._folders.values():
            with suppress(OSError):
                folder.refresh()

    def keep_only(self, in_use: Iterable[FileSet]) -> None:
        used = {files.folder.key for files in in_use if isinstance(files, Rotation)}
        for key in self._folders.keys() - used:
            self._folders.pop(key).close()

    def _rotation(self, path: Path, labels: Mapping[str, str], state: dict[str, Any] | None) -> FollowedLog:
        key = folder_key(path.parent)
        folder = self._folders[key] = self._folders.get(key) or Folder(path.parent)
        files = Rotation(folder, path.name)

        def holders() -> list[Holder]:
            return self._open_files.holders(key, path.name, log.open_file)

        def has_container_ended() -> bool:
            """The kubelet begins a file for each restart, and in the end deletes them all."""
            successor = f"{int(labels[RESTART_COUNT]) + 1}.log"
            return not files.names or bool(folder.family(successor))

        is_pod_log = labels.get(RESTART_COUNT, "").isdecimal()
        subject = Subject(
            self.shared, str(path), labels, holders, has_container_ended if is_pod_log else None
        )
        log = FollowedLog(files, subject, state)
        return log

    def _bundle(self, path: Path, labels: Mapping[str, str]) -> dict[str, Opened]:
        """An archive or a trace folder is read once, when it has stopped changing."""
        written_ns = max(entry.stat().st_mtime_ns for entry in [path, *path.rglob("*")])
        if abs(time.time_ns() - written_ns) < QUIET_NS:
            return {}
        with ExitStack() as open_files:
            names = [source.name for source in inputs_of(path, open_files)]

        def build(name: str, state: dict[str, Any] | None) -> FollowedLog:
            files = SingleFile(Content(None, partial(_pieces, path, name)), written_ns)
            return FollowedLog(files, Subject(self.shared, name, labels), state)

        return {f"log:{stable_id(name, written_ns):x}": partial(build, name) for name in names}


def _pieces(path: Path, name: str) -> Iterator[bytes]:
    with ExitStack() as open_files:
        for source in inputs_of(path, open_files):
            if source.name == name:
                yield from source.pieces()


def _is_zip(path: Path) -> bool:
    with suppress(PermissionError), path.open("rb") as file:
        return file.read(len(ZIP_MAGIC)) == ZIP_MAGIC
    return False


def _real_path(path: Path) -> Path:
    """Links are resolved, but for a process's root where that is not our own."""
    match path.parts:
        case ("/", "proc", pid, "fd", _):
            return _real_path(Path(f"/proc/{pid}/root{path.readlink()}"))
        case ("/", "proc", pid, "cwd", *below):
            return _real_path(Path(f"/proc/{pid}/root{Path(f'/proc/{pid}/cwd').readlink()}", *below))
        case ("/", "proc", _, "root", *below):
            plain = Path("/", *below)
            with suppress(OSError):
                if plain.parent.samefile(path.parent):
                    return _real_path(plain)
            return path
    return Path(os.path.realpath(path))
