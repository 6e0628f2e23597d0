"""Real GHC programs and Erlang nodes: run by the tests, or where timing decides, recorded."""

import subprocess

import pytest

from tests.support.processes import REPOSITORY, need

# By tests/workloads/ghc/record_heap.py.
HEAPS = REPOSITORY / "tests/recordings/heap"


@pytest.fixture
def judge(record, raised, tmp_path):
    def judged(command, suffix):
        path = tmp_path / "run"
        path.write_bytes(record(command)[suffix])
        return raised(path)

    return judged


@pytest.mark.parametrize("suffix", ["eventlog", "hp"])
@pytest.mark.parametrize(("mode", "band"), [("leak", "Session"), ("thunks", "THUNK")])
def test_a_leak_names_the_band_that_grows_though_the_host_stalled(raised, mode, band, suffix):
    assert band in raised(HEAPS / f"{mode}.{suffix}.xz")["HeapLeak"].evidence["band"]


@pytest.mark.parametrize("suffix", ["eventlog", "hp"])
@pytest.mark.parametrize("mode", ["cache", "sawtooth", "steady"])
def test_a_cache_or_a_sawtooth_is_no_leak(raised, mode, suffix):
    assert "HeapLeak" not in raised(HEAPS / f"{mode}.{suffix}.xz")


@pytest.mark.parametrize("suffix", [".eventlog", "stderr"])
@pytest.mark.parametrize(
    ("mode", "outcomes"),
    [("dud", {"dud"}), ("overflow", {"overflowed"}), ("gc", {"gcd"}), ("fizzle", {"fizzled", "gcd"})],
)
def test_wasted_sparks_get_the_remedy_for_their_outcome(judge, mode, outcomes, suffix):
    """GHC 9.0 counts many fizzled sparks as collected."""
    assert judge(f"Sparks {mode} 3 +RTS -N2 -l -s", suffix)["SparkWaste"].evidence["outcome"] in outcomes


def test_sparks_that_run_are_not_waste(judge, record):
    command = "Sparks convert 8 +RTS -N2 -l -s"
    assert int(record(command)["stderr"].partition(b"SPARKS:")[2].split()[0]) >= 100
    assert "SparkWaste" not in judge(command, ".eventlog")


@pytest.mark.parametrize(("mode", "allocators"), [("fragmenting", ["ets_alloc"]), ("healthy", [])])
def test_carriers(raised, tmp_path, mode, allocators):
    workload = REPOSITORY / "tests/workloads/beam/carriers.erl"
    subprocess.run([need("escript", "Erlang"), workload, mode, tmp_path / "node.term", "4"], check=True)
    assert [
        finding.evidence["allocator"] for finding in raised(tmp_path / "node.term").values()
    ] == allocators
