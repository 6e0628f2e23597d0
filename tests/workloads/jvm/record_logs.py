"""Records the GC logs of JDKs that the tests do not install. Usage: record_logs.py JDK8_HOME JDK11_HOME"""

import lzma
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
RECORDINGS = HERE.parents[1] / "producers/jvm/logs/recordings"

STOPPED = ["-XX:+PrintGCApplicationStoppedTime"]
DETAILS = [*STOPPED, "-XX:+PrintGCDetails", "-XX:+PrintGCTimeStamps", "-XX:+PrintTenuringDistribution"]
NOISE = [
    *DETAILS,
    *(
        f"-XX:+Print{what}"
        for what in ("GCDateStamps", "GCID", "HeapAtGC", "ReferenceGC", "AdaptiveSizePolicy")
    ),
    "-XX:PrintFLSStatistics=1",
]
CMS = ["-XX:+UseConcMarkSweepGC", "-XX:+CMSScavengeBeforeRemark"]
FULL, BARE = "-Xlog:gc*,gc+age=trace,safepoint", "-Xlog:gc,safepoint"
RUNS = {
    "8-serial": ["-XX:+UseSerialGC", *DETAILS],
    "8-parallel": ["-XX:+UseParallelGC", *DETAILS],
    "8-parallel-bare": ["-XX:+UseParallelGC", "-verbose:gc", *STOPPED],
    "8-cms": [*CMS, *DETAILS],
    "8-cms-noisy": [*CMS, *NOISE],
    "8-cms-bare": [*CMS, "-verbose:gc", "-XX:-PrintGCCause", *STOPPED],
    "8-g1": ["-XX:+UseG1GC", *DETAILS],
    "8-g1-noisy": ["-XX:+UseG1GC", *NOISE],
    "8-g1-bare": ["-XX:+UseG1GC", "-verbose:gc", *STOPPED],
    "11-serial": ["-XX:+UseSerialGC", FULL],
    "11-serial-bare": ["-XX:+UseSerialGC", BARE],
    "11-cms": [*CMS, FULL],
    "11-cms-bare": [*CMS, BARE],
    "11-g1": ["-XX:+UseG1GC", FULL],
    "11-zgc": ["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC", "-Xmx192m", FULL, "-Xlog:gc+phases=debug"],
}


def main():
    homes = dict(zip(("8", "11"), map(Path, sys.argv[1:]), strict=True))
    with tempfile.TemporaryDirectory() as classes:
        subprocess.run([homes["8"] / "bin/javac", "-d", classes, HERE / "Pressure.java"], check=True)
        for name, flags in RUNS.items():
            java = homes[name.partition("-")[0]] / "bin/java"
            command = [java, "-Xmx64m", *flags, "-cp", classes, "Pressure", "40", "exhaust"]
            done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
            (RECORDINGS / f"{name}.log.xz").write_bytes(lzma.compress(done.stdout))


if __name__ == "__main__":
    main()
