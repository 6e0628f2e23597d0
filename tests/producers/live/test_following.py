"""What the model of rotation leaves out: time stamps, endings, losses, status and labels."""

import gzip
import os
import random
import shutil
import sqlite3
import time
import zipfile
from contextlib import closing
from itertools import groupby
from pathlib import Path

import pytest

from heapwatch_producers.live.files.chain import ROTATED_AWAY
from heapwatch_producers.live.files.folder import folder_key
from heapwatch_producers.live.files.heartbeat import HEARTBEAT_NS
from heapwatch_producers.reading.files import read_paths
from heapwatch_producers.reading.unpacking import DAMAGED
from heapwatch_schemas.envelope import stable_id
from tests.support.collecting import SECOND_NS, Collecting
from tests.support.generated_logs import G1Run

AN_HOUR_AGO_NS = (int(time.time()) - 3600) * SECOND_NS
STORED = Path(__file__).parents[1] / "stored"


def write(path, content, written_ns=None, mode="wb"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode) as file:
        file.write(content.encode() if isinstance(content, str) else content)
    if written_ns:
        os.utime(path, ns=(written_ns, written_ns))
    return path


def times(reading):
    return [pause.time for pause in reading.events("GcPause")]


def skips(reading):
    return [(skip.reason, skip.records) for skip in reading.events("Skipped")]


def refuse(batches):
    raise OSError("No space left on device")


@pytest.mark.parametrize("pauses", [3, 3000])
def test_uptime_is_anchored_by_the_last_record_and_the_files_time(tmp_path, pauses):
    run = G1Run(gap_seconds=2)
    log = write(tmp_path / "gc.log", run.header() + run.pauses(pauses), AN_HOUR_AGO_NS)
    reading = Collecting(tmp_path / "state", log).collect()
    assert times(reading) == [AN_HOUR_AGO_NS - 2 * SECOND_NS * age for age in reversed(range(pauses))]


def test_an_earlier_run_in_the_file_ends_before_the_next_begins(tmp_path):
    first, second = G1Run(gap_seconds=10), G1Run(gap_seconds=100)
    text = first.header() + first.pauses(2) + second.header() + second.pauses(2)
    reading = Collecting(tmp_path / "state", write(tmp_path / "gc.log", text, AN_HOUR_AGO_NS)).collect()
    assert [round((AN_HOUR_AGO_NS - time_ns) / SECOND_NS) for time_ns in times(reading)] == [210, 200, 100, 0]
    assert reading.durations_by_process() == [first.durations_ns, second.durations_ns]


def test_a_restart_keeps_the_anchor_and_repeats_nothing(tmp_path):
    run = G1Run(gap_seconds=2)
    log = write(tmp_path / "gc.log", run.header() + run.pauses(2), AN_HOUR_AGO_NS)
    with log.open("a") as held:
        reading = Collecting(tmp_path / "state", log).collect().restart(cleanly=True)
        held.write(run.pause())
    reading.collect()
    assert times(reading) == [AN_HOUR_AGO_NS + seconds * SECOND_NS for seconds in (-2, 0, 2)]
    assert (reading.durations_by_process(), reading.repeats) == ([run.durations_ns], [])


def test_uptime_that_outruns_the_wall_is_never_in_the_future(tmp_path):
    run = G1Run(gap_seconds=1000)
    log = write(tmp_path / "gc.log", run.header() + run.pause())
    reading = Collecting(tmp_path / "state", log).collect()
    write(log, run.pauses(3), mode="ab")
    assert max(times(reading.collect())) <= time.time_ns()
    assert reading.durations() == run.durations_ns


