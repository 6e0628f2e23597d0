"""Finds a JVM's GC logs and JFR repository among the files that it holds open."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from heapwatch_producers.jvm.discovery.files import open_regular, under_root
from heapwatch_producers.jvm.discovery.flags import LogFlags
from heapwatch_producers.jvm.jfr.reader import CHUNK_NAME, REPOSITORY_NAME
from heapwatch_producers.reading.reader import UnreadableError
from heapwatch_producers.reading.stream import Stream
from heapwatch_schemas.envelope import Process
from heapwatch_schemas.events import Event

# A log that no flag accounts for must begin like one. An application's log may quote GC lines further down.
_LOG_START = re.compile(
    rb"(?:\[[^\]\n]{1,60}\])*(?:\[(?:gc[\w,]*|safepoint) *\] | ?GC\(\d+\) )"
    rb"|(?:[^\n]*\n){0,3}CommandLine flags: -XX:"
)
_HEAD_BYTES = 1024
_TAIL_BYTES = 128 << 10
_DELETED = " (deleted)"


class OpenFiles(NamedTuple):
    logs: list[Path]
    repository: Path | None
    descriptors: int


def open_files(pid: int, flags: LogFlags) -> OpenFiles:
    """Only what the JVM itself has open for writing is ever followed, whatever its flags name."""
    try:
        with os.scandir(f"/proc/{pid}/fd") as entries:
            links = list(entries)
    except OSError:
        return OpenFiles([], None, 0)
    logs, repository = [], None
    for entry in links:
        with suppress(OSError):
            # A descriptor's link has the permissions that the file was opened with.
            mode = entry.stat(follow_symlinks=False).st_mode
            name = os.readlink(entry.path).removesuffix(_DELETED) if mode & stat.S_IWUSR else ""  # noqa: PTH115
            if not name.startswith("/"):
                continue
            parent, _, base_name = name.rpartition("/")
            if CHUNK_NAME.fullmatch(base_name) and REPOSITORY_NAME.fullmatch(parent.rpartition("/")[2]):
                repository = _reachable(pid, name, Path(entry)).parent
            elif _is_log(entry, mode, base_name, flags):
                logs.append(_reachable(pid, name, Path(entry)))
    return OpenFiles(logs, repository, len(links))


def latest_events(path: Path, process: Process) -> list[Event]:
    """Those near the end of a log, which show what kinds it has."""
    try:
        with open_regular(path) as file:
            file.seek(max(os.fstat(file.fileno()).st_size - _TAIL_BYTES, 0))
            batches = Stream(lambda *_: process).feed(file.read(_TAIL_BYTES))
    except OSError, UnreadableError:
        return []
    return [event for batch in batches for event in batch.events]


def _is_log(link: os.DirEntry[str], mode: int, base_name: str, flags: LogFlags) -> bool:
    if (number := int(link.name)) <= 2:
        return number in flags.descriptors and link.is_file()
    if mode & stat.S_IRUSR:
        return False
    if any(pattern.fullmatch(base_name) for pattern in flags.names):
        return link.is_file()
    with open_regular(Path(link)) as file:
        return bool(_LOG_START.match(file.read(_HEAD_BYTES)))


def _reachable(pid: int, name: str, link: Path) -> Path:
    """The plain path where it leads to the same file, as that outlives the process."""
    for path in (Path(name), under_root(pid, name)):
        try:
            if path.samefile(link):
                return path
        except OSError:
            continue
    return link
