"""What a user gets wrong is named in one line, by the installed command."""

import os
import signal
import subprocess
from pathlib import Path

import duckdb
import pytest

from heapwatch.demo.tapes import RECORDINGS
from heapwatch.listening import listen_address
from heapwatch.settings import Settings
from heapwatch_core.errors import HeapwatchError
from tests.app.stations import pause, process, stored
from tests.support.processes import HEAPWATCH, clean_environment, eventually, free_port, need

LOG = RECORDINGS / "art-healthy.xz"
UP = "up", "--no-discover", "--listen", "127.0.0.1:0"


def run(*arguments, stdout=subprocess.DEVNULL):
    """Even as root, it is bound by the files' permissions."""
    bound = [need("setpriv", "util-linux"), "--bounding-set=-dac_override,-dac_read_search"]
    command = [*(bound if os.geteuid() == 0 else []), *HEAPWATCH, *map(str, arguments)]
    options = {"stdout": stdout, "stderr": subprocess.PIPE, "text": True, "timeout": 120}
    return subprocess.run(command, env=clean_environment(), **options)


def refusal(*arguments, **options):
    done = run(*arguments, **options)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert done.stderr.rstrip("\n").isprintable()
    return done.stderr


@pytest.fixture
def data_dir(tmp_path):
    return stored(tmp_path / "data", (process(1), [pause(1, 5)]))


@pytest.mark.parametrize("command", [["events"], ["analyze"], ["rules", "check"], ["up", "--config"]])
def test_a_file_that_is_missing_or_forbidden(tmp_path, command):
    path = tmp_path / "odd\n\x1b[2Jname"
    assert "name: No such file" in refusal(*command, path)
    path.touch(0)
    assert "name: Permission denied" in refusal(*command, path)


def test_a_forbidden_file_in_a_folder_is_named_and_the_others_are_read(tmp_path):
    logs, private = tmp_path / "logs", tmp_path / "private"
    logs.mkdir()
    private.mkdir(0)
    (logs / "hidden.log").symlink_to(private / "gc.log")
    (logs / "open.xz").symlink_to(LOG)
    done = run("events", logs, stdout=subprocess.PIPE)
    assert "hidden.log: Permission denied" in done.stderr
    assert "GcPause" in done.stdout


def test_a_data_folder_that_is_forbidden_or_a_file(data_dir):
    history = data_dir / "history.duckdb"
    assert "is a file: set --data-dir" in refusal(*UP, "--data-dir", history)
    history.chmod(0o444)
    assert "Permission denied; change its folder's owner" in refusal(*UP, "--data-dir", data_dir)
    data_dir.chmod(0)
    try:
        assert "Permission denied" in refusal("query", "FROM pauses", "--data-dir", data_dir)
    finally:
        data_dir.chmod(0o700)


def test_a_data_folder_that_is_in_use_or_from_a_newer_release(data_dir):
    with duckdb.connect(data_dir / "history.duckdb") as holder:
        assert "in use by another process: stop that one" in refusal(*UP, "--data-dir", data_dir)
        holder.execute("DELETE FROM format; INSERT INTO format VALUES (999)")
    for command in (UP, ("query", "FROM pauses")):
        assert "newer heapwatch: upgrade" in refusal(*command, "--data-dir", data_dir)


def test_a_server_that_is_down():
    url = f"http://127.0.0.1:{free_port()}"
    line = refusal("query", "FROM pauses", "--listen", f"{url}/")
    assert f"no heapwatch answers at {url} " in line
    assert "heapwatch up" in line


@pytest.mark.parametrize("service", ["Kafka", "Redis"])
def test_a_worker_names_the_service_that_is_down(fleet, service):
    address = f"127.0.0.1:{free_port()}"
    worker = fleet.role("worker", **{f"HEAPWATCH_{service.upper()}": address})
    eventually(lambda: any(service in line and address in line for line in worker.log().splitlines()), 60)
    assert "Traceback" not in worker.log()


def test_a_worker_says_that_redis_refuses_its_password(fleet):
    address = fleet.values["redis"].replace("//", "//nobody:wrong@")
    worker = fleet.role("worker", HEAPWATCH_REDIS=address)
    eventually(lambda: "refuses the password" in worker.log())


@pytest.mark.parametrize("listen", ["https://one:1", "one:1/path", "one:http", "one..two:1", "one:70000"])
def test_an_address_of_another_form(listen):
    with pytest.raises(HeapwatchError, match="HOST:PORT"):
        listen_address("up", Settings(listen=listen))


@pytest.mark.parametrize("command", [["events", LOG], ["analyze", LOG], ["rules", "check"]])
def test_a_full_disk_is_named_and_a_closed_pipe_is_not(command):
    with Path("/dev/full").open("wb") as full:
        assert "No space left" in refusal(*command, stdout=full)
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        assert run(*command, stdout=pipe).stderr == ""


@pytest.mark.parametrize(
    ("arguments", "status"), [(["events", LOG], 0), (["analyze", LOG], 0), (["analyze", "-"], 1)]
)
def test_closed_standard_streams(arguments, status):
    command = ["sh", "-c", '"$@" <&- >&-', "sh", *HEAPWATCH, *arguments]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, env=clean_environment())
    assert (done.returncode, done.stderr.count("\n")) == (status, status), done.stderr


def test_ctrl_c_ends_a_long_query_at_once(processes, data_dir):
    endless = "SELECT sum(hash(i)) FROM range(1000000000000000) AS numbers(i)"
    command = [*HEAPWATCH, "query", endless, "--timeout", 300, "--data-dir", data_dir]
    query = processes.start(command, stderr=subprocess.PIPE, text=True, env=clean_environment())
    status = Path(f"/proc/{query.pid}/stat")

    def processor_seconds():
        return int(status.read_text().split()[13]) / os.sysconf("SC_CLK_TCK")

    # By then it is past its imports.
    eventually(lambda: processor_seconds() > 3)
    query.send_signal(signal.SIGINT)
    assert (query.communicate(timeout=60)[1], query.returncode) == ("", -signal.SIGINT)
