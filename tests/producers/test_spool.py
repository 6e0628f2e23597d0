import io
import json
import resource
import shutil
import sqlite3
from pathlib import Path

import avro.io
import avro.schema
import fastavro
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heapwatch_core.errors import HeapwatchError, UnavailableError
from heapwatch_producers.envelope_encoding import encode_envelope
from heapwatch_producers.envelopes import TOO_LARGE, envelopes
from heapwatch_producers.reading.limits import OUT_OF_RANGE, all_within_limits
from heapwatch_producers.spool import Spool
from heapwatch_schemas import events as event_types
from heapwatch_schemas.catalog import event_schemas, message_schema
from heapwatch_schemas.envelope import MAX_LABEL_BYTES, MAX_VALUE, Batch, Process
from heapwatch_schemas.events import GcPause, ProcessInfo, Skipped
from heapwatch_schemas.framing import MAX_MESSAGE_BYTES
from heapwatch_streams.decoding import Decoded, EnvelopeDecoder
from tests.support.envelopes import HEADER

PROCESS = Process(7, "jvm", "shop", "", "host-1", {})
ENVELOPE = avro.schema.parse(json.dumps(message_schema("Envelope")))
SAMPLE = Path(__file__).parent / "stored/spool-1.sqlite"


def pause(position, duration_ns=1000, cause="Allocation Failure"):
    return GcPause(position, 10**18, "wall", duration_ns, 1000, "young", cause)


def batch(*events, process=PROCESS):
    return Batch(process, 1, 0, events[-1].position, list(events))


def decoded(body):
    return avro.io.DatumReader(ENVELOPE).read(avro.io.BinaryDecoder(io.BytesIO(body)))["batches"]


def durations(messages):
    batches = [found for message in messages for found in decoded(message.body)]
    return [event["duration_ns"] for found in batches for event in found["GcPause"]]


def test_only_what_was_not_acknowledged_comes_back_after_a_restart(tmp_path):
    spool = Spool(tmp_path, 1 << 20)
    for duration_ns in (1, 2, 3):
        spool.add("host-1", [batch(pause(1, duration_ns))])
    spool.remove_through(spool.oldest(0)[0].number)
    spool.close()
    spool = Spool(tmp_path, 1 << 20)
    assert durations(spool.oldest(0)) == [2, 3]
    spool.remove_through(spool.oldest(0)[-1].number)
    assert (spool.size_bytes, spool.oldest(0)) == (0, [])
    spool.add("host-1", [batch(pause(1, 4))])
    assert durations(spool.oldest(0)) == [4]


def test_a_full_spool_refuses_and_keeps_what_it_has(tmp_path):
    spool = Spool(tmp_path, 1024)
    spool.add("host-1", [batch(*map(pause, range(1, 51)))])
    with pytest.raises(UnavailableError, match="spool is full"):
        spool.add("host-1", [batch(pause(1, 5))])
    assert durations(spool.oldest(0)) == [1000] * 50
    spool.remove_through(1)
    spool.add("host-1", [batch(pause(1, 5))])
    assert durations(spool.oldest(0)) == [5]


def test_a_message_in_an_older_schema_is_sent_in_todays(tmp_path):
    older = json.loads(json.dumps(message_schema("Envelope")))
    fields = older["fields"][0]["type"]["items"]["fields"]
    fields[:] = [field for field in fields if field["name"] != "MemoryStat"]
    body = io.BytesIO()
    fastavro.schemaless_writer(body, older, {"batches": [batch(pause(1, 42)).as_record()]})
    Spool(tmp_path, 1024).close()
    with sqlite3.connect(tmp_path / "spool.sqlite") as database:
        database.execute("INSERT INTO schemas VALUES (1, ?)", [json.dumps(older)])
        database.execute("INSERT INTO messages VALUES (1, 'host-1', 1, ?)", [body.getvalue()])
    assert durations(Spool(tmp_path, 1024).oldest(0)) == [42]


def test_the_stored_sample_of_format_1_is_read(tmp_path):
    shutil.copy(SAMPLE, tmp_path / "spool.sqlite")
    assert durations(Spool(tmp_path, 1024).oldest(0)) == [1500, 2500]


