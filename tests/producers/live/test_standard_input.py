import os
import time

import psutil
import pytest

from heapwatch_producers.live import standard_input
from tests.support.collecting import Collecting
from tests.support.generated_logs import G1Run
from tests.support.processes import eventually


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux gives a file's middle back")
def test_a_lasting_pipe_is_read_as_it_comes_and_its_copy_stays_small(tmp_path, monkeypatch):
    monkeypatch.setattr(standard_input, "_STEP_BYTES", 64 << 10)
    reading, (outlet, inlet) = Collecting(tmp_path), os.pipe()
    source, runs = standard_input.StandardInput(reading.collector.host, outlet), [G1Run(), G1Run()]

    def count():
        source.prepare()
        return len(reading.collect().durations())

    with os.fdopen(inlet, "w") as pipe:
        for index, run in enumerate(runs):
            print(run.header() + run.pauses(3000), end="", file=pipe, flush=True)
            eventually(lambda index=index: count() == 3000 * (index + 1))
            count()
        copy = os.fstat(source._file.fileno())
        assert copy.st_blocks * 512 < copy.st_size / 4
        assert not source.is_finished()
    eventually(lambda: bool(count()) and source.is_finished())
    os.close(outlet)
    assert reading.durations_by_process() == [run.durations_ns for run in runs]
    assert max(pause.time for pause in reading.events("GcPause")) <= time.time_ns()
