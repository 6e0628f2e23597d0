"""Generates logcat output, since Android cannot run in the tests. Nothing here is a recording.

python -m tests.workloads.art.logcat FILE [healthy|janky|leaking [COLLECTIONS]]
"""

import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

# Each of logcat's -v formats, and what the IDEs copy.
LAYOUTS = {
    "threadtime": "{short} {pid:5} {tid:5} I {tag:8}: {message}",
    "threadtime,uid": "{short} u0_a7 {pid:5} {tid:5} I {tag:8}: {message}",
    "threadtime,year,zone": "{year}-{short} {zone} {pid:5} {tid:5} I {tag:8}: {message}",
    "threadtime,color": "\x1b[38;5;40m{short} {pid:5} {tid:5} I {tag:8}: {message}\x1b[0m",
    "epoch": "{epoch:19.3f} {pid:5} {tid:5} I {tag:8}: {message}",
    "time": "{short} I/{tag:8}({pid:5}): {message}",
    "time,uid": "{short} I/{tag:8}(10007:{pid:5}): {message}",
    "long": "[ {short} {pid:5}:{tid:5} I/{tag:8} ]\n{message}\n",
    "brief": "I/{tag:8}({pid:5}): {message}",
    "process": "I({pid:5}) {message}  ({tag})",
    "thread": "I({pid:5}:{tid:5}) {message}",
    "tag": "I/{tag:8}: {message}",
    "raw": "{message}",
    "eclipse": "{short}: INFO/{tag}({pid}): {message}",
    "studio 3": "{year}-{short} {pid}-{tid}/{app} I/{tag}: {message}",
    "studio": "{year}-{short} {pid:5}-{tid:<5} {tag:23} {app:36} I  {message}",
}


class Collection(NamedTuple):
    time: datetime
    pid: int
    app: str
    pauses_us: tuple[int, ...]
    live_kb: int

    def message(self):
        pauses = ",".join(map(_duration, self.pauses_us))
        return (
            "Background concurrent copying GC freed 4096KB AllocSpace bytes, 2(64KB) LOS objects, 50% free, "
            f"{self.live_kb}KB/{self.live_kb * 2}KB, paused {pauses} total 120.500ms"
        )


def _duration(microseconds):
    return f"{microseconds}us" if microseconds < 1000 else f"{microseconds / 1000:.3f}ms"


def collections(end, count=100, behaviour="healthy", apps=("com.example.generated",), seed=1):
    """One every five seconds, the last at `end`."""
    rng = random.Random(seed)
    longest_us = 90_000 if behaviour == "janky" else 3000
    return [
        Collection(
            end - timedelta(seconds=5 * (count - 1 - index)),
            4000 + index % len(apps),
            apps[index % len(apps)],
            (rng.randint(20, 900), rng.randint(longest_us // 4, longest_us)),
            8000 + rng.randint(0, 400) + (index * 900 if behaviour == "leaking" else 0),
        )
        for index in range(count)
    ]


def line(time, pid, app, message, layout="threadtime", tag=None):
    short = f"{time:%m-%d %H:%M:%S}.{time.microsecond // 1000:03}"
    stamps = {"short": short, "year": time.year, "zone": f"{time:%z}", "epoch": time.timestamp()}
    names = {"pid": pid, "tid": pid + 7, "app": app, "tag": tag or app[-15:]}
    return LAYOUTS[layout].format(**stamps, **names, message=message) + "\n"


def logcat(found, layout="threadtime"):
    """The collections, each followed by a line of the app's own."""
    messages = ((each, message) for each in found for message in (each.message(), "generated: a frame drawn"))
    lines = (line(each.time, each.pid, each.app, message, layout) for each, message in messages)
    return "--------- beginning of main\n" + "".join(lines)


if __name__ == "__main__":
    path, behaviour, count = [*sys.argv[1:], *["healthy", "100"][len(sys.argv) - 2 :]]
    Path(path).write_text(logcat(collections(datetime.now(UTC), int(count), behaviour), "epoch"))
