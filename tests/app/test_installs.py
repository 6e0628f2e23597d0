"""What users install has everything that it needs, away from the checkout."""

import site
import subprocess
import sys
import sysconfig
import venv

import httpx
import pytest

from tests.support.processes import REPOSITORY, clean_environment, eventually, free_port

LOG = "[0.100s][info][gc] GC(0) Pause Young (Allocation Failure) 9M->2M(64M) 4.250ms\n"


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_an_install_runs_analyze_and_the_demo(source, processes, tmp_path):
    pip, environment = [sys.executable, "-m", "pip", "--quiet"], tmp_path / "environment"
    requirement = f"git+{REPOSITORY.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, REPOSITORY], check=True)
        [requirement] = tmp_path.glob("*.whl")
    venv.create(environment)
    subprocess.run([*pip, "--python", environment, "install", "--no-deps", requirement], check=True)
    # The dependencies are borrowed. Python does not follow the borrowed folder's own link to the checkout.
    packages = sysconfig.get_path("purelib", "venv", {"base": environment})
    (environment / packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))

    command, options = environment / "bin/heapwatch", {"cwd": tmp_path, "env": clean_environment()}
    (tmp_path / "gc.log").write_text(LOG)
    assert '"total_ns": 4250000' in subprocess.check_output(
        [command, "analyze", "gc.log", "--json"], text=True, **options
    )
    address = f"127.0.0.1:{free_port()}"
    processes.start([command, "up", "--demo", "--listen", address], **options)

    def runtimes():
        return {
            process["runtime"]
            for process in httpx.get(f"http://{address}/api/v1/processes", timeout=30).json()["processes"]
        }

    eventually(lambda: runtimes() == {"jvm", "ghc", "beam", "art"})
    assert httpx.get(f"http://{address}/").status_code == 200
