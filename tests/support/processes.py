"""Runs heapwatch and other programs as users do."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

REPOSITORY = Path(__file__).parents[2]
HEAPWATCH = [sys.executable, "-m", "heapwatch"]


def need(program, package):
    """The program's path. Without it the test skips, and says what to install."""
    return shutil.which(program) or pytest.skip(f"{program} is missing: install {package}")


def free_port():
    """It is left in TIME_WAIT, so that the system gives it to no other test before its server starts."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


def eventually(check, seconds=90):
    """Repeats `check` until it stops raising and does not return False, and gives its result."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = check()
            assert result is not False, "the condition did not come true"
            return result
        except AssertionError, httpx.TransportError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.25)


def clean_environment(**variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("HEAPWATCH_")}
    return inherited | {name: str(value) for name, value in variables.items()}


def heapwatch(*arguments, stdin=None, **variables):
    """Runs a command to its end."""
    command = [*HEAPWATCH, *map(str, arguments)]
    environment = clean_environment(**variables)
    return subprocess.run(command, stdin=stdin, capture_output=True, text=True, env=environment, timeout=300)


def events_of(*paths):
    done = heapwatch("events", *paths)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


class Role:
    """A running `up`, `agent`, `worker` or `server`."""

    def __init__(self, process, port, log_path):
        self.process, self.url, self.log_path = process, f"http://127.0.0.1:{port}", log_path

    def get(self, path, **parameters):
        response = httpx.get(self.url + path, params=parameters, timeout=30, trust_env=False)
        assert response.status_code == 200, response.text
        return response.json() if "json" in response.headers["content-type"] else response.text

    def processes(self):
        return self.get("/api/v1/processes")["processes"]

    def log(self):
        return self.log_path.read_text(errors="replace")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Sends SIGTERM, and gives the exit status."""
        self.process.terminate()
        return self.process.wait(60)


class Processes:
    def __init__(self, folder, print_logs=True):
        self.folder, self._print_logs = folder, print_logs
        self._started = []
        self._roles = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()
        for role in self._roles if self._print_logs else []:
            print(f"--- {role.log_path.name}\n{role.log()[-3000:]}")

    def start(self, command, **options):
        self._started.append(subprocess.Popen(list(map(str, command)), **options))
        return self._started[-1]

    def role(self, name, *arguments, stdin=None, **variables):
        """Starts a role on a free port. Roles of one name share a data folder unless one is given."""
        port = free_port()
        log_path = self.folder / f"{name}-{port}.out"
        defaults = {"HEAPWATCH_DATA_DIR": self.folder / f"{name}-data", "HEAPWATCH_DISCOVER": False}
        with log_path.open("wb") as log:
            command = [*HEAPWATCH, name, "--listen", f"127.0.0.1:{port}", *arguments]
            environment = clean_environment(**defaults | variables)
            process = self.start(command, stdin=stdin, stdout=log, stderr=log, env=environment)
        self._roles.append(Role(process, port, log_path))
        return self._roles[-1]