def test_pauses_with_no_clock_are_spread_out_before_the_files_time(tmp_path):
    lines = "".join(line.partition("] ")[2] for line in G1Run().pauses(3).splitlines(keepends=True))
    reading = Collecting(tmp_path / "state", write(tmp_path / "gc.log", lines, AN_HOUR_AGO_NS)).collect()
    assert times(reading) == [AN_HOUR_AGO_NS - seconds * SECOND_NS for seconds in (2, 1, 0)]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_finished_file_with_no_final_newline_gives_what_analyze_gives(tmp_path, pack):
    run = G1Run(time.time() - 4000)
    log = write(tmp_path / "gc.log", pack((run.header() + run.pauses(5)).encode()[:-1]), AN_HOUR_AGO_NS)
    reading = Collecting(tmp_path / "state", log).collect()
    analysed = [event for batch in read_paths([log], print, print) for event in batch.events]
    assert [event for _, event in reading.counted if type(event).__name__ != "SourceStatus"] == analysed
    assert reading.durations() == run.durations_ns
    assert [status.state for status in reading.events("SourceStatus")] == ["ended"]


@pytest.mark.parametrize("missing", [1, 2, 3, 20])
def test_a_file_that_seemed_finished_goes_on(tmp_path, missing):
    run = G1Run(time.time() - 60)
    text = run.header() + run.pauses(2)
    log = write(tmp_path / "gc.log", text[:-missing])
    reading = Collecting(tmp_path / "state", log).collect().collect(after_seconds=6)
    write(log, text[-missing:] + run.pause(), mode="ab")
    reading.collect(after_seconds=1)
    assert (reading.durations_by_process(), skips(reading)) == ([run.durations_ns], [])
    states = [state for state, _ in groupby(status.state for status in reading.events("SourceStatus"))]
    assert states == (["following", "ended", "following"] if missing == 1 else ["following", "ended"])


def test_a_file_that_is_held_open_has_heartbeats_and_does_not_end(tmp_path):
    run = G1Run()
    log = write(tmp_path / "gc.log", run.header() + run.pause())
    with log.open("a"):
        reading = Collecting(tmp_path / "state", log)
        reading.ahead_ns = -time.time_ns() % HEARTBEAT_NS
        reading.collect()
        for _ in range(9):
            reading.collect(after_seconds=10)
    statuses = reading.events("SourceStatus")
    assert [(status.state, status.source, status.lag_bytes) for status in statuses] == [
        ("following", str(log), 0)
    ] * 4
    assert "time" in statuses[0].advice


def test_runs_with_identical_first_lines_are_all_counted(tmp_path):
    runs = [G1Run() for _ in range(3)]
    logs = [
        write(tmp_path / f"{name}.log", run.header() + run.pause(500))
        for name, run in zip("ab", runs, strict=False)
    ]
    reading = Collecting(tmp_path / "state", tmp_path / "*.log").collect().restart()
    for log, run in zip(logs, runs, strict=False):
        write(log, run.pause(), mode="ab")
    reading.collect()
    write(logs[0], runs[2].header() + runs[2].pause(500) + runs[2].pauses(2))
    assert reading.collect().collect().durations_by_process() == [run.durations_ns for run in runs]


def test_a_file_that_is_moved_or_copied_is_counted_once(tmp_path):
    run = G1Run()
    log = write(tmp_path / "a.log", run.header() + run.pauses(100))
    reading = Collecting(tmp_path / "state", tmp_path / "*.log").collect()
    shutil.copy(log.rename(tmp_path / "b.log"), tmp_path / "c.log")
    assert reading.collect().collect().durations() == run.durations_ns


def test_truncation_under_a_writer_that_does_not_append(tmp_path):
    run, log = G1Run(time.time() - 60), tmp_path / "gc.log"
    with log.open("wb", buffering=0) as writer:
        writer.write(run.header().encode())
        reading = Collecting(tmp_path / "state", log)
        for number in range(3):
            writer.write(run.pauses(200).encode())
            reading.collect()
            writer.write(run.pause().encode())
            shutil.copyfile(log, tmp_path / f"gc.log.{number}")
            os.truncate(log, 0)
        assert (reading.collect().durations_by_process(), skips(reading)) == ([run.durations_ns], [])


