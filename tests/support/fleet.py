"""Real Kafka and Redis, and the roles that run on them."""

import subprocess
import uuid
from contextlib import closing, contextmanager

import redis
from kafka import TopicPartition

from heapwatch_core import kafka
from heapwatch_core.partition_log import fetches, offset_range
from heapwatch_streams.settings import WorkerSettings
from tests.support.processes import REPOSITORY, need


class Stack:
    def __init__(self, folder):
        self.folder = folder

    def start(self):
        need("java", "JDK 25")
        need("mvn", "Maven")
        need("redis-server", "Redis")
        printed = subprocess.check_output(
            [REPOSITORY / "deploy/local-stack", "start", self.folder], text=True
        )
        addresses = dict(line.split("=", 1) for line in printed.splitlines())
        self.kafka, self.redis = addresses["HEAPWATCH_KAFKA"], addresses["HEAPWATCH_REDIS"]

    def stop(self):
        subprocess.run([REPOSITORY / "deploy/local-stack", "stop", self.folder], check=True)

    def pid(self, name):
        return int((self.folder / f"{name}.pid").read_text())


@contextmanager
def running_stack(folder, stack_type=Stack):
    folder.mkdir(exist_ok=True)
    stack = stack_type(folder)
    try:
        stack.start()
        yield stack
    finally:
        stack.stop()


class Fleet:
    """Windows are a second long, so that tests need not wait."""

    def __init__(self, stack, processes, partitions=2):
        self.processes = processes
        name = f"test-{uuid.uuid4().hex[:8]}"
        topics = {
            f"{topic}_topic": f"{name}.{topic}"
            for topic in ("events", "windows", "alerts", "dead_letter", "catalog")
        }
        self.values = topics | {
            "kafka": stack.kafka,
            "redis": stack.redis,
            "group": name,
            "redis_prefix": name,
            "partitions": partitions,
            "window_seconds": 1,
            "grace_seconds": 0.5,
        }

    @property
    def settings(self):
        return WorkerSettings(**self.values)

    @property
    def variables(self):
        return {f"HEAPWATCH_{name.upper()}": value for name, value in self.values.items()}

    def role(self, name, *arguments, **variables):
        return self.processes.role(name, *arguments, **self.variables | variables)

    def redis(self, decode=True):
        return redis.Redis.from_url(self.values["redis"], decode_responses=decode)

    def records(self, topic):
        """All that a topic holds, such as `records("events")`."""
        name = self.values[f"{topic}_topic"]
        with closing(kafka.consumer(self.settings)) as consumer:
            partitions = [
                TopicPartition(name, number) for number in consumer.partitions_for_topic(name) or []
            ]
            return [
                record
                for partition in partitions
                for records in fetches(consumer, partition, offset_range(consumer, partition))
                for record in records
            ]
