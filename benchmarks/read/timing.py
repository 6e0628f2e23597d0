"""Times whole processes."""

import compileall
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

from tests.support.processes import REPOSITORY, clean_environment

HEAPWATCH = Path(sys.executable).with_name("heapwatch")


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_mb: float


def compile_heapwatch() -> None:
    """As an install does. An editable one would compile at each start if told to write no bytecode."""
    for package in REPOSITORY.glob("*/heapwatch*/"):
        compileall.compile_dir(package, quiet=1)


def timed(command: Sequence[object], stdin: Path = Path(os.devnull)) -> tuple[Cost, str]:
    """Runs a command to its end, and gives its output too.

    GNU time stands between, because a direct child's peak memory would start at this process's own.
    """
    with TemporaryDirectory() as scratch, stdin.open("rb") as given, TemporaryFile("w+") as output:
        usage = Path(scratch, "usage")
        measured = ["time", "-o", str(usage), "-f", "%U %S %M", *map(str, command)]
        began = time.perf_counter()
        done = subprocess.run(
            measured, stdin=given, stdout=output, stderr=subprocess.PIPE, text=True, env=clean_environment()
        )
        wall_seconds = time.perf_counter() - began
        assert done.returncode == 0, f"{command} failed: {done.stderr}"
        user_seconds, system_seconds, peak_kib = map(float, usage.read_text().split())
        output.seek(0)
        return Cost(wall_seconds, user_seconds + system_seconds, peak_kib * 1024 / 1e6), output.read()


def median_cost(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))
