"""Generates the demo's Android input: python -m tests.workloads.demo.generate"""

import lzma
from datetime import UTC, datetime

from tests.workloads.art import logcat, traces
from tests.workloads.demo.record import RECORDINGS

END = datetime(2026, 1, 1, tzinfo=UTC)


def generated():
    for behaviour in ("healthy", "leaking"):
        yield f"art-{behaviour}", logcat.logcat(logcat.collections(END, 300, behaviour), "epoch").encode()
    for number in (1, 2, 3):
        records = traces.random_records(2000 + 500 * number, seed=number, methods=60, threads=2)
        objects = len(records) * 3
        yield (
            f"art-trace-{number}",
            traces.trace(records, alloc_count=objects, alloc_size=objects * 48, gc_count=0),
        )


if __name__ == "__main__":
    for name, content in generated():
        (RECORDINGS / f"{name}.xz").write_bytes(lzma.compress(content))
