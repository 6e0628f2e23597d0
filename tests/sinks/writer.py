"""Stores numbered steps and runs upkeep until it is killed, going on from what the history holds.

With a second argument, no file may grow past that many bytes until ten writes have failed.
"""

import resource
import sys
from pathlib import Path

from heapwatch_core.clock import MINUTE_NS
from heapwatch_core.errors import UnavailableError
from heapwatch_sinks.history.store import History
from heapwatch_sinks.history.upkeep import Upkeep
from heapwatch_sinks.settings import SinkSettings
from tests.support.samples import MIDNIGHT_NS, PAUSE, Sample, part_of, process


def samples_of(step):
    now_ns = MIDNIGHT_NS + step * 7 * MINUTE_NS
    return [
        Sample(process(1 + index % 9), PAUSE, now_ns - index * MINUTE_NS, step + index)
        for index in range(300)
    ]


def main(path, most_bytes=None):
    history, failures = History(Path(path)), 0
    upkeep = Upkeep(history, SinkSettings())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    while True:
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(most_bytes), limits[1]) if most_bytes else limits)
        try:
            step = int(history.progress("test").get("steps", 0))
            history.store([part_of(samples_of(step))], {"test": {"steps": str(step + 1)}})
            print("stored", step + 1, flush=True)
            upkeep.run(samples_of(step)[0].time_ns)
            with history.cursor() as cursor:
                cursor.execute("CHECKPOINT" if step % 2 else "SELECT 1")
        except UnavailableError as error:
            print("failed", error, flush=True)
            failures += 1
            most_bytes = most_bytes if failures < 10 else None


if __name__ == "__main__":
    main(*sys.argv[1:])
