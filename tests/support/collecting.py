"""A Collector whose output is kept as a worker would count it: each stretch of each segment once."""

import time
from collections import defaultdict

from heapwatch_producers.live.collector import Collector
from heapwatch_producers.live.settings import CollectorSettings

SECOND_NS = 10**9


class Collecting:
    def __init__(self, state_folder, *watch, **settings):
        self.settings = CollectorSettings(**{"watch": list(map(str, watch)), "discover": False} | settings)
        self.state_folder = state_folder
        self.collector = Collector(self.settings, state_folder)
        self.counted, self.repeats, self.processes = [], [], {}
        self.ahead_ns = 0
        self._stretches = defaultdict(list)

    def deliver(self, batches):
        for batch in batches:
            seen = self._stretches[batch.segment]
            self.processes[batch.process.id] = batch.process
            for event in batch.events:
                assert batch.after < event.position <= batch.through
                assert event.clock == "wall"
                is_repeat = any(after < event.position <= through for after, through in seen)
                (self.repeats if is_repeat else self.counted).append((batch.process.id, event))
            seen.append((batch.after, batch.through))

    def collect(self, after_seconds=0, deliver=None):
        self.ahead_ns += after_seconds * SECOND_NS
        while True:
            self.collector.collect(time.time_ns() + self.ahead_ns, deliver or self.deliver)
            if not self.collector.is_behind:
                return self

    def restart(self, *, cleanly=False, state_folder=None):
        (self.collector if cleanly else self.collector.host).close()
        self.state_folder = state_folder or self.state_folder
        self.collector = Collector(self.settings, self.state_folder)
        return self

    def events(self, kind, process_id=None):
        return [
            event
            for owner, event in self.counted
            if type(event).__name__ == kind and process_id in (None, owner)
        ]

    def durations(self):
        return sorted(pause.duration_ns for pause in self.events("GcPause"))

    def durations_by_process(self):
        found = defaultdict(list)
        for owner, event in self.counted:
            if type(event).__name__ == "GcPause":
                found[owner].append(event.duration_ns)
        return sorted(map(sorted, found.values()))
