"""An upgrade's restarts. Before each, every other copy of what the role must keep is taken away."""

import io
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import fastavro
from kafka import TopicPartition

from heapwatch_core import kafka
from heapwatch_schemas.catalog import message_schema
from tests.support.processes import eventually, free_port

OPEN_MS, SPOOLED_MS = 900, 3


def log_pause(log, number, milliseconds):
    moment = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.000+0000")
    with log.open("a") as file:
        pause = f"GC({number}) Pause Young (Allocation Failure) 30M->9M(123M) {milliseconds}.000ms"
        print(f"[{moment}][info][gc] {pause}", file=file)


def has_pause(bodies, milliseconds):
    envelopes = (fastavro.schemaless_reader(io.BytesIO(body), message_schema("Envelope")) for body in bodies)
    pauses = (pause for each in envelopes for batch in each["batches"] for pause in batch["GcPause"])
    return any(pause["duration_ns"] == milliseconds * 10**6 for pause in pauses)


def delete_before(fleet, topic, offset):
    with closing(kafka.admin_client(fleet.settings)) as admin:
        admin.delete_records({TopicPartition(fleet.values[f"{topic}_topic"], 0): offset})


def total_ms(server):
    return sum(process["pauses"]["total_ns"] or 0 for process in server.processes()) / 10**6


def pause_alerts(server):
    alerts = server.get("/api/v1/alerts")["alerts"]
    return [(each["id"], each["state"], each["since_ns"]) for each in alerts if each["rule"] == "GcPauseLong"]


def test_history_open_windows_spool_and_firing_alerts_are_kept(fleet, tmp_path):
    log, rules = tmp_path / "gc.log", tmp_path / "rules.toml"
    rules.write_text("[rules.GcPauseLong]\nwindow_seconds = 3600")
    fleet.values |= {"partitions": 1, "rules": rules}
    log_pause(log, 0, OPEN_MS)
    agent, server = fleet.role("agent", "--watch", log), fleet.role("server")
    # Longer than a test may take, so the pause's window stays open.
    worker = fleet.role("worker", HEAPWATCH_GRACE_SECONDS=900)
    eventually(lambda: has_pause((record.value[10:] for record in fleet.records("events")), OPEN_MS))
    events, head_key = len(fleet.records("events")), f"{fleet.values['redis_prefix']}:partition:0:head"
    eventually(lambda: json.loads(fleet.redis().get(head_key) or "{}").get("offset", 0) >= events)
    assert worker.stop() == 0
    assert fleet.records("windows") == []
    delete_before(fleet, "events", events)
    fleet.role("worker")
    eventually(lambda: total_ms(server) == OPEN_MS)
    eventually(lambda: [state for _, state, _ in pause_alerts(server)] == ["firing"])
    firing = pause_alerts(server)

    assert agent.stop() == 0
    log_pause(log, 1, SPOOLED_MS)
    agent = fleet.role("agent", "--watch", log, HEAPWATCH_KAFKA=f"127.0.0.1:{free_port()}")
    with closing(sqlite3.connect(tmp_path / "agent-data/agent/spool.sqlite", timeout=60)) as spool:
        bodies = "SELECT body FROM messages"
        eventually(lambda: has_pause([body for (body,) in spool.execute(bodies)], SPOOLED_MS))
    assert agent.stop() == 0
    log.unlink()
    fleet.role("agent", "--watch", log)
    eventually(lambda: total_ms(server) == OPEN_MS + SPOOLED_MS)

    assert server.stop() == 0
    delete_before(fleet, "windows", len(fleet.records("windows")))
    server = fleet.role("server")
    assert eventually(lambda: pause_alerts(server)) == firing
    assert total_ms(server) == OPEN_MS + SPOOLED_MS
