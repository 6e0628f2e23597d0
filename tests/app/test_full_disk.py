"""A role that starts on a full disk waits for room."""

import resource
import subprocess

import httpx
import pytest

from tests.app.stations import pause, process, stored
from tests.support.processes import HEAPWATCH, clean_environment, eventually, free_port, need


def waiting(processes, role, data_dir, port):
    """Its log is a pipe, which the limit on files does not stop."""
    command = [need("prlimit", "util-linux"), "--fsize=0:", *HEAPWATCH, role, "--listen", f"127.0.0.1:{port}"]
    environment = clean_environment(
        HEAPWATCH_DATA_DIR=data_dir, HEAPWATCH_DISCOVER=False, HEAPWATCH_KAFKA=f"127.0.0.1:{free_port()}"
    )
    started = processes.start(command, stderr=subprocess.PIPE, text=True, env=environment)
    assert any("waiting for room on the disk" in line for line in started.stderr)
    return started


@pytest.mark.parametrize("role", ["up", "server"])
@pytest.mark.parametrize("pause_counts", [[], [1]], ids=["new", "with history"])
def test_it_serves_its_history_once_there_is_room(processes, tmp_path, role, pause_counts):
    data_dir, port = tmp_path / "data", free_port()
    if pause_counts:
        stored(data_dir, (process(1), [pause(1, 5)]))
    started = waiting(processes, role, data_dir, port)
    resource.prlimit(started.pid, resource.RLIMIT_FSIZE, resource.getrlimit(resource.RLIMIT_FSIZE))
    answer = eventually(lambda: httpx.get(f"http://127.0.0.1:{port}/api/v1/processes", trust_env=False))
    assert [each["pauses"]["count"] for each in answer.json()["processes"]] == pause_counts
    with started:
        started.kill()


@pytest.mark.parametrize("role", ["agent", "up", "server"])
def test_it_stops_cleanly_while_it_waits(processes, tmp_path, role):
    with waiting(processes, role, tmp_path / "data", free_port()) as started:
        started.terminate()
        assert started.wait(60) == 0
