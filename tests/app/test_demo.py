"""The demo's replay, and its distance from what is real."""

import lzma
import socket
from collections import Counter

import pytest

from heapwatch.demo.fleet import MEMBERS, DemoFleet
from heapwatch.demo.tapes import RECORDINGS, RUN_NS
from heapwatch_core.clock import SECOND_NS
from heapwatch_schemas.events import ProcessExit
from tests.app.stations import START_NS, pause, process, stored
from tests.support.processes import eventually, heapwatch


def replayed(*seconds):
    fleet = DemoFleet(START_NS)
    batches = [batch for second in seconds for batch in fleet.poll(START_NS + second * SECOND_NS)]
    assert all(batch.after < event.position <= batch.through for batch in batches for event in batch.events)
    return Counter((batch.process.id, event) for batch in batches for event in batch.events)


def test_the_replay_goes_on_for_ever_whatever_the_polling():
    run_seconds = RUN_NS // SECOND_NS
    events = replayed(0, 700, run_seconds + 1)
    assert events == replayed(*range(0, run_seconds, 97), run_seconds + 1)
    assert sum(isinstance(event, ProcessExit) for _, event in events) == len(MEMBERS)
    assert len({process_id for process_id, _ in events}) == 2 * len(MEMBERS)


def test_the_recordings_are_small_and_name_no_folder():
    assert sum(path.stat().st_size for path in RECORDINGS.iterdir()) < 1 << 20
    for path in RECORDINGS.iterdir():
        assert not any(
            folder in lzma.decompress(path.read_bytes()) for folder in (b"/home/", b"/tmp/", b"/root")
        )


def test_the_demo_leaves_the_configured_history_and_feeds_alone(processes, tmp_path):
    real = stored(tmp_path / "real", (process(1), [pause(1, 5)]))
    before = {path.name: path.read_bytes() for path in real.iterdir()}
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as feed:
        address = f"127.0.0.1:{feed.getsockname()[1]}"
        feeds = {"HEAPWATCH_REDIS": f"redis://{address}", "HEAPWATCH_OTLP_ENDPOINT": f"http://{address}"}
        up = processes.role(
            "up", "--demo", HEAPWATCH_DATA_DIR=real, HEAPWATCH_DISCOVER=True, TMPDIR=scratch, **feeds
        )
        found = eventually(up.processes)
        assert len(found) == len(MEMBERS)
        assert {each["runtime"]: each["synthetic"] for each in found} == {
            "jvm": False,
            "ghc": False,
            "beam": False,
            "art": True,
        }
        pauses = sum(each["pauses"]["count"] for each in found)
        eventually(lambda: sum(each["pauses"]["count"] for each in up.processes()) > pauses)
        assert up.stop() == 0
        feed.setblocking(False)
        with pytest.raises(BlockingIOError):
            feed.accept()
    assert {path.name: path.read_bytes() for path in real.iterdir()} == before
    assert list(scratch.iterdir()) == []
    refused = heapwatch("up", "--demo", "--data-dir", real, "--listen", "127.0.0.1:0")
    assert (refused.returncode, "holds real history" in refused.stderr) == (1, True)


def test_a_kept_demo_resumes_without_repeats_and_takes_no_real_data(processes, tmp_path):
    seen, span = [], {}
    for _ in range(2):
        up = processes.role("up", "--demo", "--data-dir", tmp_path / "kept")
        now_ns = eventually(lambda up=up: up.get("/api/v1/overview"))["now_ns"]
        span = span or {"to": (now_ns // (600 * SECOND_NS) - 1) * 600 * SECOND_NS}
        seen.append({each["id"]: each["pauses"] for each in up.get("/api/v1/processes", **span)["processes"]})
        assert up.stop() == 0
    assert seen[0] == seen[1] != {}
    refused = heapwatch("up", "--no-discover", "--data-dir", tmp_path / "kept", "--listen", "127.0.0.1:0")
    assert (refused.returncode, "holds the demo's history" in refused.stderr) == (1, True)
