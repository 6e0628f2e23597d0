"""The API's figures, against sums done here on the events that went in."""

from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heapwatch.web.parameters import parse_time_ns
from heapwatch_schemas.envelope import BIASED_LABEL, PIPELINE, SYNTHETIC_LABEL
from heapwatch_schemas.events import (
    AllocStat,
    GcTotals,
    HeapFloor,
    MemoryStat,
    ProcessExit,
    Skipped,
    SourceStatus,
)
from tests.app.stations import AWKWARD, START_NS, Api, at, pause, process

MIB = 2**20


def steady(duration_ms, allocated_bytes=MIB):
    """A pause every second for 100 s, after a first report at second 0."""
    seconds = range(1, 101)
    return [
        MemoryStat(*at(0), MIB),
        *(pause(second, duration_ms) for second in seconds),
        *(AllocStat(*at(second), allocated_bytes) for second in seconds),
    ]


@pytest.fixture(scope="module")
def api():
    return Api(
        (process(1), [*steady(10), HeapFloor(*at(90), 30 * MIB, 100 * MIB, "live")]),
        (process(2), steady(10)),
        (process(3, host="two"), steady(10)),
        (process(4, version="2", host="two"), [*steady(50, 3 * MIB)[1:], MemoryStat(*at(0.5), MIB)]),
        (process(5, "quiet", "beam"), [MemoryStat(*at(0), MIB), MemoryStat(*at(100), MIB)]),
        (process(6, AWKWARD, "art", **{BIASED_LABEL: "true", SYNTHETIC_LABEL: "true"}), steady(1)),
        (process(7, "ahead"), [pause(5, 1), pause(86_400, 900)]),
        (process(8, "totals"), [MemoryStat(*at(0), MIB), GcTotals(*at(100), "young", True, 7, 2 * 10**9)]),
        (PIPELINE, [Skipped(*at(1), "messages lost to retention", 12)]),
    )


def named(api, **parameters):
    return {service["name"]: service for service in api.get("services", **parameters)["services"]}


def by_number(answer):
    return {int(each["id"], 16): each for each in answer["processes"]}


def test_a_process_has_exact_totals_and_rates(api):
    found = by_number(api.get("processes"))
    assert sorted(found) == [1, 2, 3, 4, 5, 6, 7, 8]
    assert found[1]["pauses"] == {"count": 100, "total_ns": 10**9} | dict.fromkeys(
        ["max_ns", "p50_ns", "p99_ns"], 10**7
    )
    assert found[1]["counters"] == {"AllocStat.allocated_bytes": 100 * MIB}
    assert (found[1]["stopped_share"], found[1]["allocation_bytes_per_second"]) == (0.01, MIB)
    assert found[1]["floor"] == {"size_bytes": 30 * MIB, "max_heap_bytes": 100 * MIB, "basis": "live"}


def test_what_was_not_reported_is_null(api):
    for quiet in (by_number(api.get("processes"))[5], named(api)["quiet"]):
        assert [quiet[key] for key in ("stopped_share", "allocation_bytes_per_second", "floor")] == [None] * 3
        assert quiet["pauses"]["p99_ns"] is None
    assert set(named(api)["quiet"]["pause_trend_ns"]) == {None}


def test_totals_give_a_share_but_no_percentile(api):
    totals = named(api)["totals"]
    assert (totals["stopped_share"], totals["pauses"]["max_ns"]) == (0.02, None)


def test_a_services_percentiles_come_from_all_its_pauses(api):
    services = named(api)
    assert next(iter(services)) == "shop"
    shop = services["shop"]
    assert (shop["processes"], shop["pauses"]["count"]) == (4, 400)
    assert shop["pauses"]["p50_ns"] == pytest.approx(10**7, rel=0.011)
    assert shop["pauses"]["p99_ns"] == pytest.approx(5 * 10**7, rel=0.011)
    assert shop["stopped_share"] == pytest.approx(8 / 399.5)


@pytest.mark.parametrize(
    ("filters", "counts"),
    [
        ({"host": "two"}, {"shop": 200}),
        ({"host": "two", "version": "2"}, {"shop": 100}),
        ({"version": "2"}, {"shop": 100}),
        ({"runtime": "art"}, {AWKWARD: 100}),
        ({"search": "ONERROR"}, {AWKWARD: 100}),
        ({"search": "two"}, {"shop": 400}),
        ({"service": AWKWARD}, {AWKWARD: 100}),
        ({"host": "' OR true --"}, {}),
    ],
)
def test_filters(api, filters, counts):
    assert {name: each["pauses"]["count"] for name, each in named(api, **filters).items()} == counts


