import subprocess
from functools import cache

import pytest

from tests.support.processes import REPOSITORY, need


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a workload, once for each set of flags."""
    objects = tmp_path_factory.mktemp("objects")

    @cache
    def built(name, *flags):
        program = tmp_path_factory.mktemp("program") / name
        command = [need("ghc", "GHC"), "-O", "-rtsopts", *(flags or ["-threaded", "-eventlog"])]
        source = REPOSITORY / f"tests/workloads/ghc/{name}.hs"
        subprocess.run([*command, "-outputdir", objects / name, "-o", program, source], check=True)
        return program

    return built


@pytest.fixture(scope="session")
def record(build, tmp_path_factory):
    """Runs a workload to its end, and gives the content of its files by suffix."""

    @cache
    def recorded(command, *flags):
        folder = tmp_path_factory.mktemp("run")
        name, *arguments = command.split()
        done = subprocess.run([build(name, *flags), *arguments], cwd=folder, check=True, capture_output=True)
        return {path.suffix: path.read_bytes() for path in folder.iterdir()} | {"stderr": done.stderr}

    return recorded
