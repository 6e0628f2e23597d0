"""`analyze` reads in a second process. Neither may outlive the other's death unnoticed."""

import subprocess

import psutil

from tests.support.generated_logs import G1Run
from tests.support.processes import HEAPWATCH, eventually, heapwatch


def analyzing_an_open_pipe(processes):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    analyze = processes.start([*HEAPWATCH, "analyze", "-"], text=True, **pipes)
    eventually(lambda: len(psutil.Process(analyze.pid).children()) == 2)
    return analyze, psutil.Process(analyze.pid).children()


def test_a_reader_that_dies_gives_an_error_and_no_report(processes):
    analyze, readers = analyzing_an_open_pipe(processes)
    for reader in readers:
        reader.kill()
    printed, complaint = analyze.communicate(timeout=60)
    assert (analyze.returncode, printed) == (1, "")
    assert complaint == "Error: the process that reads the input died: is memory short?\n"


def test_no_reader_outlives_a_killed_analyze(processes):
    analyze, _ = analyzing_an_open_pipe(processes)
    analyze.kill()
    # The readers share its output, which ends only when they have.
    assert analyze.stdout.read() == ""


def test_a_value_out_of_range_is_a_counted_skip(tmp_path):
    run, log = G1Run(), tmp_path / "gc.log"
    log.write_text(run.header() + run.pause() + run.pause().replace("30M", "999999999G") + run.pause())
    done = heapwatch("analyze", log)
    assert done.returncode == 0
    assert "record with a value out of range" in done.stderr
