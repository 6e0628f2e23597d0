"""Who writes a log: the process that holds it open, or the one in the container whose output it is."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import psutil

from heapwatch_producers.live.system.identity import container_name, runs_on
from heapwatch_producers.live.system.open_files import Holder
from heapwatch_producers.live.system.pod_labels import CONTAINER_NAME, POD_UID
from heapwatch_producers.live.system.proc_files import read_text
from heapwatch_producers.live.system.processes import LocalProcess, LocalProcesses

# Enough for a program that restarts several times between two looks at its log.
_CLAIMS_KEPT = 8


class Writers:
    """For one log."""

    def __init__(
        self,
        processes: LocalProcesses,
        find_holders: Callable[[], list[Holder]],
        name: str,
        labels: Mapping[str, str],
    ) -> None:
        self._processes, self._find_holders, self._name, self._labels = processes, find_holders, name, labels
        self.claims: list[LocalProcess] = []
        self._holders: list[Holder] = []

    def claim(self, local: LocalProcess, *, is_guess: bool = False) -> None:
        """A guess comes after the running processes that asked for the log, and before those that ended."""
        if all(other.process.id != local.process.id for other in self.claims):
            claims = [*self.claims, local] if is_guess else [local, *self.claims]
            self.claims = sorted(claims, key=lambda claim: claim.ended_ns is not None)[:_CLAIMS_KEPT]

    def candidates(self, runtime: str | None) -> list[LocalProcess]:
        """The likeliest first. With no runtime, it does not search for more."""
        if runtime is None:
            return self.claims
        pids = (
            self._container_pids()
            if POD_UID in self._labels
            else [holder.pid for holder in self._find_holders()]
        )
        for pid in dict.fromkeys(pids):
            if runs_on(pid, runtime):
                with suppress(psutil.Error):
                    self.claim(self._processes.watch(pid, runtime, self._name, is_guess=True), is_guess=True)
        return self.claims

    def is_held_open(self) -> bool:
        if not any(holder.is_holding() for holder in self._holders):
            self._holders = self._find_holders()
        return bool(self._holders)

    def _container_pids(self) -> list[int]:
        # The systemd cgroup driver spells the uid with underscores.
        uid, name = self._labels[POD_UID], self._labels.get(CONTAINER_NAME)
        in_pod = (pid for pid in psutil.pids() if uid in read_text(f"/proc/{pid}/cgroup").replace("_", "-"))
        return [pid for pid in in_pod if container_name(pid) == name]
