"""Whether time and memory grow no faster than the input, and how quickly small things are answered.

A growth is the larger input's cost over the smaller's, and its limit is the same ratio of their sizes.
"""

import math
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from statistics import median

import click
import httpx
import psutil

from benchmarks.big_history import GeneratedFleet, build
from benchmarks.measuring import RUNS, SEED, Result, under_limit
from benchmarks.read import inputs
from benchmarks.read.timing import HEAPWATCH, Cost, compile_heapwatch, median_cost, timed
from heapwatch.cli import main
from heapwatch_core.clock import MINUTE_NS
from heapwatch_sinks.history.store import History
from tests.support.fleet import running_stack
from tests.support.processes import Processes, Role, eventually

MEGABYTES = 1, 10
PROCESSES = 100, 1000
LOGS = 10, 100
READERS = {
    "G1 log": inputs.g1_log,
    "ZGC log": inputs.zgc_log,
    "JDK 8 log": inputs.legacy_log,
    "packed pod log": inputs.packed_pod_log,
    "JFR recording": inputs.flight_recording,
    "GHC statistics": inputs.ghc_statistics,
    "GHC heap profile": inputs.heap_profile,
    "allocator terms": inputs.allocator_terms,
    "LTTng trace": inputs.lttng_trace,
    "logcat": inputs.logcat_text,
    "method trace": inputs.method_trace,
    # Neither comes as small as a megabyte.
    "eventlog": lambda megabytes: inputs.gc_eventlog(4 * megabytes),
    "crash dump": lambda megabytes: inputs.crash_dump(4 * megabytes),
}
_SQL = "SELECT metric, sum(count) FROM windows GROUP BY ALL"
_TRIAL = {"last_ns": 5 * MINUTE_NS, "step_ns": MINUTE_NS}
_PATIENCE_SECONDS = 120


def _cost(*arguments: object) -> Cost:
    return median_cost([timed([HEAPWATCH, *arguments])[0] for _ in range(RUNS)])


def _without_limit(name: str, cost: Cost) -> Result:
    """For a command that has no input to grow."""
    return under_limit(name, cost.wall_seconds, math.inf) | {"target": None}


def _growth(name: str, figures: Sequence[float], sizes: Sequence[float]) -> Result:
    small, large = figures
    return under_limit(name, large / small, sizes[1] / sizes[0]) | {"small": small, "large": large}


def _growths(name: str, costs: Sequence[Cost], sizes: Sequence[float]) -> Iterator[Result]:
    yield _growth(f"growth of seconds, {name}", [cost.wall_seconds for cost in costs], sizes)
    yield _growth(f"growth of peak MB, {name}", [cost.peak_mb for cost in costs], sizes)


def _over_files(
    name: str, make: Callable[[float], Path], cost_of: Callable[[Path], Cost]
) -> Iterator[Result]:
    paths = [make(megabytes) for megabytes in MEGABYTES]
    sizes = [sum(file.stat().st_size for file in (path, *path.glob("*"))) for path in paths]
    return _growths(name, [cost_of(path) for path in paths], sizes)


def quick_answers() -> Iterator[Result]:
    yield under_limit("seconds, --help", _cost("--help").wall_seconds, 0.2)
    for command in main.list_commands(click.Context(main)):
        yield under_limit(f"seconds, {command} --help", _cost(command, "--help").wall_seconds, 0.2)
    yield under_limit("seconds, analyze, 1 MB G1 log", _cost("analyze", inputs.g1_log(1)).wall_seconds, 1)
    for command in ("rules check", "schemas list", "schemas check"):
        yield _without_limit(f"seconds, {command}", _cost(*command.split()))


def file_commands(folder: Path) -> Iterator[Result]:
    for name, make in READERS.items():
        yield from _over_files(f"events, {name}", make, lambda path: _cost("events", path))
    for command in ("analyze", "analyze --html -", "rules test"):
        words = command.split()
        yield from _over_files(
            f"{command}, G1 log", inputs.g1_log, lambda path, words=words: _cost(*words, path)
        )
    lines = inputs.g1_log(1).read_text().splitlines(keepends=True)
    logs = [folder / f"jvm{number}.log" for number in range(LOGS[-1])]
    for number, log in enumerate(logs):
        log.write_text("".join(lines[number * 40 :][:1000]))
    yield from _growths("analyze, many logs", [_cost("analyze", *logs[:count]) for count in LOGS], LOGS)


def fleet_commands(folder: Path) -> Iterator[Result]:
    with running_stack(folder / "stack") as stack:
        flags = ["--kafka", stack.kafka, "--data-dir", folder / "agent"]

        def publish(path: Path) -> Cost:
            cost, _ = timed([HEAPWATCH, "agent", *flags, "-"], path)
            shutil.rmtree(folder / "agent")
            return cost

        yield from _over_files(
            "agent -, G1 log", inputs.g1_log, lambda path: median_cost([publish(path) for _ in range(RUNS)])
        )
        yield _without_limit("seconds, doctor", _cost("doctor", "--role", "agent", *flags))


def _endpoint_seconds(up: Role) -> dict[str, float]:
    [process] = eventually(lambda: up.get("/api/v1/processes", limit=1))["processes"]
    routes = ["overview", "alerts", "services", "service?service={service}", "sources", "processes"]
    routes += ["service/processes?service={service}", "processes/{id}", "processes/{id}/review"]
    bodies = dict.fromkeys(["/", "/healthz", "/metrics", *(f"/api/v1/{route}" for route in routes)])
    bodies |= {
        "/api/v1/query": {"sql": _SQL, "timeout_seconds": _PATIENCE_SECONDS},
        "/api/v1/rules/test": _TRIAL,
    }
    with httpx.Client(base_url=up.url, timeout=_PATIENCE_SECONDS, trust_env=False) as client:

        def seconds(path: str, body: object) -> float:
            response = client.request("POST" if body else "GET", path.format(**process), json=body)
            return response.raise_for_status().elapsed.total_seconds()

        return {path: median(seconds(path, body) for _ in range(RUNS)) for path, body in bodies.items()}


def histories(folder: Path) -> Iterator[Result]:
    queries, endpoints, resident_mb = [], [], []
    for count in PROCESSES:
        data_dir = folder / f"history-{count}"
        data_dir.mkdir()
        with closing(History(data_dir / "history.duckdb")) as history:
            build(history, GeneratedFleet(count, SEED), 1, time.time_ns())
        queries.append(_cost("query", "--timeout", _PATIENCE_SECONDS, "--data-dir", data_dir, _SQL))
        with Processes(data_dir, print_logs=False) as processes:
            up = processes.role("up", "--data-dir", data_dir)
            endpoints.append(_endpoint_seconds(up))
            resident_mb.append(psutil.Process(up.process.pid).memory_info().rss / 1e6)
    yield from _growths("query", queries, PROCESSES)
    for path in endpoints[0]:
        yield _growth(f"growth of seconds, {path}", [seconds[path] for seconds in endpoints], PROCESSES)
    yield _growth("growth of resident MB, up", resident_mb, PROCESSES)


def run() -> list[Result]:
    compile_heapwatch()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        return [*quick_answers(), *file_commands(folder), *fleet_commands(folder), *histories(folder)]
