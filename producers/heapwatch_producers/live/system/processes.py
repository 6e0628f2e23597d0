"""The local processes that are watched: their memory while they run, and how they end."""

import os
import select
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from heapwatch_core.clock import SECOND_NS
from heapwatch_producers.live.labels import Labeller
from heapwatch_producers.live.source import PolledChannel
from heapwatch_producers.live.system.cgroups import Cgroup
from heapwatch_producers.live.system.exits import exit_code, exit_reason, open_pidfd
from heapwatch_producers.live.system.identity import container_name, shown_by, start_of
from heapwatch_producers.live.system.kubernetes import Pods
from heapwatch_producers.live.system.pod_labels import CONTAINER_ID, CONTAINER_NAME, POD_UID
from heapwatch_schemas.envelope import Batch, Process, stable_id
from heapwatch_schemas.events import MemoryStat, ProcessExit

MEMORY_PERIOD_NS = 10 * SECOND_NS
# The kubelet takes a few seconds to report how a container ended.
_POD_STATUS_WAIT_NS = 10 * SECOND_NS

# A group's kills, working set and limit, by its folders.
type _GroupReadings = dict[tuple[str, ...], tuple[dict[str, int], int | None, int | None]]


@dataclass(eq=False)
class LocalProcess:
    process: Process
    # 0 for a process that is known only by its description.
    start_ns: int = 0
    ended_ns: int | None = None
    # Whether its log has told of running out of memory.
    ran_out: bool = False
    name: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    # Gives the sift for a log that a pattern has found to be this process's.
    sift_for: Callable[[Path], Callable[[Batch], Batch]] | None = None


class _Watched:
    def __init__(self, pid: int, mark: str, local: LocalProcess) -> None:
        self.pid, self.mark, self.local = pid, mark, local
        self.handle, self.cgroup = psutil.Process(pid), Cgroup(pid)
        self.shown = shown_by(self.handle)
        self.kills = self.cgroup.kills()
        self.code: int | None = None
        self.was_killed_for_memory = False
        self.channel: PolledChannel | None = None
        self.pidfd = open_pidfd(pid)

    def is_running(self) -> bool:
        try:
            return self.handle.is_running() and self.handle.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False


