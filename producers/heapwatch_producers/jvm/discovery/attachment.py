"""What is learnt of a JVM once, as it is found. Nothing is sent to it, and its command line stays here."""

from contextlib import suppress
from io import FileIO
from pathlib import Path

import psutil

from heapwatch_producers.jvm.discovery.files import open_regular, under_root
from heapwatch_producers.jvm.discovery.flags import log_flags
from heapwatch_producers.jvm.discovery.scan import Sighting
from heapwatch_producers.jvm.hsperfdata.polling import CounterFile
from heapwatch_producers.jvm.naming import UNNAMED, launcher_parts, service_of_command, service_of_main
from heapwatch_producers.reading.inputs import display_name
from heapwatch_producers.reading.reader import UnreadableError

# The counters hold the JVM's flags up to this length, less one byte.
_FLAGS_CUT_BYTES = 1024


class StartingError(Exception):
    """The JVM has not finished setting its counters up."""


class Attachment:
    """Raises psutil.Error if the process has gone, and StartingError if `may_wait` and it is too early."""

    def __init__(self, sighting: Sighting, *, may_wait: bool) -> None:
        self.pid, self.is_permitted = sighting.pid, sighting.is_permitted
        self.source = display_name(sighting.counters[0]) if sighting.counters else f"pid {self.pid}"
        program, *arguments = psutil.Process(self.pid).cmdline() or [""]
        launcher_flags, main = launcher_parts(arguments) if Path(program).name == UNNAMED else ([], "")
        main = display_name(main)
        self._file = _open_counters(self.pid, *sighting.counters) if sighting.counters else None
        self.counters: CounterFile | None = None
        with suppress(OSError, ValueError, UnreadableError):
            self.counters = CounterFile(self._file) if self._file else None
        texts = self.counters.counters.texts if self.counters else {}
        if self._file and "sun.rt.javaCommand" not in texts and may_wait:
            self.close()
            raise StartingError
        command = texts.get("sun.rt.javaCommand", "")
        self.is_jdk_tool = command.startswith(("jdk.jcmd/", "sun.tools."))
        # The launcher's arguments keep a path with spaces whole, and the counters know of argument files.
        self.service = (
            service_of_main(main) if main.endswith(".jar") or not command else service_of_command(command)
        )
        # Only the counters have the flags from JAVA_TOOL_OPTIONS and from files.
        flags = texts.get("java.rt.vmArgs", "")
        if not flags or len(flags.encode()) >= _FLAGS_CUT_BYTES - 1:
            flags = " ".join([flags.rpartition(" -")[0], *launcher_flags])
        self.flags = log_flags(flags)
        self.logs_to_container = any(
            _is_containers_output(self.pid, number) for number in self.flags.descriptors
        )

    def close(self) -> None:
        if self._file:
            self._file.close()


def _open_counters(pid: int, name: str, addresses: str) -> FileIO | None:
    """The mapping needs privileges, but outlasts a cleaning of the temporary folder."""
    for path in (Path(f"/proc/{pid}/map_files/{addresses}"), under_root(pid, name)):
        with suppress(OSError):
            return open_regular(path)
    return None


def _is_containers_output(pid: int, descriptor: int) -> bool:
    """A JVM under a supervisor may write to a pipe of its own, and the container's log is another's."""
    output, mounts = _link(pid, f"fd/{descriptor}"), _link(pid, "ns/mnt")
    if not output or not output.startswith(("pipe:", "/dev/pts/")):
        return False
    parents = [parent.pid for parent in psutil.Process(pid).parents()]
    first = next((parent for parent in reversed(parents) if _link(parent, "ns/mnt") == mounts), pid)
    return output == _link(first, f"fd/{descriptor}")


def _link(pid: int, name: str) -> str | None:
    try:
        return str(Path(f"/proc/{pid}/{name}").readlink())
    except OSError:
        return None
