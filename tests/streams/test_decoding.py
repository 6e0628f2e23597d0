import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heapwatch_core.clock import SECOND_NS
from heapwatch_schemas.catalog import message_schema
from heapwatch_schemas.envelope import MAX_LABEL_BYTES, MAX_VALUE, Batch, Process
from heapwatch_schemas.events import GcPause
from heapwatch_schemas.framing import MAX_MESSAGE_BYTES, single_object_header
from heapwatch_sinks.history.store import History
from heapwatch_streams.decoding import Decoded, EnvelopeDecoder, Rejected
from heapwatch_streams.marks import Marks
from heapwatch_streams.window_messages import WindowDecoder, WindowEncoder, joined
from heapwatch_streams.windows import OpenWindows
from tests.support.envelopes import envelope
from tests.support.reference import random_batches

NOW_NS = 1_800_000_000 * SECOND_NS
PROCESS = Process(1, "jvm", "shop", "", "host", {"aa": "1", "ab": "2"})
PAUSE = GcPause(1, NOW_NS, "wall", 5, 1, "young")
GOOD = envelope([Batch(PROCESS, 1, 0, 1, [PAUSE])])
FOREIGN = {b"\x00\x00\x00\x00\x01": {"type": "record", "name": "Other", "fields": []}}
DECODER = EnvelopeDecoder(lambda headers: {header: FOREIGN[header] for header in headers & FOREIGN.keys()})


def altered(process=PROCESS, after=0, **fields):
    return envelope([Batch(process, 1, after, 1, [PAUSE._replace(**fields)])])


def windowed(messages):
    windows = OpenWindows(SECOND_NS, Marks())
    for outcome in DECODER.decode(messages):
        if isinstance(outcome, Decoded):
            windows.add(outcome.batches, outcome.message * 0 + NOW_NS)
    return windows.close()


BAD_MESSAGES = {
    "empty": (b"", "no Avro header"),
    "JSON": (b'{"type": "GcPause"}', "no Avro header"),
    "unannounced": (b"\xc3\x01abcdefgh\x00", "unknown schema"),
    "foreign": (b"\x00\x00\x00\x00\x01", "unusable schema: it is not an Envelope"),
    "cut": (GOOD[:-3], "not valid Avro"),
    "trailing": (GOOD + b"\x00", "not valid Avro"),
    "not UTF-8": (GOOD.replace(b"shop", b"sh\xffp"), "not valid Avro"),
    "huge count": (GOOD[:10] + b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f", "not valid Avro"),
    "large count": (GOOD[:10] + b"\x80\x80\x80\x80\x80\x01", "not valid Avro"),
    "large string": (GOOD.replace(b"\x08shop", b"\x80\x80\x80\x80\x80\x40"), "not valid Avro"),
    "large": (GOOD + bytes(MAX_MESSAGE_BYTES), "message too large"),
    "negative": (altered(duration_ns=-1), "value out of range"),
    "vast": (altered(heap_after_bytes=MAX_VALUE + 1), "value out of range"),
    "uptime": (altered(clock="uptime"), "event without wall time"),
    "timeless": (altered(time=None), "event without wall time"),
    "position": (altered(position=2), "event outside its stretch"),
    "backward": (envelope([Batch(PROCESS, 1, 5, 2, [])]), "empty or backward stretch"),
    "cause": (altered(cause="x" * (MAX_LABEL_BYTES + 1)), "label too long"),
    "service": (altered(PROCESS._replace(service="é" * MAX_LABEL_BYTES)), "label too long"),
    "labels": (altered(PROCESS._replace(labels={str(n): "" for n in range(99)})), "too many labels"),
    "repeated key": (GOOD.replace(b"\x04ab", b"\x04aa"), "label given twice"),
}


@pytest.mark.parametrize("case", BAD_MESSAGES)
def test_a_bad_message_is_named_and_its_neighbours_are_kept(case):
    message, reason = BAD_MESSAGES[case]
    outcomes = list(DECODER.decode([GOOD, GOOD, message, GOOD]))
    assert [outcome[:2] for outcome in outcomes if isinstance(outcome, Rejected)] == [(2, reason)]
    kept = [index for outcome in outcomes if isinstance(outcome, Decoded) for index in outcome.message]
    assert sorted(kept) == [0, 1, 3]


@given(st.randoms(use_true_random=True))
def test_whatever_survives_damage_can_be_stored(chance):
    messages = [bytearray(envelope([batch])) for batch in random_batches(chance, NOW_NS, 1, 12)]
    for message in messages[1:]:
        message[chance.randrange(10, len(message))] = chance.randrange(256)
    parts = windowed(list(map(bytes, messages)))
    history = History()
    history.store([parts])
    assert history.query("SELECT count(*) AS stored FROM windows") == [{"stored": parts.rows.num_rows}]
    assert parts.rows.num_rows


def test_a_large_commit_is_cut_into_messages_that_join_up_again():
    batches = random_batches(random.Random(1), NOW_NS, processes=400)
    parts = windowed([envelope([batch]) for batch in batches])
    schema = message_schema("Windows")
    header = single_object_header(schema)
    messages = WindowEncoder(header).encode(parts, lineage=3, first_number=10, offset=99, until_ns=NOW_NS)
    assert len(messages) > 2
    assert max(map(len, messages)) <= MAX_MESSAGE_BYTES
    commit = list(map(WindowDecoder(lambda _: {header: schema}).decode, messages))
    assert [message.heading.number for message in commit] == list(range(10, 10 + len(messages)))
    assert joined(commit) == parts
