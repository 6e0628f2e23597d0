"""Large inputs, made once for each seed and size. Android's and LTTng's are generated, the rest recorded.

The programs run unpaced with a small young generation, so that a day's collections take minutes.
"""

import gzip
import lzma
import subprocess
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import BUILD, SEED
from tests.support.processes import REPOSITORY
from tests.workloads.art import logcat, traces
from tests.workloads.beam.lttng import write_ctf

type Maker = Callable[[Path, int], None]

_HERE = Path(__file__).parent
_G1 = ["-XX:+UseG1GC", "-Xms48m", "-Xmx48m", "-Xmn4m"]
_LOGGING = "-Xlog:gc*,gc+age=trace:file={}:time,uptime,level,tags:filecount=0"
_TRACE_BYTES_PER_CALL = 28
_LOGCAT_BYTES_PER_COLLECTION = 280
_DUMP_BYTES_PER_PROCESS = 750
_CTF_BYTES_PER_EVENT = 57


def cached(suffix: str) -> Callable[[Maker], Callable[[float], Path]]:
    """A maker takes the path to write, in a scratch folder, and the size in bytes."""

    def decorate(make: Maker) -> Callable[[float], Path]:
        @wraps(make)
        def path_of(megabytes: float) -> Path:
            path = BUILD / "inputs" / f"{make.__name__}-{megabytes:g}mb-seed{SEED}{suffix}"
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with TemporaryDirectory(dir=path.parent) as scratch:
                    make(Path(scratch, path.name), round(megabytes * 1e6))
                    Path(scratch, path.name).rename(path)
            return path

        return path_of

    return decorate


def _run_java(flags: list[str], growing: Path, size_bytes: int) -> None:
    command = ["java", *flags, _HERE / "Requests.java", str(SEED), growing, str(size_bytes)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


@cached(".log")
def g1_log(path: Path, size_bytes: int) -> None:
    _run_java([*_G1, _LOGGING.format(path)], path, size_bytes)


@cached(".log")
def zgc_log(path: Path, size_bytes: int) -> None:
    _run_java(["-XX:+UseZGC", "-Xmx96m", _LOGGING.format(path)], path, size_bytes)


@cached(".jfr")
def flight_recording(path: Path, size_bytes: int) -> None:
    repository = path.with_name("repository")
    flags = [
        f"-XX:StartFlightRecording=settings=profile,maxsize=0,filename={path}",
        f"-XX:FlightRecorderOptions=repository={repository}",
    ]
    _run_java([*_G1, *flags], repository, size_bytes)


def _run_haskell(options: list[str], growing: Path, size_bytes: int) -> None:
    folder = growing.parent
    build = [
        "-v0",
        "-O",
        "-threaded",
        "-eventlog",
        "-rtsopts",
        "-outputdir",
        folder,
        "-o",
        folder / "requests",
    ]
    subprocess.run(["ghc", *build, _HERE / "Requests.hs"], check=True)
    command = [folder / "requests", str(SEED), growing, str(size_bytes), "+RTS", "-N2", *options]
    subprocess.run(command, check=True, cwd=folder)


@cached(".eventlog")
def eventlog(path: Path, size_bytes: int) -> None:
    """Most of its records are the scheduler's."""
    _run_haskell(["-l", f"-ol{path}"], path, size_bytes)


@cached(".eventlog")
def gc_eventlog(path: Path, size_bytes: int) -> None:
    """With the flags that the manual advises, which leave few records to pass over."""
    _run_haskell(["-l-agpn", f"-ol{path}", "-A64k", "-qg"], path, size_bytes)


@cached(".txt")
def ghc_statistics(path: Path, size_bytes: int) -> None:
    _run_haskell([f"-S{path}", "-A64k", "-qg"], path, size_bytes)


@cached(".hp")
def heap_profile(path: Path, size_bytes: int) -> None:
    _run_haskell(["-hT", "-i0", "-A64k", "-qg"], path.with_name("requests.hp"), size_bytes)
    path.with_name("requests.hp").rename(path)


@cached(".trace")
def method_trace(path: Path, size_bytes: int) -> None:
    """A program's call graph is fixed. Stray calls would make it grow, and slow dmtracedump down."""
    calls = size_bytes // _TRACE_BYTES_PER_CALL
    path.write_bytes(traces.trace(traces.random_records(calls, SEED, stray_share=0)))


@cached(".log")
def logcat_text(path: Path, size_bytes: int) -> None:
    found = logcat.collections(datetime.now(UTC), size_bytes // _LOGCAT_BYTES_PER_COLLECTION, seed=SEED)
    path.write_text(logcat.logcat(found, "epoch"))


@cached(".log")
def legacy_log(path: Path, size_bytes: int) -> None:
    """One recorded run of JDK 8, again and again, as a JVM that restarts leaves it."""
    run = lzma.decompress((REPOSITORY / "tests/producers/jvm/logs/recordings/8-g1.log.xz").read_bytes())
    path.write_bytes(run * (size_bytes // len(run) + 1))


@cached(".log.gz")
def packed_pod_log(path: Path, size_bytes: int) -> None:
    lines = g1_log(size_bytes / 1e6).read_text().splitlines(keepends=True)
    path.write_bytes(gzip.compress("".join(f"{line[1:24]}Z stdout F {line}" for line in lines).encode(), 1))


@cached(".terms")
def allocator_terms(path: Path, size_bytes: int) -> None:
    """A node's snapshot, again and again."""
    subprocess.run(["escript", REPOSITORY / "tests/workloads/beam/carriers.erl", "healthy", path], check=True)
    snapshot = path.read_bytes()
    path.write_bytes(snapshot * (size_bytes // len(snapshot) + 1))


@cached(".dump")
def crash_dump(path: Path, size_bytes: int) -> None:
    idlers = (
        f"[spawn(timer, sleep, [infinity]) || _ <- lists:seq(1, {size_bytes // _DUMP_BYTES_PER_PROCESS})]"
    )
    command = ["erl", "-noinput", "-env", "ERL_CRASH_DUMP", path, "-eval", f'{idlers}, halt("on purpose")']
    subprocess.run(command, capture_output=True)


@cached(".ctf")
def lttng_trace(path: Path, size_bytes: int) -> None:
    start_ns, values = time.time_ns(), ["<0.80.0>", 10, 233, 0]
    events = [
        (start_ns + number * 1000, 1, f"dyntrace:gc_minor_{'end' if number % 2 else 'start'}", values)
        for number in range(size_bytes // _CTF_BYTES_PER_EVENT)
    ]
    write_ctf(path, events)
