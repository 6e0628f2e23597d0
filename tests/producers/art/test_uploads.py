"""Generated method traces that reach the drop folder slowly, or never whole."""

import pytest

from tests.support.collecting import Collecting
from tests.workloads.art.traces import random_records, trace


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("is_resumed", [True, False])
def test_an_upload_that_stalls(tmp_path, streaming, is_resumed):
    content = trace(random_records(1000, methods=5), streaming=streaming)
    path = tmp_path / "drop/com.example.generated/1.0/pixel/start.trace"
    path.parent.mkdir(parents=True)
    path.write_bytes(content[:10_000])
    collecting = Collecting(tmp_path / "state", drop_folder=tmp_path / "drop")
    for seconds in (0, 10, 10):
        collecting.collect(seconds)
    if is_resumed:
        with path.open("ab") as upload:
            upload.write(content[10_000:])
    for seconds in (10, 10, 3600, 10, 10):
        collecting.collect(seconds)
    collecting.collector.close()

    calls = sum(stat.calls for stat in collecting.events("MethodStat"))
    skips = [skip.reason for skip in collecting.events("Skipped")]
    assert (
        (calls == 1000 and not skips)
        if is_resumed
        else (300 < calls < 1000 and skips == ["method trace cut short"])
    )
