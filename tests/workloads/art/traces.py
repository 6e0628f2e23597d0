"""Generates Android method traces, since Android cannot run in the tests. Nothing here is a recording.

python -m tests.workloads.art.traces FILE [CALLS [SEED]]
"""

import random
import struct
import sys
from pathlib import Path

ENTER, EXIT, UNWIND = 0, 1, 2


def method_name(method):
    return f"com.example.generated.Class{method // 8}.method{method} (I)V"


def _method_line(method):
    owner, name = method_name(method).removesuffix(" (I)V").rsplit(".", 1)
    return f"{method << 2:#x}\t{owner}\t{name}\t(I)V\tGenerated.java\n"


def random_records(calls, seed=1, methods=2000, threads=8, stray_share=0.05):
    """(thread, method, action, microseconds) with hot methods, recursion, unwinds and frames left open."""
    rng = random.Random(seed)

    def popular():
        return 1 + int(methods * rng.random() ** 3)

    callees = [[popular() for _ in range(rng.randint(1, 6))] for _ in range(methods + 1)]
    stacks, clocks = [[] for _ in range(threads)], [0] * threads
    records, thread = [], 0
    while calls:
        if rng.random() < 0.02:
            thread = rng.randrange(threads)
        stack = stacks[thread]
        clocks[thread] += int(rng.expovariate(0.1))
        if rng.random() < 1 - len(stack) / 40:
            stack.append(
                rng.choice(callees[stack[-1]]) if stack and rng.random() < 1 - stray_share else popular()
            )
            records.append((thread + 1, stack[-1], ENTER, clocks[thread]))
            calls -= 1
        else:
            records.append(
                (thread + 1, stack.pop(), UNWIND if rng.random() < 0.002 else EXIT, clocks[thread])
            )
    return records


def trace(records, version=3, clock="dual", streaming=False, start_us=5_000_000_000, **summary):
    """`summary` adds or replaces keys, such as `alloc_count=5` or `data_file_overflow="true"`."""
    layout = struct.Struct({1: "<BII", 2: "<HII", 3: "<HIII" if clock == "dual" else "<HII"}[version])
    keys = {
        "data_file_overflow": "false",
        "clock": clock,
        "elapsed_time_usec": max((record[3] for record in records), default=0) * 2,
        **({} if streaming else {"num_method_calls": len(records)}),
        "clock_call_overhead_nsec": 2500,
        "vm": "art" if version > 1 else "dalvik",
    } | summary
    text = f"*version\n{version}\n" + "".join(f"{k.replace('_', '-')}={v}\n" for k, v in keys.items())
    text += "*threads\n" + "".join(f"{t}\tgenerated-{t}\n" for t in sorted({r[0] for r in records}))
    methods = [] if streaming else sorted({record[1] for record in records})
    text += "*methods\n" + "".join(map(_method_line, methods)) + "*end\n"

    record_bytes = layout.size if version == 3 else 0
    parts = [struct.pack("<4sHHQH14x", b"SLOW", version | 0xF0 * streaming, 32, start_us, record_bytes)]
    seen_methods, seen_threads = set(), set()
    for thread, method, action, time_us in records:
        if streaming and method not in seen_methods:
            seen_methods.add(method)
            line = _method_line(method).encode()
            parts.append(struct.pack("<HBH", 0, 1, len(line)) + line)
        if streaming and thread not in seen_threads:
            seen_threads.add(thread)
            parts.append(struct.pack("<HBHH", 0, 2, thread, 9) + b"generated")
        times = (time_us % 2**32, time_us * 2 % 2**32)[: 2 if layout.size == 14 else 1]
        parts.append(layout.pack(thread, method << 2 | action, *times))
    if streaming:
        return b"".join(parts) + struct.pack("<HBI", 0, 3, len(text)) + text.encode()
    return text.encode() + b"".join(parts)


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(trace(random_records(*map(int, sys.argv[2:] or [100_000]))))
