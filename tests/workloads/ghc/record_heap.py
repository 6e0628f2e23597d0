"""Records each mode of Heap.hs, which is suspended once on the way, as on a busy host.

python tests/workloads/ghc/record_heap.py FOLDER
"""

import lzma
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["-O", "-threaded", "-eventlog", "-rtsopts", "-outputdir", ".", "-o", "Heap"]
        subprocess.run(
            ["ghc", *flags, Path(__file__).resolve().with_name("Heap.hs")], cwd=scratch, check=True
        )
        for mode in ("leak", "thunks", "cache", "sawtooth", "steady"):
            with subprocess.Popen(["./Heap", mode, "45", "+RTS", "-l", "-hT", "-i0"], cwd=scratch) as program:
                time.sleep(0.2)
                program.send_signal(signal.SIGSTOP)
                time.sleep(0.5)
                program.send_signal(signal.SIGCONT)
            for suffix in ("eventlog", "hp"):
                content = Path(scratch, f"Heap.{suffix}").read_bytes()
                (folder / f"{mode}.{suffix}.xz").write_bytes(lzma.compress(content))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