class LocalProcesses:
    def __init__(self, labeller: Labeller, pods: Pods, saved: list[dict[str, Any]]) -> None:
        # Rises whenever `state()` changes.
        self.version = 0
        self._labeller, self._pods = labeller, pods
        self._watched: dict[int, _Watched] = {}
        self._ended_unseen: list[Process] = []
        self._memory_period = 0
        self._exits = select.poll()
        # Whether a process is new, has ended or has no pidfd, and so needs a look in every round.
        self._is_unsettled = True
        for state in saved:
            self._restore(state)

    def state(self) -> list[dict[str, Any]]:
        return [
            {"pid": watched.pid, "mark": watched.mark, "process": watched.local.process}
            | {"name": watched.local.name, "labels": watched.local.labels}
            for watched in self._watched.values()
        ]

    def get(self, process_id: int) -> LocalProcess | None:
        watched = self._watched.get(process_id)
        return watched.local if watched else None

    def watch(self, pid: int, runtime: str, name: str, *, is_guess: bool = False) -> LocalProcess:
        """Raises psutil.Error if the process has gone. A guessed name does not replace another."""
        start = start_of(pid)
        process_id = stable_id(self._labeller.host, pid, start.mark)
        if process_id not in self._watched:
            local = LocalProcess(Process(process_id, runtime, name, "", "", {}), start.time_ns, name=name)
            watched = self._watched[process_id] = _Watched(pid, start.mark, local)
            self._is_unsettled = True
            if watched.pidfd is not None:
                self._exits.register(watched.pidfd, select.POLLIN)
            found = {POD_UID: watched.cgroup.pod_uid, CONTAINER_ID: watched.cgroup.container_id}
            found[CONTAINER_NAME] = watched.cgroup.pod_uid and container_name(pid)
            local.labels = {"process.pid": str(pid)} | {key: value for key, value in found.items() if value}
            local.labels |= watched.shown.labels
        local = self._watched[process_id].local
        local.name = local.name if is_guess else name
        self.relabel(local, {})
        return local

    def note_runtime_start(self, process_id: int, start_ns: int) -> None:
        """A script can run for long before it becomes the runtime, whose uptime counts only from then."""
        if (local := self.get(process_id)) and local.start_ns < start_ns <= time.time_ns():
            local.start_ns = start_ns

    def relabel(self, local: LocalProcess, labels: Mapping[str, str]) -> None:
        local.labels.update(labels)
        process = self._labeller.describe(local.process.id, local.process.runtime, local.name, local.labels)
        self.version += process != local.process
        local.process = process

    def notice_exits(self, now_ns: int) -> None:
        ended = {pidfd for pidfd, _ in self._exits.poll(0)}
        self._is_unsettled |= bool(ended)
        for watched in self._watched.values() if self._is_unsettled else ():
            if watched.local.ended_ns is not None:
                continue
            if watched.pidfd in ended or (watched.pidfd is None and not watched.is_running()):
                watched.local.ended_ns, watched.code = now_ns, exit_code(watched.pid, watched.pidfd)
                kills = watched.cgroup.kills()
                # The nearest group that is still there.
                watched.was_killed_for_memory = next(
                    (count > watched.kills.get(folder, count) for folder, count in kills.items()), False
                )

    def poll(self, now_ns: int, still_read: set[int]) -> Iterator[Batch]:
        """An exit waits while the process's id is in `still_read`: its log may say why it ended."""
        is_due = self._memory_period != now_ns // MEMORY_PERIOD_NS
        self._memory_period = now_ns // MEMORY_PERIOD_NS
        if not (is_due or self._is_unsettled):
            return
        groups: _GroupReadings = {}
        for process_id, watched in list(self._watched.items()):
            ended_ns = watched.local.ended_ns
            if ended_ns is None:
                if is_due or watched.channel is None:
                    yield from self._memory(watched, groups, now_ns)
            elif process_id not in still_read and (reason := self._reason(watched, now_ns - ended_ns)):
                yield exit_batch(watched.local.process, ended_ns, reason)
                self._forget(process_id)
        while self._ended_unseen:
            self.version += 1
            yield exit_batch(self._ended_unseen.pop(), now_ns, "unknown")
        self._is_unsettled = any(
            watched.pidfd is None or watched.local.ended_ns is not None for watched in self._watched.values()
        )

    def close(self) -> None:
        for process_id in list(self._watched):
            self._forget(process_id)

    def _forget(self, process_id: int) -> None:
        pidfd = self._watched.pop(process_id).pidfd
        self.version += 1
        if pidfd is not None:
            self._exits.unregister(pidfd)
            os.close(pidfd)

    def _restore(self, state: dict[str, Any]) -> None:
        process = Process(*state["process"])
        with suppress(psutil.Error):
            if start_of(state["pid"]).mark == state["mark"]:
                self.relabel(self.watch(state["pid"], process.runtime, state["name"]), state["labels"])
                return
        self._ended_unseen.append(process)

    def _memory(self, watched: _Watched, groups: _GroupReadings, now_ns: int) -> Iterator[Batch]:
        if POD_UID in watched.local.labels:
            # Its pod's metadata may have come since.
            self.relabel(watched.local, {})
        channel = watched.channel = watched.channel or PolledChannel(
            watched.local.process, "memory", now_ns - 1
        )
        channel.process = watched.local.process
        resident_bytes, cgroup = None, watched.cgroup
        if cgroup.folders not in groups:
            groups[cgroup.folders] = cgroup.kills(), cgroup.working_set_bytes(), cgroup.limit_bytes()
        kills, working_set_bytes, limit_bytes = groups[cgroup.folders]
        with suppress(psutil.Error):
            resident_bytes = watched.handle.memory_info().rss
        # A process that is being killed has no memory left, and its kill must not join the baseline.
        if resident_bytes:
            watched.kills = kills
            figures = resident_bytes, working_set_bytes, limit_bytes
            yield channel.batch([MemoryStat(channel.position(now_ns), now_ns, "wall", *figures)])

    def _reason(self, watched: _Watched, waited_ns: int) -> str | None:
        """None while a better answer may yet come."""
        code, for_memory = watched.code, watched.was_killed_for_memory
        if code is None:
            code = exit_code(watched.pid, watched.pidfd)

        def reason() -> str:
            return exit_reason(
                code,
                watched.local.process.runtime,
                was_killed_for_memory=for_memory,
                ran_out=watched.local.ran_out,
                quits_when_out=watched.shown.quits_when_out_of_memory,
            )

        container_id = watched.cgroup.pod_uid and self._pods.is_available and watched.cgroup.container_id
        if container_id and reason() in ("killed", "unknown"):
            if ended := self._pods.termination(container_id):
                code, for_memory = ended.exit_code if code is None else code, ended.was_killed_for_memory
            elif waited_ns < _POD_STATUS_WAIT_NS:
                return None
        return reason()


def exit_batch(process: Process, time_ns: int, reason: str) -> Batch:
    """A process ends once, so its exit has one identity, whoever reports it and however often."""
    return Batch(process, stable_id(process.id, "exit"), 0, 1, [ProcessExit(1, time_ns, "wall", reason)])
