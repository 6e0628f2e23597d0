"""Follows growing files."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from heapwatch_producers.live.settings import CollectorSettings
from heapwatch_producers.reading.inputs import display_name
from heapwatch_producers.reading.unpacking import PIECE_BYTES
from heapwatch_producers.reading.reader import Origin
from heapwatch_producers.reading.stream import Stream
from heapwatch_schemas.envelope import Batch, Process, stable_id


class _FollowedFile:
    def __init__(self, path: Path, settings: CollectorSettings, process: Process | None) -> None:
        self._path, self._settings, self._process = path, settings, process
        self._file = path.open("rb", buffering=0)
        self._stream = Stream(self._describe)
        self._start_ns: dict[int, int] = {}

    def _describe(self, content_id: int, runtime: str, origin: Origin) -> Process:
        host, name = self._settings.host, display_name(self._path)
        service = self._settings.service or origin.service or Path(name).stem
        labels = {"log.file.path": name} | origin.labels
        return self._process or Process(stable_id(host, content_id), runtime, service, "", host, labels)

    def poll(self) -> Iterator[Batch]:
        while piece := self._file.read(PIECE_BYTES):
            written_ns = os.fstat(self._file.fileno()).st_mtime_ns
            for batch in self._stream.feed(piece):
                start_ns = self._start_ns.setdefault(
                    batch.process.id, written_ns - (batch.events[-1].time or 0)
                )
                stamped = [
                    event
                    if event.clock == "wall"
                    else event._replace(
                        time=start_ns + event.time if event.time else written_ns, clock="wall"
                    )
                    for event in batch.events
                ]
                yield batch._replace(events=stamped)


class Follower:
    def __init__(self, settings: CollectorSettings) -> None:
        self._settings = settings
        self._files: dict[Path, _FollowedFile] = {}

    def follow(self, path: Path, process: Process | None = None) -> None:
        if path not in self._files and path.is_file():
            self._files[path] = _FollowedFile(path, self._settings, process)

    def poll(self, now_ns: int) -> Iterator[Batch]:
        for pattern in self._settings.watch:
            for name in sorted(glob.glob(pattern, recursive=True)):  # noqa: PTH207
                self.follow(Path(name))
        for file in self._files.values():
            yield from file.poll()
