"""Records the samples that the rest of the project lacks: python -m tests.fuzz.record

It needs GHC, Erlang and babeltrace2. The LTTng trace is generated; the others come from real runtimes.
"""

import lzma
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.fuzz.samples import RECORDED
from tests.producers.beam.test_lttng import EVENTS
from tests.support.processes import REPOSITORY
from tests.workloads.beam.lttng import write_ctf

_SAVE_TERM = """file:write_file("term", term_to_binary(
    [{A, erlang:system_info({allocator, A})} || A <- [ets_alloc, binary_alloc]])), halt("sample")"""


def recorded(folder):
    def run(*command):
        return subprocess.run(command, cwd=folder, capture_output=True)

    source = REPOSITORY / "tests/workloads/ghc/Sparks.hs"
    run("ghc", "-O", "-rtsopts", "-threaded", "-eventlog", "-outputdir", ".", "-o", "Sparks", source)
    sparks = "./Sparks", "mixed", "1", "+RTS", "-N2"
    run(*sparks, "-Sout.txt")
    run(*sparks, "-hT", "-i0")
    yield "ghc-profile", (folder / "Sparks.hp").read_bytes()[:8000]
    lines = (folder / "out.txt").read_bytes().splitlines(keepends=True)
    yield "ghc-statistics", b"".join(lines[:40] + lines[40:][-60:])
    yield "ghc-one-line", run(*sparks, "-t").stderr
    yield "ghc-machine-readable", run(*sparks, "-t", "--machine-readable").stderr
    run("erl", "+S", "1", "-noshell", "-eval", _SAVE_TERM)
    yield "beam-external-term", (folder / "term").read_bytes()
    sections = re.split(rb"(?m)^(?==)", (folder / "erl_crash.dump").read_bytes())
    wanted = b"=erl_crash_dump", b"=memory", b"=allocator:ets_alloc", b"=allocator:binary_alloc", b"=end"
    yield "beam-crash-dump", b"".join(section for section in sections if section.startswith(wanted))
    write_ctf(folder / "trace", EVENTS)
    yield "beam-lttng", run("babeltrace2", "--clock-seconds", "trace").stdout


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for name, content in recorded(Path(scratch)):
            (RECORDED / f"{name}.xz").write_bytes(lzma.compress(content))
