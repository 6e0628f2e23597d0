"""A real JVM that collects only when told to, and what the JDK's own tools say of it."""

import atexit
import json
import re
import shutil
import subprocess
import tempfile
from decimal import Decimal
from functools import cache
from pathlib import Path

from tests.support.jdks import jdk_tool
from tests.support.processes import REPOSITORY, clean_environment

COLLECTORS = {
    "Serial": ["-XX:+UseSerialGC"],
    "Parallel": ["-XX:+UseParallelGC"],
    "G1": ["-XX:+UseG1GC"],
    "ZGC": ["-XX:+UseZGC"],
    "Shenandoah": ["-XX:+UseShenandoahGC"],
    "Shenandoah generational": ["-XX:+UseShenandoahGC", "-XX:ShenandoahGCMode=generational"],
}
EVERY_JVM = [(17, name) for name in COLLECTORS if "generational" not in name] + [
    (25, name) for name in COLLECTORS
]
_QUICK = ["-XX:TieredStopAtLevel=1"]
_QUICK_TOOL = ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]


@cache
def classes():
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    Path(folder).chmod(0o755)
    source = REPOSITORY / "tests/workloads/jvm/Steps.java"
    subprocess.run([jdk_tool(17, "javac"), *_QUICK_TOOL, "-d", folder, source], check=True)
    return folder


class SteppedJvm:
    def __init__(self, processes, version, *flags, arguments=(), prefix=(), variables=None, **options):
        self.version = version
        java = [jdk_tool(version), *_QUICK, "-Xms64m", "-Xmx64m", *flags, "-cp", classes(), "Steps"]
        options = {"stdout": subprocess.DEVNULL, "cwd": processes.folder} | options
        self.process = processes.start(
            [*prefix, *java, *arguments],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=clean_environment(**variables or {}),
            **options,
        )
        self.pid = self.process.pid
        self.do("start")

    def do(self, *steps):
        for step in steps:
            print(step, file=self.process.stdin, flush=True)
            assert "done\n" in iter(self.process.stderr.readline, ""), "the JVM ended"

    def end(self):
        self.process.stdin.close()
        assert self.process.wait(60) == 0

    def jcmd(self, *command):
        tool = [jdk_tool(self.version, "jcmd"), *_QUICK_TOOL, str(self.pid)]
        return subprocess.check_output([*tool, *map(str, command)], text=True)

    def counters(self):
        """The numbers that `jcmd PerfCounter.print` gives."""
        numbers = re.findall(r"^(\S+)=(-?\d+)$", self.jcmd("PerfCounter.print"), re.MULTILINE)
        return {name.removeprefix("sun.gc."): int(value) for name, value in numbers}

    def counters_path(self):
        return next(Path("/tmp").glob(f"hsperfdata_*/{self.pid}"))


def age_table(counters):
    ages = {age: counters.get(f"generation.0.agetable.bytes.{age:02}") for age in range(1, 16)}
    return {age: size for age, size in ages.items() if size}


def jfr_print(path, *names):
    """The fields of each event of these types, by type, as `jfr print` gives them."""
    command = [jdk_tool(25, "jfr"), *_QUICK_TOOL, "print", "--json", "--stack-depth", "0"]
    printed = subprocess.check_output([*command, "--events", ",".join(f"jdk.{name}" for name in names), path])
    events = json.loads(printed)["recording"]["events"]
    return {name: [event["values"] for event in events if event["type"] == f"jdk.{name}"] for name in names}


def duration_ns(printed):
    return int(Decimal(printed.removeprefix("PT").removesuffix("S")) * 10**9)


def logged_pauses_ns(text):
    found = re.findall(r"GC\(\d+\) (?:[YyO]: )?Pause .* ([\d.]+)ms\n", text)
    return [int(Decimal(milliseconds) * 10**6) for milliseconds in found]


def of_type(events, name):
    return [event for event in events if type(event).__name__ == name]
