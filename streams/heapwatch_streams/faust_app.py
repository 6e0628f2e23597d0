"""The Faust application. It owns the consumer group, the rebalances and the worker's life."""

import asyncio
import tempfile
import time
from contextlib import closing
from typing import Any, cast

import faust
import pyarrow as pa
from aiokafka.errors import KafkaError

from heapwatch_core.errors import HeapwatchError
from heapwatch_core.kafka import bootstrap_servers, errors_explained, explained, security
from heapwatch_core.own_memory import keep_freed_memory, share_one_arena, spare_the_garbage_collector
from heapwatch_core.tasks import Supervisor, Task
from heapwatch_streams.faust_driver import Consumer
from heapwatch_streams.settings import WorkerSettings
from heapwatch_streams.worker import Worker

# A turn has a fixed cost, so while there is no backlog the records are left to gather for this long.
_TURN_SECONDS = 0.5
_MIRROR_SECONDS = 5
_OBJECTS_PER_COLLECTION = 20_000
# Faust can be left alive but outside its group, or inside it with its flow stopped, for good.
_STUCK_SECONDS = 180
# Starting and each turn share a name, so that a good turn clears a failed start from /healthz.
_TASK = "fold"


def _credentials(settings: WorkerSettings) -> dict[str, Any]:
    _, context, mechanism, username, password = security(settings)
    if mechanism is None:
        return {"broker_credentials": faust.SSLCredentials(context)} if context else {}
    sasl = faust.SASLCredentials(
        username=username, password=password, ssl_context=context, mechanism=mechanism
    )
    return {"broker_credentials": sasl}


def _faust_app(settings: WorkerSettings, scratch_folder: str) -> faust.App:
    app = faust.App(
        settings.group,
        broker=[f"heapwatch://{server}" for server in bootstrap_servers(settings)],
        **_credentials(settings),
        # Its own variables would win over all of this, and BROKER_URL is a common name.
        env={},
        datadir=scratch_folder,
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        table_standby_replicas=0,
        stream_recovery_delay=0,
        # The broker's least is 6 s. A dead worker's partitions move after this long.
        broker_session_timeout=7,
        broker_heartbeat_interval=1,
        broker_rebalance_timeout=10,
        broker_request_timeout=20,
        consumer_max_fetch_size=8 << 20,
    )
    app.topics.add(app.topic(settings.events_topic, acks=False))
    return app


class _Turns:
    """Fetches, and has the worker fold, turn about."""

    def __init__(self, worker: Worker, topic: str, supervisor: Supervisor) -> None:
        self._worker, self._topic, self._supervisor = worker, topic, supervisor
        self._mirrored = self.last_turn = time.monotonic()

    async def __call__(self, consumer: Consumer) -> None:
        worker, began = self._worker, time.monotonic()
        assigned = consumer.assigned_partitions()
        offsets = {number: offset for number, offset in worker.read_offsets().items() if number in assigned}
        fetched = await consumer.fetch_from(self._topic, offsets) if offsets else {}
        step = Task(_TASK, 0, lambda now_ns: worker.step(assigned, fetched))
        went_well = await asyncio.to_thread(self._supervisor.attempt, step)
        self.last_turn = time.monotonic()
        if self.last_turn > self._mirrored + _MIRROR_SECONDS and (committed := worker.committed_offsets()):
            self._mirrored = self.last_turn
            await consumer.mirror(self._topic, committed)
        behind = any(records and records[-1].offset + 1 < (end or 0) for _, records, end in fetched.values())
        if not (behind and went_well):
            await asyncio.sleep(began + _TURN_SECONDS - time.monotonic())


async def _run(settings: WorkerSettings, worker: Worker, supervisor: Supervisor, scratch_folder: str) -> None:
    app = _faust_app(settings, scratch_folder)
    turns = _Turns(worker, settings.events_topic, supervisor)
    consumer = cast(Consumer, app.consumer)
    consumer.on_turn = turns
    starting = asyncio.create_task(app.start())
    try:
        while not await asyncio.to_thread(supervisor.stopping.wait, 1):
            if (
                crash := consumer.group_error()
                or app.crash_reason
                or (starting.done() and starting.exception())
            ):
                if isinstance(crash, KafkaError):
                    raise explained(settings, crash)
                raise HeapwatchError(f"the worker's Kafka consumer failed, so start it again: {crash!r}")
            if time.monotonic() > turns.last_turn + _STUCK_SECONDS:
                raise HeapwatchError(
                    f"the worker was outside its group for {_STUCK_SECONDS} s: start it again"
                )
    finally:
        starting.cancel()
        await asyncio.wait([asyncio.create_task(app.stop())], timeout=10)


def run_worker(settings: WorkerSettings, supervisor: Supervisor) -> None:
    """Runs until it is told to stop, and waits for a Kafka that is down."""

    def work(now_ns: int) -> None:
        with (
            errors_explained(settings),
            closing(Worker(settings)) as worker,
            tempfile.TemporaryDirectory() as folder,
        ):
            asyncio.run(_run(settings, worker, supervisor, folder))

    share_one_arena()
    keep_freed_memory()
    pa.set_memory_pool(pa.system_memory_pool())
    spare_the_garbage_collector(_OBJECTS_PER_COLLECTION)
    with supervisor.running([Task(_TASK, 0, work)]):
        supervisor.stopping.wait()
