"""Sound input of every kind, for the fuzzer to damage."""

import random
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from heapwatch.demo.tapes import RECORDINGS
from heapwatch_core.clock import SECOND_NS
from heapwatch_producers.reading.unpacking import pieces
from heapwatch_schemas.catalog import message_schema
from heapwatch_schemas.framing import single_object_header
from heapwatch_streams.marks import Marks
from heapwatch_streams.tables import batch_tables
from heapwatch_streams.window_messages import WindowEncoder
from heapwatch_streams.windows import OpenWindows
from tests.producers.jvm.hsperfdata.test_counters import DATA as COUNTERS
from tests.producers.reading.test_ordinary_files import PACKED, SAVED, WRAPPED
from tests.support.envelopes import envelope
from tests.support.processes import REPOSITORY
from tests.support.reference import random_batches
from tests.workloads.art import logcat, traces

RECORDED = Path(__file__).with_name("samples")
NOW_NS = 1_800_000_000 * SECOND_NS
_TEXT_BYTES = 16_000
# These make sense only whole.
_BINARY_BYTES = 400_000

_SETTINGS = b"""# A comment
kafka = "one:9092,two:9092"
kafka_sasl = "PLAIN"
listen = "127.0.0.1:8470"
window-seconds = 10
discover = false
watch = ["/var/log/{service.name}/*.log", '~/gc.log']
data_dir = "~/heapwatch"
log_time_zone = "Europe/Paris"
log_level = "info"
external_url = "https://gc.example"
pod_labels = '["app"]'
[labels]
service.version = 2
"""


def beginning(path):
    with path.open("rb") as file:
        content = next(pieces(file), b"")
    return content[: _BINARY_BYTES if b"\0" in content[:200] else _TEXT_BYTES]


@cache
def files():
    paths = [
        *RECORDED.iterdir(),
        *(REPOSITORY / "tests/producers/jvm").rglob("*.xz"),
        *(REPOSITORY / "tests/recordings/service").glob("oom-*"),
        *(RECORDINGS / f"{name}.xz" for name in ("ghc-leak", "ghc-sparks", "beam-fragment")),
    ]
    collections = list(logcat.collections(datetime(2026, 1, 1, tzinfo=UTC), 20))
    records = traces.random_records(100, methods=10, threads=2)
    return [
        *map(beginning, sorted(paths)),
        *(logcat.logcat(collections, layout).encode() for layout in ("threadtime", "epoch")),
        *(traces.trace(records, streaming=is_streamed) for is_streamed in (False, True)),
        *(text.encode() for text, _ in WRAPPED.values()),
        SAVED["utf-16"],
        COUNTERS,
    ]


def archives():
    return [SAVED[form] for form in PACKED]


def settings():
    return [_SETTINGS]


def rules():
    page = (REPOSITORY / "docs/alerts.md").read_bytes()
    return [page.partition(b"```toml\n")[2].partition(b"```")[0]]


def envelopes():
    return [envelope([batch]) for batch in _batches()]


def windows():
    opened = OpenWindows(SECOND_NS, Marks())
    batches = _batches()[:2]
    tables = batch_tables(batches)
    opened.add(tables, tables.after * 0 + NOW_NS)
    encoder = WindowEncoder(single_object_header(message_schema("Windows")))
    return encoder.encode(opened.close(), lineage=1, first_number=1, offset=1, until_ns=NOW_NS)


def _batches():
    return list(random_batches(random.Random(1), NOW_NS, 1, 12))
