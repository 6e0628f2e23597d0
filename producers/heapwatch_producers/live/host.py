"""What this machine offers to a runtime's live sources."""

from collections.abc import Mapping
from pathlib import Path

import psutil

from heapwatch_producers.live.follower import Follower
from heapwatch_producers.live.settings import CollectorSettings
from heapwatch_schemas.envelope import Process, stable_id


class Host:
    def __init__(self, settings: CollectorSettings, state_folder: Path) -> None:
        self.settings = settings
        self.files = Follower(settings)

    def local_process(self, pid: int, runtime: str, name: str) -> Process:
        """The identity and labels of a running process, whose memory and end are reported from now on.

        `name` is the service name to fall back on. Raises psutil.Error if the process has gone.
        """
        started = round(psutil.Process(pid).create_time())
        process_id = stable_id(self.settings.host, pid, started)
        return self.described(process_id, runtime, name, {"process.pid": str(pid)})

    def described(self, process_id: int, runtime: str, name: str, labels: Mapping[str, str]) -> Process:
        """A process that has no local pid, with the labels that the settings give."""
        return Process(
            process_id, runtime, self.settings.service or name, "", self.settings.host, dict(labels)
        )

    def follow(self, path: Path, process: Process) -> None:
        """Follows a file, and its rotations, as the output of `process`. Asking again changes nothing."""
        self.files.follow(path, process)
