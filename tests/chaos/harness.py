"""A whole fleet under seeded faults. The seed fixes the faults and their order, though not their timing."""

import random
import shutil
import signal
import time

import psutil

from tests.chaos.comparison import differences
from tests.chaos.logs import CLOCK_ERRORS_NS, LogWriter
from tests.support.envelopes import HEADER, create_topics, publish
from tests.support.fleet import Fleet
from tests.support.processes import eventually, heapwatch

FAULTS = [
    "kill_agent",
    "kill_worker",
    "kill_server",
    "kill_up",
    "kill_broker",
    "kill_redis",
    "freeze_worker",
    "add_or_remove_worker",
    "delete_agent_state",
    "upload_late",
    "corrupt_messages",
    "fill_disk",
    "roll_back_redis",
]
_RECOVERY_COMMAND = "heapwatch worker --recover"


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


class Chaos:
    def __init__(self, stack, processes, disk, seed, **variables):
        self._stack, self._disk, self._variables = stack, disk, variables
        self._chance = random.Random(seed)
        self._fleet = Fleet(stack, processes, partitions=3)
        self._data = processes.folder / "data"
        self._writer = LogWriter(processes.folder / "logs", random.Random(seed + 1))
        self._roles, self._problems = {}, []
        self._corrupt_messages = self.recoveries = 0
        create_topics(self._fleet)
        for name in [
            *(f"agent-{host}" for host in CLOCK_ERRORS_NS),
            "worker-1",
            "worker-2",
            "server-1",
            "server-2",
            "up",
        ]:
            self._start(name)
        eventually(lambda: self.pauses_at("server-1") > 0)

    def shuffled_faults(self, count):
        """Every kind comes once before any comes again."""
        rounds = (self._chance.sample(FAULTS, len(FAULTS)) for _ in range(count // len(FAULTS) + 1))
        return [fault for faults in rounds for fault in faults][:count]

    def inflict(self, fault):
        getattr(self, fault)()
        time.sleep(self._chance.uniform(0.5, 3))
        self._restart_the_fallen()

    def verdict(self, patience_seconds=240):
        """Lets the fleet settle, and gives every difference from what was written."""
        self._writer.stop()
        self._start("server-rebuilt")
        stores = self._named("server", "up")

        def settled():
            self._restart_the_fallen()
            return all(self.pauses_at(name) >= len(self._writer.pauses) for name in stores)

        try:
            eventually(settled, patience_seconds)
        except AssertionError:
            self._problems.append("some pauses never arrived")
        # A surplus could still be on its way.
        time.sleep(6)
        for name in stores:
            self._roles[name].stop()
            found = differences(self._data / name, self._writer, by_host=name != "up")
            self._problems += [f"{name}: {difference}" for difference in found]
        letters = len({letter.key for letter in self._fleet.records("dead_letter")})
        if letters != self._corrupt_messages:
            self._problems.append(f"{letters} dead letters for {self._corrupt_messages} corrupt messages")
        return self._problems

    @property
    def pause_count(self):
        return len(self._writer.pauses)

    def kill_agent(self):
        self._kill_and_start(self._any("agent"))

    def kill_worker(self):
        self._kill_and_start(self._any("worker"))

    def kill_server(self):
        self._kill_and_start(self._any("server"))

    def kill_up(self):
        self._kill_and_start("up")

    def kill_broker(self):
        self._kill_service("kafka")
        self._stack.start()

    def kill_redis(self):
        self._kill_service("redis")
        self._stack.start()

    def freeze_worker(self):
        """For longer than its session, so that its partitions move before it wakes."""
        frozen = self._roles[self._any("worker")].process
        frozen.send_signal(signal.SIGSTOP)
        time.sleep(12)
        frozen.send_signal(signal.SIGCONT)

    def add_or_remove_worker(self):
        if "worker-3" in self._roles:
            self._roles.pop("worker-3").stop()
        else:
            self._start("worker-3")

    def delete_agent_state(self):
        name = self._any("agent")
        self._roles[name].kill()
        shutil.rmtree(self._data / name, ignore_errors=True)
        self._start(name)

    def upload_late(self):
        self._writer.upload_late()

    def corrupt_messages(self):
        messages = [b"", b"\xff" + self._chance.randbytes(50), HEADER + b"\x02" + self._chance.randbytes(9)]
        publish(self._fleet, messages, partition=self._chance.randrange(3))
        self._corrupt_messages += len(messages)

    def fill_disk(self):
        with self._disk.full_for(self._roles[self._any("agent", "server", "up")].process.pid):
            time.sleep(4)

    def roll_back_redis(self):
        """Redis comes back empty, or as it was a few seconds before."""
        folder, copy = self._stack.folder / "redis", self._stack.folder / "older"
        if self._chance.random() < 0.5:
            shutil.copytree(folder, copy)
            time.sleep(3)
        self._kill_service("redis")
        shutil.rmtree(folder)
        if copy.exists():
            copy.rename(folder)
        self._stack.start()

    def _kill_service(self, name):
        service = psutil.Process(self._stack.pid(name))
        service.kill()
        eventually(lambda: _has_ended(service))
        time.sleep(self._chance.uniform(0.5, 2))

    def _named(self, *kinds):
        return sorted(name for name in self._roles if name.startswith(kinds))

    def _any(self, *kinds):
        return self._chance.choice(self._named(*kinds))

    def hosts_at(self, name):
        return {process["host"] for process in self._roles[name].processes() if process["pauses"]["count"]}

    def pauses_at(self, name):
        return sum(process["pauses"]["count"] or 0 for process in self._roles[name].processes())

    def _start(self, name):
        role, _, host = name.partition("-")
        variables = self._variables | {"HEAPWATCH_DATA_DIR": self._data / name}
        if role == "up":
            started = self._fleet.processes.role(
                role, "--watch", self._writer.folder / "*/*.log*", **variables
            )
        elif role == "agent":
            started = self._fleet.role(
                role, "--watch", self._writer.folder / host / "*.log*", HEAPWATCH_HOST=host, **variables
            )
        else:
            started = self._fleet.role(role, **variables)
        self._roles[name] = started

    def _kill_and_start(self, name):
        self._restart_the_fallen()
        self._roles[name].kill()
        self._start(name)

    def _restart_the_fallen(self):
        """As an operator would. The only stop that is allowed is the one that names the recovery command."""
        fallen = {name: role.log() for name, role in self._roles.items() if role.process.poll() is not None}
        self._problems += [
            f"{name} stopped: {log[-400:]}" for name, log in fallen.items() if _RECOVERY_COMMAND not in log
        ]
        if any(_RECOVERY_COMMAND in log for log in fallen.values()):
            for name in self._named("worker"):
                self._roles[name].kill()
            recovery = heapwatch("worker", "--recover", **self._fleet.variables | self._variables)
            assert recovery.returncode == 0, recovery.stderr
            self.recoveries += 1
            fallen |= dict.fromkeys(self._named("worker"))
        for name in fallen:
            self._start(name)
