"""Real Erlang nodes, on loopback and with a port mapper of their own."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import REPOSITORY, clean_environment, eventually, free_port, need

COOKIE = "only-for-this-test"


def erl_of(release):
    """ "system" is the one on the PATH. The others are conda-forge's: "newest" and "22"."""
    if release == "system":
        return Path(need("erl", "Erlang"))
    folder = Path(os.environ.get("TEST_ERLANG_FOLDER", REPOSITORY / "build")) / f"erlang-{release}"
    package = "erlang" if release == "newest" else f"erlang={release}"
    hint = f"micromamba create -y -p {folder} -c conda-forge {package}"
    return Path(shutil.which(folder / "bin/erl") or pytest.skip(f"Erlang {release} is missing: {hint}"))


def erl_command(release, folder, code, *flags):
    """Runs `code` with the workload loaded."""
    erl = erl_of(release)
    if not (folder / "carriers.beam").exists():
        source = REPOSITORY / "tests/workloads/beam/carriers.erl"
        subprocess.run([erl.with_name("erlc"), "-o", folder, source], check=True)
    quiet = ["+S", "2:2", "+sbwt", "none", "+sbwtdcpu", "none", "+sbwtdio", "none", "-noinput"]
    return [erl, *quiet, "-pa", folder, *flags, "-eval", code]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Cluster:
    def __init__(self, processes, release="system"):
        self._processes, self._release = processes, release
        self.folder = processes.folder / "erlang"
        self.folder.mkdir()
        self.cookie_file = self.folder / ".erlang.cookie"
        self.cookie_file.write_text(COOKIE + "\n")
        self.cookie_file.chmod(0o400)
        self.epmd_port = free_port()
        processes.start([need("epmd", "Erlang"), "-address", "127.0.0.1", "-port", self.epmd_port])
        eventually(lambda: is_listening(self.epmd_port))

    def node(self, name, code="ok", *flags):
        """Returns once `code` has run."""
        ready = self.folder / f"{name}.ready"
        ready.unlink(missing_ok=True)
        network = ["-name", f"{name}@127.0.0.1", "-start_epmd", "false"]
        network += ["-kernel", "inet_dist_use_interface", "{127,0,0,1}"]
        code += f', file:write_file("{ready}", "")'
        command = erl_command(self._release, self.folder, code, *network, *flags)
        environment = clean_environment(HOME=self.folder, ERL_EPMD_PORT=self.epmd_port)
        with (self.folder / f"{name}.log").open("ab") as log:
            node = self._processes.start(command, env=environment, cwd=self.folder, stdout=log, stderr=log)
        eventually(lambda: ready.exists() or node.poll() is not None)
        assert node.poll() is None, self.log(name)
        return node

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()
