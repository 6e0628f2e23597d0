"""What this machine offers to a runtime's live sources."""

from collections.abc import Callable, Mapping
from pathlib import Path

from heapwatch_producers.live.checkpoints import Checkpoints
from heapwatch_producers.live.files.claims import SegmentClaims
from heapwatch_producers.live.files.heartbeat import Status
from heapwatch_producers.live.files.opening import Opener
from heapwatch_producers.live.files.subject import Shared, Sift
from heapwatch_producers.live.follower import Follower
from heapwatch_producers.live.labels import Labeller
from heapwatch_producers.live.settings import CollectorSettings
from heapwatch_producers.live.system.cgroups import Cgroup
from heapwatch_producers.live.system.identity import container_name
from heapwatch_producers.live.system.kubernetes import Pods
from heapwatch_producers.live.system.processes import LocalProcesses
from heapwatch_schemas.envelope import Process


class Host:
    def __init__(self, settings: CollectorSettings, state_folder: Path) -> None:
        self.state_folder = state_folder
        self._checkpoints, self._pods = Checkpoints(state_folder), Pods(settings)
        saved = self._checkpoints.load("host") or {"name": None, "processes": []}
        if self._pods.is_available and settings.is_host_guessed:
            settings = settings.model_copy(
                update={"host": self._pods.node_name() or saved["name"] or settings.host}
            )
        self.settings = settings
        self._pods.start(settings.host)
        self._labeller = Labeller(settings, settings.host, self._pods)
        self.processes = LocalProcesses(self._labeller, self._pods, saved["processes"])
        self.shared = Shared(self._labeller, self.processes, SegmentClaims(), settings.log_time_zone)
        self.files = Follower(settings, Opener(self.shared, self._pods), self._checkpoints)
        self._saved_version: int | None = None

    def local_process(self, pid: int, runtime: str, name: str) -> Process:
        """The identity and labels of a running process, whose memory and end are reported from now on.

        `name` is the service name to fall back on. Raises psutil.Error if the process has gone.
        """
        return self.processes.watch(pid, runtime, name).process

    def described(self, process_id: int, runtime: str, name: str, labels: Mapping[str, str]) -> Process:
        """A process that has no local pid, with the labels that the settings give."""
        return self._labeller.describe(process_id, runtime, name, labels)

    def follow(
        self, path: Path, process: Process, sift: Sift | None = None, while_empty: Status | None = None
    ) -> None:
        """Follows a file, and its rotations, as the output of `process`. Asking again changes nothing.

        The file need not exist yet. `sift` is given each of the process's batches, and may take events out.
        `while_empty` is the status to report until the format is known.
        """
        self.files.follow(path, process, sift, while_empty)

    def sift_logs_of(self, process: Process, sift_for: Callable[[Path], Sift]) -> None:
        """For the logs of a local process that a pattern finds before `follow` is asked for them."""
        if local := self.processes.get(process.id):
            local.sift_for = sift_for

    def is_read_out(self, process: Process) -> bool:
        """Whether a local process had ended when its logs were last read to their ends."""
        local = self.processes.get(process.id)
        return not (local and local.ended_ns is None) and not self.files.has_backlog(process)

    def container_log(self, pid: int) -> Path | None:
        """Where the kubelet keeps the standard output of the process's container."""
        uid, name = Cgroup(pid).pod_uid, container_name(pid)
        logs = self.settings.pod_logs_folder.glob(f"*_{uid}/{name}/*.log") if uid and name else ()
        return max(logs, key=lambda log: (len(log.name), log.name), default=None)

    def save(self, now_ns: int, *, has_news: bool, everything: bool = False) -> None:
        """To be called only when all that was polled has been delivered."""
        self.files.save(now_ns, has_news=has_news, everything=everything)
        if self._saved_version != self.processes.version:
            self._saved_version = self.processes.version
            self._checkpoints.save(
                {"host": {"name": self.settings.host, "processes": self.processes.state()}}, now_ns
            )

    def close(self) -> None:
        for part in (self.files, self.processes, self._pods, self._checkpoints):
            part.close()
