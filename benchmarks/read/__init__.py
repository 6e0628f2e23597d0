"""`heapwatch analyze` as a whole process, beside each runtime's own reader. MEGABYTES sets the size."""

import json
import math
import os
import re
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.measuring import BUILD, PEERS, RUNS, Result, against_peer, java_peer
from benchmarks.read import inputs
from benchmarks.read.timing import HEAPWATCH, compile_heapwatch, median_cost, timed
from heapwatch_producers.jvm.jfr.schema import WANTED

MEGABYTES = float(os.environ.get("MEGABYTES", 200))

Command = Sequence[object]
# Takes heapwatch's report on a process and the peer's output, and says whether they agree.
type Agree = Callable[[dict, str], bool]

_TOP_METHODS = 10


def _same_pauses(report: dict, printed: str) -> bool:
    """GCViewer adds up seconds in floating point."""
    pauses, (count, total_ns, max_ns) = report["pauses"], map(int, printed.split())
    is_total_alike = math.isclose(pauses["total_ns"], total_ns, rel_tol=1e-9)
    return (pauses["count"], pauses["max_ns"]) == (count, max_ns) and is_total_alike


def _same_methods(report: dict, printed: str) -> bool:
    theirs = re.findall(r"^ *(\d+) +[\d.]+ +[\d.]+ +\[\d+\] ([^\t]+)", printed, re.MULTILINE)[:_TOP_METHODS]
    bars = report["profiles"][0]["series"][0]
    ours = [(str(time_ns // 1000), method) for method, time_ns in zip(bars["x"], bars["y"], strict=True)]
    return len(theirs) == _TOP_METHODS and ours[:_TOP_METHODS] == theirs


def _compared(what: str, path: Path, peer: str, command: Command, agree: Agree = _same_pauses) -> Result:
    our_costs, their_costs = [], []
    for _ in range(RUNS):
        our_cost, printed = timed([HEAPWATCH, "analyze", "--json", path])
        their_cost, theirs = timed(command)
        [report] = json.loads(printed)["processes"]
        assert agree(report, theirs), f"{peer} differs on {path}: {theirs[:1000]} against {report['pauses']}"
        our_costs.append(our_cost)
        their_costs.append(their_cost)
    ours, peers = median_cost(our_costs), median_cost(their_costs)
    name = f"wall seconds, {path.stat().st_size / 1e6:.0f} MB {what}, {peer}"
    result = against_peer(name, ours.wall_seconds, peers.wall_seconds, 2, more_is_better=False)
    costs = {"heapwatch": ours._asdict(), peer: peers._asdict()}
    return result | {"pauses": report["pauses"]["count"], "costs": costs}


def _java(peer: str, *arguments: object) -> Command:
    return ["java", "-cp", java_peer(peer), "Peer", *arguments]


def _ends_within(command: Command, seconds: float) -> bool:
    try:
        subprocess.run(list(map(str, command)), capture_output=True, check=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


def g1_log() -> list[Result]:
    path = inputs.g1_log(MEGABYTES)
    peer, wall = "GCViewer", _compared("G1 log", path, "GCViewer", _java("gcviewer", path))
    if _ends_within(toolkit := _java("gctoolkit", path), wall["peer"]):
        peer, wall = "GCToolKit", _compared("G1 log", path, "GCToolKit", toolkit)
    peaks_mb = (wall["costs"][side]["peak_mb"] for side in ("heapwatch", peer))
    name = wall["name"].replace("wall seconds", "peak MB")
    return [wall, against_peer(name, *peaks_mb, 4, more_is_better=False)]


def flight_recording() -> list[Result]:
    path = inputs.flight_recording(MEGABYTES)
    return [_compared("JFR recording", path, "EventStream", _java("event-stream", path, *WANTED))]


def eventlogs() -> list[Result]:
    built = BUILD / "peers/ghc-events"
    built.mkdir(parents=True, exist_ok=True)
    build = ["-v0", "-O2", "-outputdir", built, "-o", built / "peer", PEERS / "ghc-events/Peer.hs"]
    subprocess.run(["ghc", *build], check=True)
    paths = {"eventlog": inputs.eventlog(MEGABYTES), "eventlog of GC alone": inputs.gc_eventlog(MEGABYTES)}
    return [_compared(what, path, "ghc-events", [built / "peer", path]) for what, path in paths.items()]


def method_trace() -> list[Result]:
    path = inputs.method_trace(MEGABYTES / 2)
    return [_compared("method trace", path, "dmtracedump", ["dmtracedump", path], _same_methods)]


def run() -> list[Result]:
    compile_heapwatch()
    return [*g1_log(), *flight_recording(), *eventlogs(), *method_trace()]
