import time

from heapwatch_schemas.envelope import Batch, Process
from heapwatch_schemas.events import GcPause
from tests.support.envelopes import envelope, publish
from tests.support.fleet import Fleet, running_stack
from tests.support.processes import eventually


def test_a_worker_that_starts_before_kafka_waits_for_it(processes, tmp_path):
    with running_stack(tmp_path / "stack") as stack:
        fleet = Fleet(stack, processes)
        stack.stop()
        # Faust has a variable of this name, and so do other programs.
        worker = fleet.role("worker", BROKER_URL="amqp://127.0.0.1:1")
        eventually(lambda: worker.get("/healthz")["failing"] == ["fold"])
        stack.start()
        pause = GcPause(1, time.time_ns(), "wall", 5, 1, "young")
        publish(fleet, [envelope([Batch(Process(1, "jvm", "shop", "", "host", {}), 1, 0, 1, [pause])])])
        eventually(lambda: "heapwatch_events_folded_total 1.0" in worker.get("/metrics"))
        eventually(lambda: worker.get("/healthz")["failing"] == [])
        assert worker.stop() == 0
