"""What an agent with default settings costs a host whose 50 JVMs each collect about once a second.

It discovers the JVMs and their logs, and the broker's JVM too. For the idle figures the 50 are suspended.
"""

import io
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import fastavro
import psutil

from benchmarks.measuring import RUNS, Result, under_limit
from benchmarks.read.timing import compile_heapwatch
from heapwatch_schemas.catalog import message_schema
from heapwatch_schemas.framing import header_of
from tests.support.fleet import Fleet, running_stack
from tests.support.processes import REPOSITORY, Processes, eventually

JVMS = 50
# As long as the agent's longest cycle: a source's status.
STRETCH_SECONDS = 30
_SETTLING_SECONDS = 10
_FLAGS = ["-XX:+UseG1GC", "-Xmx48m", "-Xmn4m", "-XX:TieredStopAtLevel=1"]
_SERVICE = ["Service", "seconds=900", "garbage=3", "cache=1", "cache_rate=0.05"]


def _start_jvms(processes: Processes) -> list[subprocess.Popen]:
    folder = processes.folder
    subprocess.run(["javac", "-d", folder, REPOSITORY / "tests/workloads/jvm/Service.java"], check=True)
    logging = "-Xlog:gc*,gc+age=trace,safepoint:file={}/gc-{}.log:time,uptime,level,tags"
    return [
        processes.start(["java", *_FLAGS, logging.format(folder, number), "-cp", folder, *_SERVICE])
        for number in range(JVMS)
    ]


def _pauses_logged(folder: Path) -> int:
    lines = (line for log in folder.glob("gc-*.log") for line in log.read_text().splitlines())
    return sum(") Pause " in line and line.endswith("ms") for line in lines)


def _pauses_published(fleet: Fleet, jvms: list[subprocess.Popen]) -> int:
    schema, pids = fastavro.parse_schema(message_schema("Envelope")), {str(jvm.pid) for jvm in jvms}
    bodies = (record.value.removeprefix(header_of(record.value)) for record in fleet.records("events"))
    return sum(
        len(batch["GcPause"])
        for body in bodies
        for batch in fastavro.schemaless_reader(io.BytesIO(body), schema)["batches"]
        if batch["process"]["labels"].get("process.pid") in pids
    )


def _percent_of_a_core(pid: int) -> float:
    # The id that clock_getcpuclockid gives on Linux. The ticks in /proc are too coarse for an idle agent.
    clock = ~pid << 3 | 2
    shares = []
    for _ in range(RUNS):
        began_seconds = time.clock_gettime(clock)
        time.sleep(STRETCH_SECONDS)
        shares.append(100 * (time.clock_gettime(clock) - began_seconds) / STRETCH_SECONDS)
    return median(shares)


def run() -> list[Result]:
    compile_heapwatch()
    with (
        tempfile.TemporaryDirectory() as scratch,
        running_stack(folder := Path(scratch)) as stack,
        Processes(folder, print_logs=False) as processes,
    ):
        fleet, jvms = Fleet(stack, processes), _start_jvms(processes)
        eventually(lambda: _pauses_logged(folder) > JVMS)
        pid = fleet.role("agent", HEAPWATCH_DISCOVER=True).process.pid
        eventually(lambda: _pauses_published(fleet, jvms) > JVMS)
        time.sleep(_SETTLING_SECONDS)
        pauses_before = _pauses_logged(folder)
        busy_percent = _percent_of_a_core(pid)
        pace = (_pauses_logged(folder) - pauses_before) / (RUNS * STRETCH_SECONDS)
        for jvm in jvms:
            jvm.send_signal(signal.SIGSTOP)
        time.sleep(_SETTLING_SECONDS)
        idle_percent = _percent_of_a_core(pid)
        logged, published = _pauses_logged(folder), _pauses_published(fleet, jvms)
        assert logged == published, f"{logged} pauses were logged, and {published} published"
        resident_mb = psutil.Process(pid).memory_info().rss / 1e6
    return [
        under_limit(f"resident MB, {JVMS} JVMs", resident_mb, 60),
        under_limit(f"percent of a core, {JVMS} JVMs", busy_percent, 2) | {"pauses_a_second": pace},
        under_limit(f"percent of a core, {JVMS} idle JVMs", idle_percent, 0.2),
    ]
