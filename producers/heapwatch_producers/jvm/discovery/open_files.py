"""Finds a JVM's GC logs and JFR repository among the files that it holds open."""

import os
import re
import stat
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
# JDK 8 rotates by moving on to the next number.
_LEGACY_ROTATION = re.compile(r"\.\d+\.current$")


class OpenLog(NamedTuple):
    # The same for every file of a rotation.
    name: str
    path: Path


class OpenFiles(NamedTuple):
    logs: list[OpenLog]
    repository: Path | None
    descriptors: int


def open_files(pid: int, flags: LogFlags) -> OpenFiles:
    """Only what the JVM itself has open for writing is ever followed, whatever its flags name."""
    folder = Path(f"/proc/{pid}/fd")
    try:
        numbers = sorted(map(int, os.listdir(folder)))  # noqa: PTH208
    except OSError:
        return OpenFiles([], None, 0)
    logs, repository = [], None
    for number in numbers:
        try:
            name = os.readlink(f"{folder}/{number}")  # noqa: PTH115
            if not name.startswith("/") or name.endswith(".jar"):
                continue
            link, (parent, base_name) = folder / str(number), os.path.split(name.removesuffix(_DELETED))
            if CHUNK_NAME.fullmatch(base_name) and REPOSITORY_NAME.fullmatch(parent.rpartition("/")[2]):
                if link.lstat().st_mode & stat.S_IWUSR:
                    repository = _reachable(pid, name, link).parent
            elif _is_log(link, number, base_name, flags):
                logs.append(
                    OpenLog(
                        _LEGACY_ROTATION.sub("", name.removesuffix(_DELETED)), _reachable(pid, name, link)
                    )
                )
        except OSError:
            continue
    return OpenFiles(logs, repository, len(numbers))


def latest_events(path: Path, process: Process) -> list[Event]:
    """Those near the end of a log, which show what kinds it has."""
    try:
        with open_regular(path) as file:
            file.seek(max(os.fstat(file.fileno()).st_size - _TAIL_BYTES, 0))
            batches = Stream(lambda *_: process).feed(file.read(_TAIL_BYTES))
    except (OSError, UnreadableError):
        return []
    return [event for batch in batches for event in batch.events]


def _is_log(link: Path, number: int, base_name: str, flags: LogFlags) -> bool:
    if number <= 2:
        return number in flags.descriptors and link.is_file()
    if link.lstat().st_mode & (stat.S_IRUSR | stat.S_IWUSR) != stat.S_IWUSR:
        return False
    if any(pattern.fullmatch(base_name) for pattern in flags.names):
        return link.is_file()
    with open_regular(link) as file:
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
