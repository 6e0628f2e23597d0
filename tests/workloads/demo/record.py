"""Records the demo's real runs again, all at once: python -m tests.workloads.demo.record [SECONDS] [NAME...]

It needs a JDK, GHC and Erlang, and takes 25 minutes.
"""

import lzma
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

HERE = Path(__file__).parent
RECORDINGS = HERE.parents[2] / "app/heapwatch/demo/recordings"
RESIDENT_PERIOD_SECONDS = 10

G1 = "-XX:+UseG1GC -Xmn64m -XX:SurvivorRatio=4 -XX:InitiatingHeapOccupancyPercent=12 -XX:-G1UseAdaptiveIHOP"
JVM_RUNS = {
    "jvm-healthy": (G1, "healthy"),
    "jvm-leak": (G1, "leak"),
    "jvm-explicit": (G1, "explicit"),
    "jvm-promote": ("-XX:+UseSerialGC -Xmn48m -XX:SurvivorRatio=14", "promote"),
}


def commands(seconds):
    """Each run's command. It writes the file that has its name, in the working folder."""
    for name, (flags, fault) in JVM_RUNS.items():
        log = f"-Xlog:gc*,gc+age=trace:file={name}:uptime,level,tags:filecount=0"
        shared = ["-Xmx320m", "-XX:ParallelGCThreads=1", "-cp", "."]
        yield name, [shutil.which("java"), *shared, *flags.split(), log, "Shop", fault, seconds]
    for fault in ("healthy", "leak", "sparks"):
        flags = f"+RTS -N2 -qg -A16m -I0 -M256m -hT -i1 -l-agp -olghc-{fault}"
        yield f"ghc-{fault}", ["./pricing", fault, seconds, *flags.split()]
    for fault in ("healthy", "fragment"):
        script = f'exec escript "$0" {fault} {seconds} > beam-{fault}'
        yield f"beam-{fault}", ["/bin/sh", "-c", script, HERE / "chat.escript"]


def record(folder, seconds, names):
    subprocess.run(["javac", "-d", folder, HERE / "Shop.java"], check=True)
    build = [
        "ghc",
        "-O",
        "-threaded",
        "-rtsopts",
        "-eventlog",
        "-outputdir",
        folder,
        "-o",
        folder / "pricing",
    ]
    subprocess.run([*build, HERE / "Pricing.hs"], check=True)
    # An eventlog holds its program's environment.
    environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/"}
    runs = {
        name: psutil.Popen(command, cwd=folder, env=environment)
        for name, command in commands(seconds)
        if name in names or not names
    }
    resident = dict.fromkeys(runs, "")
    start = time.monotonic()
    while time.monotonic() - start < int(seconds) - RESIDENT_PERIOD_SECONDS:
        time.sleep(RESIDENT_PERIOD_SECONDS)
        for name, run in runs.items():
            resident[name] += f"{round(time.monotonic() - start)} {run.memory_info().rss}\n"
    RECORDINGS.mkdir(parents=True, exist_ok=True)
    for name, run in runs.items():
        assert run.wait() == 0, name
        (RECORDINGS / f"{name}.xz").write_bytes(lzma.compress((folder / name).read_bytes()))
        (RECORDINGS / f"{name}.resident.xz").write_bytes(lzma.compress(resident[name].encode()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch), sys.argv[1] if sys.argv[1:] else "1500", sys.argv[2:])
