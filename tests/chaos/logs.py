"""Writes GC logs as JVMs would, and keeps its own account of every pause in them."""

import threading
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime

from tests.support.reference import exact_bucket

DAY_NS = 86_400 * 10**9
CLOCK_ERRORS_NS = {"north": 0, "south": 0, "ahead": 365 * DAY_NS}


class Log:
    def __init__(self, path, host, shift_ns):
        self.path, self.host, self.shift_ns = path, host, shift_ns
        self.collections = self.rotations = 0
        self.unwritten = ""


class LogWriter:
    """`pauses` has (host, time, duration) for each pause, and `age_bytes` the sum of each host's age rows."""

    def __init__(self, folder, chance):
        self.folder, self._chance = folder, chance
        self.pauses, self.age_bytes = [], Counter()
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._logs = []
        for host, error_ns in CLOCK_ERRORS_NS.items():
            (folder / host).mkdir(parents=True)
            self._logs += [Log(folder / host / f"{name}.log", host, error_ns) for name in ("shop", "search")]
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self):
        self._stopping.set()
        self._thread.join()
        for log in self._logs:
            self._append(log, "", keep_back=0)

    def upload_late(self):
        """A whole log from yesterday turns up."""
        with self._lock:
            log = Log(self.folder / "north" / f"late-{len(self.pauses)}.log", "north", -DAY_NS)
            self._append(log, "".join(self._collection(log) for _ in range(20)), keep_back=0)

    def _run(self):
        while not self._stopping.wait(0.03):
            with self._lock:
                log = self._chance.choice(self._logs)
                self._append(log, self._collection(log), keep_back=self._chance.choice([0, 0, 30]))
                if self._chance.random() < 0.004:
                    self._append(log, "", keep_back=0)
                    log.path.rename(f"{log.path}.{log.rotations}")
                    log.rotations += 1
                    log.path.touch()

    def _append(self, log, text, keep_back):
        text = log.unwritten + text
        with log.path.open("a") as file:
            file.write(text[: len(text) - keep_back])
        log.unwritten = text[len(text) - keep_back :]

    def _collection(self, log):
        time_ms = (time.time_ns() + log.shift_ns) // 10**6
        date = datetime.fromtimestamp(time_ms // 1000, UTC).strftime("%Y-%m-%dT%H:%M:%S")
        prefix = f"[{date}.{time_ms % 1000:03}+0000][info]"
        duration_us, size = int(self._chance.lognormvariate(8, 1.2)) + 1, self._chance.randrange(1, 10**6)
        name = f"GC({log.collections})"
        log.collections += 1
        self.pauses.append((log.host, time_ms * 10**6, duration_us * 1000))
        self.age_bytes[log.host] += size
        return (
            f"{prefix}[gc,start] {name} Pause Young (Allocation Failure)\n"
            f"{prefix}[gc,age] {name} Age table with threshold 15 (max threshold 15)\n"
            f"{prefix}[gc,age] {name} - age   1: {size:10} bytes, {size:10} total\n"
            f"{prefix}[gc] {name} Pause Young (Allocation Failure) 30M->9M(64M) "
            f"{duration_us // 1000}.{duration_us % 1000:03}ms\n"
        )


def figures(durations_by_window):
    return {
        window: (len(durations), sum(durations), dict(Counter(map(exact_bucket, durations))))
        for window, durations in durations_by_window.items()
    }


def expected_windows(pauses, window_of):
    durations = defaultdict(list)
    for host, time_ns, duration_ns in pauses:
        durations[window_of(host, time_ns)].append(duration_ns)
    return figures(durations)