def test_a_range_counts_whole_windows_and_its_rates_agree(api):
    def iso(second, zone):
        return datetime.fromtimestamp(START_NS // 10**9 + second, zone).isoformat()

    for start, end in [(at(25)[0], at(45)[0]), (iso(25, UTC), iso(45, timezone(timedelta(hours=2))))]:
        first = by_number(api.get("processes", **{"from": start, "to": end}))[1]
        assert (first["pauses"]["count"], first["stopped_share"]) == (30, 0.01)
    assert api.get("processes", to="now-1d") == {"processes": [], "total": 0, "next_offset": None}


def test_an_old_log_is_judged_on_its_own_time_and_not_until_it_was_read():
    floors = [HeapFloor(*at(second), (10 + second) * MIB, 120 * MIB, "live") for second in range(1, 101)]
    read_later = SourceStatus(*at(800), "old.log", "unified GC log", "ended", 0)
    api = Api((process(1), [*steady(10), *floors, read_later]))
    for figures in (api.get("processes")["processes"][0], named(api)["shop"]):
        assert (figures["stopped_share"], figures["allocation_bytes_per_second"]) == (0.01, MIB)
    assert "HeapLeak" in {finding["rule"] for finding in api.get(f"processes/{1:016x}/review")["findings"]}
    assert api.get(f"processes/{1:016x}/review", **{"from": at(200)[0]})["findings"] == []


def test_pages_follow_on(api):
    ids, offset = [], 0
    while offset is not None:
        page = api.get("processes", limit=3, offset=offset)
        ids += [each["id"] for each in page["processes"]]
        offset = page["next_offset"]
    assert ids == [each["id"] for each in api.get("processes")["processes"]]
    assert page["total"] == len(ids) == 8


def test_outliers_and_versions(api):
    peers = api.get("service/processes", service="shop")["processes"]
    assert [set(peer["outliers"]) for peer in peers[1:]] == [set()] * 3
    assert peers[0]["outliers"] == pytest.approx(
        {"pause_p99_ns": 5, "stopped_share": 5, "allocation_bytes_per_second": 3}, rel=0.01
    )
    detail = api.get("service", service="shop")
    assert [version["figures"]["name"] for version in detail["versions"]] == ["2", "1"]
    assert detail["versions"][0]["ratios"]["pause_max_ns"] == 5
    rows = {row["name"]: sum(filter(None, row["y"])) for row in detail["charts"][0]["series"]}
    assert rows == {"≤ 17 ms": 300, "≤ 34 ms": 0, "≤ 67 ms": 100}


def test_caveats_are_flagged(api):
    found = by_number(api.get("processes"))
    flags = {
        number: [key for key in ("biased", "synthetic", "future_dated") if each[key]]
        for number, each in found.items()
    }
    assert {number: set_flags for number, set_flags in flags.items() if set_flags} == {
        6: ["biased", "synthetic"],
        7: ["future_dated"],
    }
    assert named(api)[AWKWARD]["biased"]
    assert (
        named(api)["ahead"]["pauses"]["max_ns"]
        == named(api, host="one")["ahead"]["pauses"]["max_ns"]
        == 10**6
    )


def test_losses_include_the_pipelines_own(api):
    own, ahead = api.get("sources")["losses"]
    assert (own["service"], own["reason"], own["records"]) == (None, "messages lost to retention", 12)
    assert (ahead["service"], "future" in ahead["reason"]) == ("ahead", True)


def test_a_source_is_shown_as_its_last_heartbeat_describes_it():
    beats = [
        SourceStatus(*at(1), "a.log", "jvm-unified", "failing", 900, "old advice"),
        SourceStatus(*at(2), "a.log", "jvm-unified", "following", 5),
        SourceStatus(*at(1), "b.log", "jvm-unified", "failing", 0, "no permission"),
    ]
    api = Api((process(1), beats), (process(2), [beats[1], ProcessExit(*at(3), "killed")]))
    assert [each["state"] for each in api.get("sources")["sources"]] == ["silent", "silent", "ended"]
    found = api.get("sources", to=at(30)[0])["sources"][:2]
    assert [(each["source"], each["state"], each["lag_bytes"], each["advice"]) for each in found] == [
        ("b.log", "failing", 0, "no permission"),
        ("a.log", "following", 5, None),
    ]


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("processes?from=yesterday", 422, "ISO 8601"),
        ("processes?from=1700000000", 422, "nanoseconds"),
        ("processes?from=now&to=now-1h", 422, "later"),
        ("processes?limit=0", 422, "limit"),
        ("processes/shop", 422, "process"),
        ("processes/00000000000000ff", 404, "no process"),
        ("processes/0000000000000000", 404, "no process"),
        ("service", 422, "name the service"),
    ],
)
def test_a_bad_request_gets_one_line(api, path, status, words):
    response = api.client.get(f"/api/v1/{path}")
    assert (response.status_code, words in response.json()["detail"]) == (status, True)


def test_every_route_is_typed_and_answers_on_an_empty_history():
    empty = Api()
    for path, methods in empty.client.get("/openapi.json").json()["paths"].items():
        if path.startswith("/api/") and "get" in methods:
            assert "$ref" in methods["get"]["responses"]["200"]["content"]["application/json"]["schema"]
            if "{" not in path:
                assert (
                    empty.get(path.removeprefix("/api/v1/"), service="none", host="none").get("total", 0) == 0
                )


def test_the_page_may_load_nothing_from_elsewhere(api):
    policy = api.client.get("/").headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe-inline" not in policy


@given(st.datetimes(datetime(1971, 1, 1), datetime(2100, 1, 1)), st.integers(-12, 14))
def test_an_iso_time_is_exact_even_with_its_plus_sign_unescaped(moment, hours):
    text = moment.replace(tzinfo=timezone(timedelta(hours=hours))).isoformat()
    expected_us = (moment - datetime(1970, 1, 1) - timedelta(hours=hours)) // timedelta(microseconds=1)
    assert parse_time_ns(text, 0) == parse_time_ns(text.replace("+", " "), 0) == expected_us * 1000