def test_state_in_use_or_from_a_newer_release_is_refused_and_damaged_state_is_set_aside(tmp_path):
    spool = Spool(tmp_path, 1024)
    with pytest.raises(HeapwatchError, match="another agent"):
        Spool(tmp_path, 1024)
    spool.close()
    database = sqlite3.connect(tmp_path / "spool.sqlite")
    database.execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(HeapwatchError, match="newer heapwatch"):
        Spool(tmp_path, 1024)
    (tmp_path / "spool.sqlite").write_bytes(b"not a database" * 100)
    assert Spool(tmp_path, 1024).oldest(0) == []
    assert (tmp_path / "spool.damaged").exists()


def values_of(avro_type):
    if isinstance(avro_type, list):
        return st.one_of(list(map(values_of, avro_type)))
    if isinstance(avro_type, dict):
        return st.sampled_from(avro_type["symbols"])
    numbers = {name: st.integers(-(2**bits), 2**bits - 1) for name, bits in [("int", 31), ("long", 63)]}
    return (numbers | {"null": st.none(), "string": st.text(max_size=5), "boolean": st.booleans()})[avro_type]


ANY_EVENT = st.one_of(
    [
        st.builds(getattr(event_types, name), *(values_of(field["type"]) for field in schema["fields"]))
        for name, schema in event_schemas().items()
    ]
)


@given(st.lists(st.lists(ANY_EVENT, min_size=1, max_size=5), max_size=3))
def test_the_encoding_equals_that_of_the_reference_codec(event_lists):
    batches = [batch(*events, process=PROCESS._replace(labels={"a": "b"})) for events in event_lists]
    empty, expected = {name: [] for name in event_schemas()}, io.BytesIO()
    record = {"batches": [empty | each.as_record() for each in batches]}
    avro.io.DatumWriter(ENVELOPE).write(record, avro.io.BinaryEncoder(expected))
    assert encode_envelope(batches) == expected.getvalue()


def test_a_large_batch_is_cut_between_positions():
    events = [pause(1 + index // 7, index, "x" * 1000) for index in range(1500)]
    bodies = list(envelopes([batch(*events)]))
    assert len(bodies) > 2
    assert max(map(len, bodies)) + 10 <= MAX_MESSAGE_BYTES
    parts = [found for body in bodies for found in decoded(body)]
    assert [part["after"] for part in parts] == [0, *(part["through"] for part in parts[:-1])]
    assert all(
        part["after"] < event["position"] <= part["through"] for part in parts for event in part["GcPause"]
    )
    assert [event["duration_ns"] for part in parts for event in part["GcPause"]] == list(range(1500))


def test_one_position_that_fits_no_message_is_counted():
    [body] = envelopes([batch(*[pause(1, cause="x" * 1000)] * 600)])
    [skip] = decoded(body)[0]["Skipped"]
    assert (skip["reason"], skip["records"]) == (TOO_LARGE, 600)


def test_what_is_within_the_limits_passes_the_workers_validation():
    labels = {f"label-{index}": "\N{SNOWMAN}" * 999 + "\udc80" for index in range(100)}
    [limited] = all_within_limits(
        [
            batch(
                pause(1, cause="\N{SNOWMAN}" * 999),
                pause(2, MAX_VALUE + 1),
                pause(3, -1),
                ProcessInfo(4, 1, "wall", processors=2**31),
                pause(5, MAX_VALUE),
                process=PROCESS._replace(service="s" * 5000, labels=labels),
            )
        ]
    )
    [outcome] = EnvelopeDecoder(lambda headers: {}).decode([HEADER + next(envelopes([limited]))])
    assert isinstance(outcome, Decoded)
    assert limited.events[0].cause == "\N{SNOWMAN}" * (MAX_LABEL_BYTES // 3)
    assert [(type(event), event.reason) for event in limited.events[1:4]] == [(Skipped, OUT_OF_RANGE)] * 3
    assert limited.events[4] == pause(5, MAX_VALUE)


def test_a_disk_that_takes_no_more_is_an_outage_and_loses_nothing(tmp_path):
    spool, added = Spool(tmp_path, 1 << 30), 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        with pytest.raises(UnavailableError, match="cannot write"):
            for added in range(1000):
                spool.add("host-1", [batch(pause(1, added, "x" * 1000))])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    spool.add("host-1", [batch(pause(1, added))])
    assert durations(spool.oldest(0)) == list(range(added + 1))
