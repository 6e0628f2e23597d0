"""Reads GC logs in the test's own process, and checks them against what the JVM itself counted."""

import lzma
import re
from pathlib import Path

import pytest

from heapwatch_producers.reading.stream import Stream
from heapwatch_schemas.envelope import Process
from heapwatch_schemas.events import (
    AllocStat,
    GcPause,
    HeapFloor,
    ProcessExit,
    Skipped,
    Stall,
    TenuringDistribution,
    TenuringThreshold,
)

MB = 1 << 20
RECORDINGS = Path(__file__).parents[1] / "producers/jvm/logs/recordings"
RECORDED = sorted(path.name.removesuffix(".log.xz") for path in RECORDINGS.glob("*.log.xz"))
# Their collection counts are of cycles or of parts of them, which other beans count as pauses.
_CYCLE_BEANS = ("Cycles", "G1 Concurrent GC")


def recording(name):
    return lzma.decompress((RECORDINGS / f"{name}.log.xz").read_bytes()).decode()


def new_stream():
    return Stream(lambda content_id, runtime, origin: Process(content_id, runtime, "test", "", "", {}))


def read_processes(*files):
    """Each process's events. A file is its text, or a list of the pieces in which it arrives."""
    stream, batches = new_stream(), []
    for number, file in enumerate(files):
        if number:
            batches += stream.rotate()
        for piece in [file] if isinstance(file, str) else file:
            batches += stream.feed(piece.encode())
    processes = {}
    for batch in batches + stream.finish():
        processes.setdefault(batch.process.id, []).extend(batch.events)
    return processes


def read(*files):
    return [event for events in read_processes(*files).values() for event in events]


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def unplaced(events):
    return [event._replace(position=0) for event in events]


def check_against_the_jvm(log):
    """`log` is all the output of `Pressure N exhaust`, with safepoints logged."""
    (events,) = read_processes(log).values()
    assert only(Skipped, events) == []
    assert [ended.reason for ended in only(ProcessExit, events)] == ["out_of_memory"]
    assert "application" not in repr(events)
    _check_stopped_time(log, events)
    _check_tenuring(log, events)
    counting = re.search("counting$", log, re.MULTILINE).start()
    _check_heap(log, [event for event in events if event.position < counting])
    return events


def _check_stopped_time(log, events):
    """The JVM times safepoints apart from pauses, so a pause counted twice would exceed their sum."""
    safepoints = list(re.finditer(r"were stopped: ([\d.]+) seconds|Total: (\d+) ns.*", log))
    total_ns = sum(float(found[1]) * 1e9 if found[1] else int(found[2]) for found in safepoints)
    line_end = log.index("\n", safepoints[-1].end())
    stops = only(GcPause, events) + [stall for stall in only(Stall, events) if stall.kind != "allocation"]
    read_ns = sum(stop.duration_ns for stop in stops if stop.position <= line_end)
    assert read_ns == pytest.approx(total_ns, abs=1000 * len(safepoints))


def _check_tenuring(log, events):
    if rows := re.findall(r"- age +\d+: +(\d+) bytes", log):
        assert sum(row.size_bytes for row in only(TenuringDistribution, events)) == sum(map(int, rows))
    thresholds = re.findall(r"(?:new threshold|New tenuring threshold|Using tenuring threshold:) (\d+)", log)
    assert [chosen.threshold for chosen in only(TenuringThreshold, events)] == list(map(int, thresholds))


def _check_heap(log, events):
    allocated_bytes = int(re.search(r"allocated=(\d+)", log)[1])
    read_bytes = sum(report.allocated_bytes or 0 for report in only(AllocStat, events))
    # Up to a heap's worth comes after the last collection. Concurrent collectors count their own copies.
    slack = 1.6 if re.search("ZGC|Shenandoah", log) else 1.15
    assert allocated_bytes - 64 * MB < read_bytes < allocated_bytes * slack
    # The workload keeps 20,000 kilobytes, and asks for a full collection.
    live = [floor.live_bytes for floor in only(HeapFloor, events) if floor.basis == "live"]
    assert any(18 * MB <= live_bytes <= (48 if "Shenandoah" in log else 28) * MB for live_bytes in live)


def counted_by_beans(log):
    counts = re.findall(r"collections of ([\w ]+)=(\d+)", log)
    return sum(int(count) for name, count in counts if not name.endswith(_CYCLE_BEANS))


def pauses_round_the_count(log, pauses):
    """How many were logged when the workload began to read its beans, and when it had ended."""
    marks = (re.search(f"{word}$", log, re.MULTILINE).start() for word in ("counting", "counted"))
    return [sum(pause.position < mark for pause in pauses) for mark in marks]