def test_lines_written_after_the_rename_are_read(tmp_path):
    run, log = G1Run(time.time() - 60), tmp_path / "gc.log"
    reading = Collecting(tmp_path / "state", write(log, run.header() + run.pause())).collect()
    older, late = log.rename(tmp_path / "gc.log.1"), run.pause()
    write(log, run.pause())
    reading.collect()
    write(older, late, mode="ab")
    assert reading.collect(after_seconds=11).durations_by_process() == [run.durations_ns]


def test_a_deleted_file_is_read_to_its_end(tmp_path):
    run, log = G1Run(), tmp_path / "gc.log"
    with log.open("wb", buffering=0) as writer:
        writer.write((run.header() + run.pause()).encode())
        reading = Collecting(tmp_path / "state", log).collect()
        log.unlink()
        reading.collect(after_seconds=20)
        writer.write(run.pause().encode())
    reading.collect(after_seconds=20)
    assert (reading.durations(), skips(reading)) == (run.durations_ns, [])
    assert reading.events("SourceStatus")[-1].state == "ended"


def test_a_file_that_went_while_the_agent_was_down_is_counted_even_if_its_inode_is_reused(tmp_path):
    first, second = G1Run(), G1Run()
    log = write(tmp_path / "gc.log", first.header() + first.pause())
    reading = Collecting(tmp_path / "state", log).collect().restart()
    write(log, second.header() + second.pauses(3))
    reading.collect()
    assert reading.durations_by_process() == [first.durations_ns, second.durations_ns]
    assert skips(reading) == [(ROTATED_AWAY, 1)]


def test_files_that_rotate_away_while_delivery_fails_are_still_read(tmp_path):
    run = G1Run(time.time() - 60)
    log = write(tmp_path / "gc.log", run.header() + run.pause())
    reading = Collecting(tmp_path / "state", log)
    for _ in range(4):
        with pytest.raises(OSError, match="No space"):
            reading.collect(deliver=refuse)
        log.replace(tmp_path / "gc.log.0")
        write(log, run.pause())
    assert reading.collect().durations_by_process() == [run.durations_ns]
    assert skips(reading) == [("poll missed while the spool or the disk was full", 3)]


def test_nothing_is_checkpointed_that_was_not_delivered(tmp_path):
    run = G1Run()
    reading = Collecting(tmp_path / "state", write(tmp_path / "gc.log", run.header() + run.pauses(2)))
    with pytest.raises(OSError, match="No space"):
        reading.collect(deliver=refuse)
    assert reading.restart(cleanly=True).collect().durations() == run.durations_ns


def test_a_backlog_is_delivered_in_bounded_parts(tmp_path):
    run = G1Run(time.time() - 60)
    reading, sizes = (
        Collecting(tmp_path / "state", write(tmp_path / "gc.log", run.header() + run.pauses(8000))),
        [],
    )

    def deliver(batches):
        sizes.append(sum(type(event).__name__ == "GcPause" for batch in batches for event in batch.events))

    reading.collect(deliver=deliver)
    assert sum(sizes) == 8000
    assert max(sizes) < 1000


def test_damaged_compression_is_counted_and_other_files_are_unharmed(tmp_path):
    good, cut = G1Run(), G1Run()
    write(tmp_path / "logs/good", good.header() + good.pause())
    write(
        tmp_path / "logs/cut", gzip.compress((cut.header() + cut.pauses(500)).encode())[:-500], AN_HOUR_AGO_NS
    )
    write(tmp_path / "logs/noise", random.Random(1).randbytes(5000))
    os.mkfifo(tmp_path / "logs/pipe")
    reading = Collecting(tmp_path / "state", tmp_path / "logs").collect()
    of_good, of_cut = reading.durations_by_process()
    assert (of_good, of_cut) == (good.durations_ns, cut.durations_ns[: len(of_cut)])
    assert (DAMAGED, 1) in skips(reading)


