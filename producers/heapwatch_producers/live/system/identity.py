"""What a running process shows of itself. Of its environment and arguments, only chosen labels are kept."""

import re
import time
from contextlib import suppress
from functools import cache
from os import sysconf
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import psutil

from heapwatch_core.clock import SECOND_NS
from heapwatch_producers.live.system.exits import stat_fields
from heapwatch_producers.live.system.proc_files import read_text

_CHOSEN_ATTRIBUTES = ("service.name", "service.version", "service.namespace", "deployment.environment.name")
_PROPERTY = re.compile(r"-D(otel\.service\.name|otel\.resource\.attributes)=(\S+)")
# The kubelet mounts each container's termination log from a folder that is named after the container.
_CONTAINER_NAME = re.compile(r"/pods/[0-9a-f-]+/containers/([^/\s]+)/")
_LIBRARIES = {"jvm": "/libjvm.", "ghc": "/libHSrts"}


class Start(NamedTuple):
    # With the pid, tells the process from all others of this host. Setting the clock does not change it.
    mark: str
    time_ns: int


class Shown(NamedTuple):
    labels: dict[str, str]
    quits_when_out_of_memory: bool


@cache
def _boot_id() -> str:
    return read_text("/proc/sys/kernel/random/boot_id").strip()


def start_of(pid: int) -> Start:
    """Raises psutil.Error if the process has gone."""
    if not psutil.LINUX:
        seconds = psutil.Process(pid).create_time()
        return Start(f"{seconds:.0f}", round(seconds * SECOND_NS))
    fields = stat_fields(pid)
    if fields[:1] in ([], ["Z"]):
        raise psutil.NoSuchProcess(pid)
    # psutil adds the ticks to a boot time in whole seconds, which is too coarse to stamp pauses by.
    age_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME) - int(fields[19]) * SECOND_NS // sysconf("SC_CLK_TCK")
    return Start(f"{_boot_id()}:{fields[19]}", time.time_ns() - age_ns)


def shown_by(process: psutil.Process) -> Shown:
    environment: dict[str, str] = {}
    arguments: list[str] = []
    with suppress(psutil.Error, OSError):
        arguments = process.cmdline()
        environment = process.environ()
    options = " ".join(
        [environment.get("JAVA_TOOL_OPTIONS", ""), environment.get("JDK_JAVA_OPTIONS", ""), *arguments]
    )
    given = environment | {
        name.upper().replace(".", "_"): value for name, value in _PROPERTY.findall(options)
    }
    pairs = (pair.partition("=") for pair in given.get("OTEL_RESOURCE_ATTRIBUTES", "").split(","))
    attributes = {name.strip(): unquote(value.strip()) for name, _, value in pairs}
    if given.get("OTEL_SERVICE_NAME"):
        attributes["service.name"] = given["OTEL_SERVICE_NAME"]
    labels = {name: attributes[name] for name in _CHOSEN_ATTRIBUTES if attributes.get(name)}
    return Shown(labels, bool(re.search(r"-XX:\+(?:Exit|Crash)OnOutOfMemoryError", options)))


def container_name(pid: int) -> str | None:
    found = _CONTAINER_NAME.search(read_text(f"/proc/{pid}/mountinfo"))
    return found[1] if found else None


def runs_on(pid: int, runtime: str) -> bool:
    """Tells a runtime's own process from a shell, `tee` or log shipper that writes on its behalf."""
    if runtime not in _LIBRARIES:
        return False
    if _LIBRARIES[runtime] in read_text(f"/proc/{pid}/maps"):
        return True
    return runtime == "ghc" and _links_ghc_statically(pid)


def _links_ghc_statically(pid: int) -> bool:
    """GHCRTS is the variable that the runtime reads. Read in pieces: a mapping would count as our memory."""
    with suppress(OSError), Path(f"/proc/{pid}/exe").open("rb") as program:
        piece = b""
        while more := program.read(1 << 20):
            if b"GHCRTS\0" in (piece := piece[-8:] + more):
                return True
    return False
