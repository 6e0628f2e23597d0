"""A log is written, rotated in every way and read with restarts between. Each pause must count once."""

import gzip
import os
import shutil
import tempfile
import time
from itertools import count
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from heapwatch_producers.live.files.heartbeat import HEARTBEAT_NS
from tests.support.collecting import Collecting
from tests.support.generated_logs import G1Run


class Writer:
    """Keeps its file open, as a JVM does, and keeps every older file."""

    def __init__(self, folder, is_dated):
        self.path, self.is_dated = folder / "gc.log", is_dated
        self.runs, self.unwritten, self.numbers = [], "", count()
        # File times are coarse, and the model is faster than any real rotation.
        self.clock_ns = count(time.time_ns() - 600 * 10**9, 10**7)
        self.file = self.path.open("ab", buffering=0)
        self.begin_run()

    def write(self, text=""):
        if text := self.unwritten + text:
            self.file.write(text.encode())
            self.touch(self.file.fileno())
        self.unwritten = ""

    def touch(self, path):
        moment_ns = next(self.clock_ns)
        os.utime(path, ns=(moment_ns, moment_ns))

    def begin_run(self):
        self.runs.append(G1Run(time.time() - 900 + 10 * len(self.runs) if self.is_dated else None))
        self.write(self.runs[-1].header())

    def pause(self):
        self.write(self.runs[-1].pause())

    def half_a_pause(self):
        text = self.runs[-1].pause()
        self.write(text[:-20])
        self.unwritten = text[-20:]

    def older_name(self):
        return self.path.with_name(f"gc.log.{next(self.numbers) * 7 % 100}")

    def rename(self):
        self.write()
        self.path.rename(self.older_name())
        self.file.close()
        self.file = self.path.open("ab", buffering=0)

    def shift(self):
        """As logrotate does, which renames every older file."""
        for path in sorted(self.path.parent.glob("gc.log.*")):
            if path.suffix != ".gz" and int(path.suffix[1:]) < 900:
                path.rename(path.with_suffix(f".{int(path.suffix[1:]) + 100}"))

    def copy_and_truncate(self):
        self.write()
        self.touch(shutil.copyfile(self.path, self.older_name()))
        self.file.truncate(0)

    def compress(self):
        for path in self.path.parent.glob("gc.log.*[0-9]"):
            packed = path.with_name(path.name + ".gz")
            packed.write_bytes(gzip.compress(path.read_bytes()))
            shutil.copystat(path, packed)
            path.unlink()

    def restart_in_a_new_file(self):
        self.rename()
        self.begin_run()

    def restart_in_the_same_file(self):
        self.begin_run()


WRITING = ["pause"] * 4 + ["half_a_pause", "rename", "shift", "copy_and_truncate", "compress"]
RESTARTING = ["restart_in_a_new_file", "restart_in_the_same_file"]
READING = ["collect"] * 4 + ["kill", "stop", "refuse"]


def refuse(batches):
    raise OSError("No space left on device")


def play(steps, is_dated):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "logs").mkdir()
        writer = Writer(folder / "logs", is_dated)
        writer.pause()
        reading = Collecting(folder / "state", writer.path)
        # Periodic work goes by the clock, and must fall on the same steps in every run.
        reading.ahead_ns = -time.time_ns() % HEARTBEAT_NS
        for index, step in enumerate(steps):
            if step == "collect":
                reading.collect(after_seconds=1)
            elif step in ("kill", "stop"):
                reading.restart(cleanly=step == "stop")
            elif step == "forget":
                reading.restart(state_folder=folder / f"state-{index}")
            elif step == "refuse":
                try:
                    reading.collect(deliver=refuse)
                except OSError:
                    assert reading.collector.is_behind
            else:
                getattr(writer, step)()
                if step in RESTARTING:
                    writer.pause()
        writer.write()
        reading.collect(after_seconds=1).collect(after_seconds=11)
        reading.collector.close()
        writer.file.close()
    assert reading.durations() == sorted(duration for run in writer.runs for duration in run.durations_ns)
    assert [skip.reason for skip in reading.events("Skipped") if "poll missed" not in skip.reason] == []
    return reading, writer


@settings(max_examples=int(os.environ.get("MODEL_EXAMPLES", "100")))
@given(st.lists(st.sampled_from(WRITING + RESTARTING + READING), min_size=8, max_size=40), st.booleans())
def test_each_pause_counts_once_and_for_its_own_run(steps, is_dated):
    reading, writer = play(steps, is_dated)
    assert reading.durations_by_process() == sorted(run.durations_ns for run in writer.runs)


@settings(max_examples=int(os.environ.get("MODEL_EXAMPLES", "50")))
@given(
    st.lists(st.sampled_from([*WRITING, *RESTARTING, *READING, "forget"]), min_size=8, max_size=40),
    st.booleans(),
)
def test_an_agent_that_lost_its_state_adds_nothing(steps, is_dated):
    play(steps, is_dated)