def test_labels_come_from_the_settings_and_then_the_path(tmp_path):
    run = G1Run()
    write(tmp_path / "shop/v2-eu/gc.log", run.header() + run.pause())
    pattern = tmp_path / "{service.name}/{service.version}-{cloud.region}/gc.log"
    labels = {"k8s": {"cluster": {"name": "main"}}, "cloud.region": "us"}
    [process] = Collecting(tmp_path / "state", pattern, labels=labels, host="h1").collect().processes.values()
    assert (process.service, process.version, process.host) == ("shop", "v2", "h1")
    assert process.labels.items() >= {"k8s.cluster.name": "main", "cloud.region": "us"}.items()


@pytest.mark.parametrize("name", ["gc [1] {a}*.log", os.fsdecode(b"gc-\xff.log"), "new\nline"])
def test_any_file_name_can_be_watched(tmp_path, name):
    run = G1Run()
    reading = Collecting(tmp_path / "state", write(tmp_path / name, run.header() + run.pause())).collect()
    assert reading.durations() == run.durations_ns


def test_the_drop_folder_labels_files_and_archives_by_their_path(tmp_path):
    runs, folder = [G1Run() for _ in range(3)], tmp_path / "drop [x]"
    reading = Collecting(tmp_path / "state", drop_folder=folder).collect()
    write(folder / "mail/log.txt", runs[0].header() + runs[0].pause())
    archive = write(folder / "shop/3.1/pixel-8/day 1/logs.zip", b"")
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for index in (1, 2):
            packed.writestr(f"run-{index}", runs[index].header() + runs[index].pause())
    os.utime(archive, ns=(AN_HOUR_AGO_NS, AN_HOUR_AGO_NS))
    reading.collect(after_seconds=30).restart(cleanly=True).collect(after_seconds=30)
    assert (reading.durations_by_process(), reading.repeats) == ([run.durations_ns for run in runs], [])
    found = sorted(
        (each.service, each.version, each.labels.get("device.id")) for each in reading.processes.values()
    )
    assert found == [("mail", "", None), ("shop", "3.1", "pixel-8"), ("shop", "3.1", "pixel-8")]


def test_the_stored_checkpoint_of_format_1_is_resumed_from(tmp_path):
    """It was saved after the first two of these pauses, for process 42."""
    run = G1Run(gap_seconds=2)
    log = write(tmp_path / "gc.log", run.header() + run.pause(1500) + run.pause(2500) + run.pause(3500))
    (tmp_path / "state").mkdir()
    with (
        closing(
            sqlite3.connect(
                shutil.copy(STORED / "checkpoints-1.sqlite", tmp_path / "state/checkpoints.sqlite")
            )
        ) as database,
        database,
    ):
        key = f"log:{stable_id(*folder_key(tmp_path), 'gc.log'):x}"
        database.execute("UPDATE checkpoints SET key = ? WHERE key != 'host'", [key])
        database.execute(
            "UPDATE checkpoints SET state = replace(state, '\"inode\": 0', ?)",
            [f'"inode": {log.stat().st_ino}'],
        )
    [pause] = Collecting(tmp_path / "state", log, host="host-1").collect().events("GcPause", 42)
    assert (pause.duration_ns, pause.time) == (3_500_000, 1_700_000_002 * SECOND_NS)


@pytest.mark.parametrize("change", ["grows", "is renamed", "is truncated"])
def test_an_idle_log_of_a_running_process_is_read_as_soon_as_it_changes(tmp_path, change):
    run = G1Run(time.time())
    log = write(tmp_path / "logs/gc.log", run.header() + run.pauses(3))
    reading = Collecting(tmp_path / "state")
    host = reading.collector.host
    host.follow(log, host.local_process(os.getpid(), "jvm", "service"))
    reading.collect().collect().collect()
    if change == "is renamed":
        log.rename(log.with_name("gc.log.0"))
    write(log, run.pauses(2), mode="ab" if change == "grows" else "wb")
    assert reading.collect().durations() == run.durations_ns
