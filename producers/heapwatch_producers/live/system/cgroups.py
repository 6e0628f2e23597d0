"""A process's memory control group, in version 1 or 2."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from heapwatch_producers.live.system.proc_files import read_text

# Version 1 spells "no limit" as the largest multiple of the page size.
_UNLIMITED_BYTES = 2**62
_POD = re.compile(r"pod([0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12})")
_CONTAINER = re.compile(r"([0-9a-f]{64})(?:\.scope)?(?:/|$)")


class _FileNames(NamedTuple):
    usage: str
    limit: str
    inactive_key: str
    events: str


_VERSION_1 = _FileNames(
    "memory.usage_in_bytes", "memory.limit_in_bytes", "total_inactive_file", "memory.oom_control"
)
_VERSION_2 = _FileNames("memory.current", "memory.max", "inactive_file", "memory.events")


def _keyed(path: str, key: str) -> int | None:
    value = f"\n{read_text(path)}".partition(f"\n{key} ")[2].partition("\n")[0]
    return int(value) if value.isdecimal() else None


def _number(path: str) -> int | None:
    text = read_text(path).strip()
    return int(text) if text.isdecimal() else None


class Cgroup:
    def __init__(self, pid: int, proc: Path = Path("/proc")) -> None:
        memberships = [line.split(":", 2) for line in read_text(proc / f"{pid}/cgroup").splitlines()]
        paths = {name: path for _, names, path in memberships for name in names.split(",")}
        self._names = _VERSION_1 if "memory" in paths else _VERSION_2
        path = paths.get("memory") or paths.get("", "")
        pod, container = _POD.search(path), _CONTAINER.findall(path)
        self.pod_uid = pod[1].replace("_", "-") if pod else None
        self.container_id: str | None = container[-1] if container else None
        # The group and those above it, each of which may set a limit.
        self.folders = tuple(map(str, next(self._visible_folders(path, pid, proc), []))) if path else ()

    def working_set_bytes(self) -> int | None:
        """Usage less the file cache that the kernel would reclaim first: the kubelet's own measure."""
        if not self.folders or (usage := _number(f"{self.folders[0]}/{self._names.usage}")) is None:
            return None
        return max(usage - (_keyed(f"{self.folders[0]}/memory.stat", self._names.inactive_key) or 0), 0)

    def limit_bytes(self) -> int | None:
        limits = (_number(f"{folder}/{self._names.limit}") for folder in self.folders)
        return min((limit for limit in limits if limit and limit < _UNLIMITED_BYTES), default=None)

    def kills(self) -> dict[str, int]:
        """Kills for memory. A container's group goes with it, but in version 2 the pod's counts them too."""
        counted = self.folders[: 2 if self.pod_uid else 1]
        counts = {folder: _keyed(f"{folder}/{self._names.events}", "oom_kill") for folder in counted}
        return {folder: count for folder, count in counts.items() if count is not None}

    def _visible_folders(self, path: str, pid: int, proc: Path) -> Iterator[list[Path]]:
        # From inside a cgroup namespace, another container's group is only found through that one's root.
        for viewer, root in (("self", Path("/")), (str(pid), proc / f"{pid}/root")):
            for line in read_text(proc / f"{viewer}/mountinfo").splitlines():
                mount, _, source = (part.split() for part in line.partition(" - "))
                is_ours = source[0] == "cgroup" and "memory" in source[-1].split(",")
                if is_ours if self._names is _VERSION_1 else source[0] == "cgroup2":
                    group = Path(path)
                    if (
                        group.is_relative_to(mount[3])
                        and ".." not in (below := group.relative_to(mount[3])).parts
                    ):
                        top = root / mount[4].lstrip("/")
                        if (top / below / self._names.usage).exists():
                            yield [top / below, *(top / parent for parent in below.parents)]
