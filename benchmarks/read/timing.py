"""Times whole processes."""

import compileall
import os
import re
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from tests.support.processes import REPOSITORY, clean_environment

HEAPWATCH = Path(sys.executable).with_name("heapwatch")
_POLL_SECONDS = 0.2


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_mb: float


def compile_heapwatch() -> None:
    """As an install does. An editable one would compile at each start if told to write no bytecode."""
    for package in REPOSITORY.glob("*/heapwatch*/"):
        compileall.compile_dir(package, quiet=1)


def timed(command: Sequence[object], stdin: Path = Path(os.devnull)) -> tuple[Cost, str]:
    """Runs a command to its end, and gives its output too. Its memory is the sum of its processes' peaks.

    GNU time stands between, because a direct child's peak would start at this process's own. It tells of the
    largest process alone, so the others are polled.
    """
    with TemporaryDirectory() as scratch, stdin.open("rb") as given, ThreadPoolExecutor(1) as polling:
        usage, output, errors = (Path(scratch, name) for name in ("usage", "output", "errors"))
        measured = ["time", "-o", str(usage), "-f", "%U %S %M", *map(str, command)]
        with output.open("w") as stdout, errors.open("w") as stderr:
            began = time.perf_counter()
            process = psutil.Popen(
                measured, stdin=given, stdout=stdout, stderr=stderr, env=clean_environment()
            )
            peaks_kib = polling.submit(_peaks_kib, process)
            _, status = os.waitpid(process.pid, 0)
            wall_seconds = time.perf_counter() - began
        assert status == 0, f"{command} failed: {errors.read_text()}"
        user_seconds, system_seconds, largest_kib = map(float, usage.read_text().split())
        peak_kib = largest_kib + sum(sorted(peaks_kib.result())[:-1])
        return Cost(wall_seconds, user_seconds + system_seconds, peak_kib * 1024 / 1e6), output.read_text()


def _peaks_kib(ancestor: psutil.Process) -> list[int]:
    peaks_kib = {}
    while ancestor.is_running():
        time.sleep(_POLL_SECONDS)
        with suppress(psutil.Error, OSError):
            for process in ancestor.children(recursive=True):
                if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                    peaks_kib[process.pid] = int(peak[1])
    return list(peaks_kib.values())


def median_cost(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))
