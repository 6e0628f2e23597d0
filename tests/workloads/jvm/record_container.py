"""Records what an agent sees of Service.java under a memory limit, up to the JVM's end.

    python -m tests.workloads.jvm.record_container FOLDER CGROUP [NAME...]

CGROUP is the folder of a memory cgroup in which the caller may make others. Each run gives NAME.jsonl.xz.
"""

import argparse
import json
import lzma
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from heapwatch_schemas import events
from heapwatch_schemas.envelope import Batch, Process
from tests.support.collecting import Collecting
from tests.support.jdks import jdk_tool

LIMIT_BYTES = 400 * 2**20
_SECONDS = 200
# Name: the heap's maximum, and the arguments of Service. What is still running after _SECONDS is killed.
WORKLOADS = {
    "buffers": ("-Xmx128m -XX:MaxDirectMemorySize=1g", "seconds=300 garbage=3 base=40 direct_leak=1.6"),
    "heap": ("-Xmx1g -Xmn16m", "seconds=300 garbage=3 base=40 leak=1.9"),
    "level": ("-Xmx320m -Xmn96m", "seconds=190 garbage=1.5 base=150 cache=5 cache_rate=0.1"),
    "killed": ("-Xmx128m", "seconds=300 garbage=3 base=40"),
}


def record(name, classes, folder, cgroup):
    flags, arguments = WORKLOADS[name]
    own, log = cgroup / f"heapwatch-{name}", Path(classes, f"{name}.log")
    own.mkdir()
    is_v2 = (own / "memory.max").exists()
    (own / ("memory.max" if is_v2 else "memory.limit_in_bytes")).write_text(str(LIMIT_BYTES))
    inside = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', own / "cgroup.procs"]
    java = [jdk_tool(17), "-XX:+UseG1GC", *flags.split(), f"-Xlog:gc*:file={log}:time,uptime,level,tags"]
    collecting = Collecting(Path(classes, f"{name}-state"), log)
    with subprocess.Popen([*inside, *java, "-cp", classes, "Service", *arguments.split()]) as jvm:
        deadline = time.monotonic() + _SECONDS
        while not collecting.collect().events("ProcessExit"):
            time.sleep(1)
            if jvm.poll() is None and time.monotonic() > deadline:
                jvm.kill()
    own.rmdir()
    # A source's status names this machine's paths.
    kept = (event for _, event in collecting.counted if not isinstance(event, events.SourceStatus))
    lines = (json.dumps({"type": type(event).__name__} | event._asdict()) for event in kept)
    (folder / f"{name}.jsonl.xz").write_bytes(lzma.compress("\n".join(lines).encode()))


def recorded(path):
    """A recording, as one batch."""
    lines = map(json.loads, lzma.decompress(path.read_bytes()).splitlines())
    found = [getattr(events, line.pop("type"))(**line)._replace(position=1) for line in lines]
    return Batch(Process(1, "jvm", "service", "", "host", {}), 1, 0, 1, found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cgroup", type=Path)
    parser.add_argument("names", nargs="*", default=list(WORKLOADS))
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as classes, ThreadPoolExecutor(len(WORKLOADS)) as pool:
        subprocess.run(
            [jdk_tool(17, "javac"), "-d", classes, Path(__file__).with_name("Service.java")], check=True
        )
        list(pool.map(lambda name: record(name, classes, given.folder, given.cgroup), given.names))


if __name__ == "__main__":
    main()
