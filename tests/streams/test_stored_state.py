"""What a worker of the first release left in Redis: one closed window, unpublished, and one still open."""

import base64
import json
from pathlib import Path

import pytest

from heapwatch_core.clock import SECOND_NS
from heapwatch_core.errors import HeapwatchError
from heapwatch_schemas.framing import single_object_header
from heapwatch_streams.fold import fold
from heapwatch_streams.redis_state import RedisState
from heapwatch_streams.window_messages import WindowDecoder, joined
from tests.support.processes import REPOSITORY
from tests.support.samples import named_rows

SAMPLE = json.loads((Path(__file__).parent / "redis-state-1.json").read_text())
WINDOWS_1 = json.loads((REPOSITORY / "schemas/heapwatch_schemas/released/Windows-1.avsc").read_text())


def restored(fleet, **head):
    redis, prefix = fleet.redis(decode=False), fleet.values["redis_prefix"]
    redis.set(f"{prefix}:partition:0:head", json.dumps(json.loads(SAMPLE["head"]) | head))
    redis.rpush(f"{prefix}:partition:0:held", *map(base64.b64decode, SAMPLE["held"]))
    redis.hset(f"{prefix}:partition:0:marks:20717", mapping=SAMPLE["marks:20717"])
    return RedisState(redis, prefix, 0)


def figures(parts):
    [row] = named_rows(parts).to_pylist()
    return parts.processes["service"].to_pylist(), row["metric"], row["count"], row["sum"]


def test_the_stored_sample_of_format_1_is_read(fleet):
    state = restored(fleet)
    samples, processes, [message] = state.claim()
    assert (state.head.offset, state.head.last_number) == (1, 1)
    assert state.load_marks([11, 12]) == {11: [0, 30]}
    closed = joined([WindowDecoder(lambda _: {single_object_header(WINDOWS_1): WINDOWS_1}).decode(message)])
    assert figures(closed) == (["shop"], "GcPause.duration_ns", 1, 1500)
    assert figures(fold(samples, processes, 10 * SECOND_NS)) == (["shop"], "GcPause.duration_ns", 2, 6500)


def test_state_from_a_newer_release_is_refused(fleet):
    with pytest.raises(HeapwatchError, match="newer heapwatch"):
        restored(fleet, format=2, more="x").claim()
