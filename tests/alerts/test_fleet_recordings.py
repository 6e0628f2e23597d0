"""The rules that need a container or several processes, on recordings of real JVMs."""

import pytest

from heapwatch.analysis import history_of
from heapwatch_alerts.replay import moments, replay
from heapwatch_alerts.review import review_runs
from heapwatch_alerts.rulebook import Rulebook
from heapwatch_core.clock import MINUTE_NS
from heapwatch_producers.reading.files import read_paths
from tests.support.processes import REPOSITORY
from tests.workloads.jvm.record_container import LIMIT_BYTES, recorded

RECORDINGS = REPOSITORY / "tests/recordings"
PEERS = [f"peer{number}" for number in range(1, 6)]
ODD_ONES = pytest.mark.parametrize(
    ("collector", "odd", "measure"),
    [("g1", "hungry", "allocated_bytes_per_second"), ("zgc", "heavy", "floor_bytes")],
)


def alerts_in_container(name):
    query, rulebook = history_of([recorded(RECORDINGS / f"container/{name}.jsonl.xz")]).query, Rulebook()
    alerts = replay(query, rulebook, list(rulebook.rules), moments(query, None, None))
    return {alert.rule: alert for alert in alerts if alert.severity != "info"}


@pytest.mark.parametrize(
    ("name", "where", "advice"), [("buffers", "off-heap", "outside the heap"), ("heap", "heap", "Lower its")]
)
def test_a_kill_for_memory_is_foretold_and_placed(name, where, advice):
    alerts = alerts_in_container(name)
    assert alerts.keys() == {"MemoryLimitNear", "OutOfMemory"}
    near, death = alerts["MemoryLimitNear"], alerts["OutOfMemory"]
    assert near.findings[0].evidence.items() >= {"where": where, "limit_bytes": LIMIT_BYTES}.items()
    assert death.since_ns - near.since_ns > MINUTE_NS
    assert advice in death.findings[0].advice


@pytest.mark.parametrize("name", ["level", "killed"])
def test_a_well_filled_container_or_another_kill_raises_nothing(name):
    assert alerts_in_container(name) == {}


def raised_in_service(collector, versions):
    """Warnings by run, for the runs in `versions` as one service."""

    def batches():
        for number, (run, version) in enumerate(versions.items(), 1):
            path = RECORDINGS / f"fleet/{run}-{collector}.plain.log.xz"
            for batch in read_paths([path], lambda note: None, lambda size_bytes: None):
                yield batch._replace(
                    process=batch.process._replace(id=number, service="shop", version=version)
                )

    return {
        (list(versions)[number - 1], finding.rule, finding.evidence.get("measure"))
        for number, review in review_runs(history_of(batches()).query).items()
        for finding in review.findings
        if finding.severity != "info"
    }


@ODD_ONES
def test_an_outlier_among_peers_with_unequal_traffic(collector, odd, measure):
    peers = dict.fromkeys(PEERS, "1")
    assert raised_in_service(collector, peers) == set()
    assert raised_in_service(collector, peers | {odd: "1"}) == {(odd, "FleetOutlier", measure)}


@ODD_ONES
def test_a_worse_release_and_a_like_one(collector, odd, measure):
    old = dict.fromkeys(PEERS[:4], "1")
    assert raised_in_service(collector, old | {PEERS[4]: "2"}) == set()
    assert raised_in_service(collector, old | {odd: "2"}) == {(odd, "ReleaseRegression", measure)}
