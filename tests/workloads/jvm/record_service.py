"""Records the GC logs of Service.java and Habits.java.

    record_service.py FOLDER [--jfr] [--at-once N] [NAME_PATTERN...]

JDK17_HOME and JDK25_HOME name the two JDKs. Each run gives NAME.log.xz, with every GC tag and the age
table, and NAME.plain.log.xz, which is what a bare -Xlog:gc wrote of the same run.
"""

import argparse
import lzma
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

COLLECTORS = {
    "g1": (17, "-XX:+UseG1GC"),
    "parallel": (17, "-XX:+UseParallelGC"),
    "serial": (17, "-XX:+UseSerialGC"),
    "zgc": (17, "-XX:+UseZGC"),
    "g1_25": (25, "-XX:+UseG1GC"),
    "zgc_25": (25, "-XX:+UseZGC"),
    "parallel_25": (25, "-XX:+UseParallelGC"),
    "shenandoah": (17, "-XX:+UseShenandoahGC"),
}
EVERY = "g1 parallel serial zgc g1_25 zgc_25"
GENERATIONAL = "g1 parallel serial"

# Name: collectors, JVM flags, and the arguments of Service (NAME=NUMBER) or of Habits.
WORKLOADS = {
    "long-leak": (EVERY, "-Xmx192m", "seconds=1800 garbage=5 base=20 cache=10 cache_rate=0.3 leak=0.045"),
    "long-sawtooth": (EVERY, "-Xmx192m", "seconds=1800 garbage=5 base=50 cache=20 cache_rate=0.4 wave=700"),
    "long-cache": (EVERY, "-Xmx192m", "seconds=1800 garbage=5 base=10 cache=75 cache_rate=0.2"),
    "long-pureleak": (GENERATIONAL, "-Xmx128m", "seconds=1800 garbage=3 base=10 leak=0.045"),
    "long-idle": ("g1", "-Xmx512m", "seconds=1800 garbage=5 base=30 cache=5 cache_rate=0.03"),
    "leak": (EVERY, "-Xmx128m", "seconds=45 garbage=40 base=5 leak=2"),
    "oom": (EVERY, "-Xmx128m", "seconds=40 garbage=40 base=5 leak=5"),
    "cache": (EVERY, "-Xmx256m", "seconds=45 garbage=40 base=5 cache=80 cache_rate=6"),
    "sawtooth": (EVERY, "-Xmx128m", "seconds=45 garbage=60 base=30 cache=10 cache_rate=2"),
    "steady": (EVERY, "-Xmx256m", "seconds=30 garbage=80 base=60 request=2 request_seconds=0.2"),
    "batch": (EVERY, "-Xmx256m", "seconds=45 garbage=40 base=20 batch=70 batch_every=10"),
    "full": (EVERY, "-Xmx128m", "seconds=30 garbage=15 base=104 cache=6 cache_rate=1"),
    "explicit": (EVERY, "-Xmx128m", "seconds=30 garbage=10 base=10 explicit=2"),
    "explicitonce": ("g1", "-Xmx128m", "seconds=30 garbage=20 base=10 explicit=20"),
    "promotion": (GENERATIONAL, "-Xmx256m -Xmn24m", "seconds=40 garbage=20 request=10 request_seconds=1"),
    "roomy": (GENERATIONAL, "-Xmx256m -Xmn96m", "seconds=40 garbage=50 request=4 request_seconds=0.5"),
    "longpause": ("serial", "-Xmx2g", "seconds=6 garbage=10 nodes=60 explicit=4"),
    "stall": ("zgc zgc_25", "-Xmx128m", "seconds=12 garbage=900 base=30 nodes=3"),
    "evacuation": ("g1 g1_25", "-Xmx128m -Xmn64m", "seconds=20 base=45 request=60 request_seconds=0.8"),
    "lateleak": ("zgc_25", "-Xmx128m", "lateleak 50 30 20 2.5"),
    "sparseleak": ("zgc_25", "-Xmx256m", "leak 25 0 0 8"),
    "slowleak": ("zgc", "-Xmx128m", "leak 60 30 10 0.5"),
    "onefull": ("parallel", "-Xmx128m", "leak 900 3 10 0.07"),
    "fatal": ("parallel_25 shenandoah zgc_25", "-Xmx128m", "leak 20 20 0 10"),
    "memo": ("zgc zgc_25", "-Xmx128m", "memo 40 30 50 5"),
    "bursts": ("parallel", "-Xmx128m", "bursts 40 30 50"),
    "long-bursts": ("g1", "-Xmx128m", "bursts 900 3 50"),
    "crowded": ("g1", "-Xmx128m", "ring 20 10 95 20"),
    "inflight": ("g1", "-Xmx128m", "ring 20 20 20 30"),
    # Instances of one service, with a little more or less traffic, and two that differ from them.
    **{
        f"peer{number}": (
            "g1 zgc",
            "-Xmx256m",
            f"seconds=90 garbage={16 + 3 * number} base={22 + 2 * number}",
        )
        for number in range(1, 6)
    },
    "hungry": ("g1", "-Xmx256m", "seconds=90 garbage=90 base=26"),
    "heavy": ("zgc", "-Xmx256m", "seconds=90 garbage=24 base=110"),
}


def record(name: str, collector: str, classes: str, folder: Path, jfr: bool) -> None:
    _, flags, arguments = WORKLOADS[name]
    jdk, choice = COLLECTORS[collector]
    run = f"{name}-{collector}"
    command = [
        Path(os.environ[f"JDK{jdk}_HOME"], "bin", "java"),
        choice,
        *flags.split(),
        "-XX:TieredStopAtLevel=1",
        f"-Xlog:gc*,gc+age=trace:file={run}.log:time,uptime,level,tags:filecount=0",
        f"-Xlog:gc:file={run}.plain.log::filecount=0",
        # A flight recording holds the environment and the host's name, so none is committed.
        *([f"-XX:StartFlightRecording=filename={run}.jfr"] if jfr else []),
        *("-cp", classes, "Service" if "=" in arguments else "Habits", *arguments.split()),
    ]
    subprocess.run(command, cwd=folder, capture_output=True, check=False)
    for log in (folder / f"{run}.log", folder / f"{run}.plain.log"):
        log.with_name(log.name + ".xz").write_bytes(lzma.compress(log.read_bytes()))
        log.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--jfr", action="store_true")
    parser.add_argument("--at-once", type=int, default=1)
    given = parser.parse_intermixed_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as classes, ThreadPoolExecutor(given.at_once) as pool:
        javac = Path(os.environ["JDK17_HOME"], "bin", "javac")
        sources = [Path(__file__).with_name(name) for name in ("Service.java", "Habits.java")]
        subprocess.run([javac, "-d", classes, *sources], check=True)
        runs = [
            pool.submit(record, name, collector, classes, given.folder, given.jfr)
            for name, (collectors, _, _) in WORKLOADS.items()
            for collector in collectors.split()
            if any(fnmatch(f"{name}-{collector}", pattern) for pattern in given.patterns)
        ]
        for run in runs:
            run.result()


if __name__ == "__main__":
    main()
