"""Generated G1 logs in which every pause has a duration of its own, and so can be told from all others."""

from datetime import UTC, datetime
from itertools import count


class G1Run:
    """One JVM's lines. `durations_ns` lists the pauses that have been asked for."""

    _durations_us = count(1000)

    def __init__(self, start_seconds=None, gap_seconds=0.001):
        self.start_seconds, self.gap_seconds = start_seconds, gap_seconds
        self.uptime_seconds, self.gc_id, self.durations_ns = 0.01, 0, []

    def line(self, tags, text):
        date = ""
        if self.start_seconds is not None:
            moment = datetime.fromtimestamp(self.start_seconds + self.uptime_seconds, UTC)
            date = f"[{moment.isoformat(timespec='milliseconds')[:-6]}+0000]"
        return f"{date}[{self.uptime_seconds:.3f}s][info][{tags}] {text}\n"

    def header(self):
        return (
            self.line("gc", "Using G1")
            + self.line("gc,init", "Version: 17.0.9+9 (release)")
            + self.line("gc,init", "Heap Region Size: 1M")
            + self.line("gc,init", "Heap Max Capacity: 64M")
        )

    def pause(self, duration_us=None):
        duration_us = duration_us or next(self._durations_us)
        self.durations_ns.append(duration_us * 1000)
        self.uptime_seconds += self.gap_seconds
        name = f"GC({self.gc_id}) Pause Young (Normal) (G1 Evacuation Pause)"
        self.gc_id += 1
        return (
            self.line("gc,start", name)
            + self.line("gc,heap", f"GC({self.gc_id - 1}) Eden regions: 20->0(20)")
            + self.line("gc", f"{name} 30M->10M(64M) {duration_us // 1000}.{duration_us % 1000:03}ms")
        )

    def pauses(self, number):
        return "".join(self.pause() for _ in range(number))
