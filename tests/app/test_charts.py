"""What each chart draws, from events whose answer is plain."""

import pytest

from heapwatch_schemas.events import (
    AllocStat,
    CarrierStat,
    GenerationStat,
    HeapCensus,
    HeapFloor,
    MemoryStat,
    MethodStat,
    MethodTrace,
    SparkStat,
    TenuringDistribution,
)
from tests.app.stations import Api, at, process

MIB = 2**20


def charts_of(events, runtime="jvm"):
    return Api((process(1, runtime=runtime), events)).charts(1)


def values(chart):
    return {series["name"]: series["y"] for series in chart["series"]}


def test_a_rising_floor_is_forecast_up_to_its_limit():
    floors = [
        HeapFloor(*at(second), (100 + second) * MIB, 1000 * MIB, "live") for second in range(0, 801, 10)
    ]
    heap = charts_of(floors)["heap"]
    assert heap["limits"] == {"Maximum heap": 1000 * MIB}
    forecast = heap["series"][-1]
    assert (forecast["name"], forecast["y"]) == ("Forecast", pytest.approx([900 * MIB, 1000 * MIB], rel=0.02))
    assert (forecast["x"][1] - at(0)[0]) / 1e9 == pytest.approx(900, abs=20)


def test_resident_memory_stands_against_its_containers_limit():
    chart = charts_of([MemoryStat(*at(second), second, 2 * second, MIB) for second in (10, 20)])["resident"]
    assert values(chart) == {"Process": [10, 20], "Its container": [20, 40]}
    assert chart["limits"] == {"Container limit": MIB}


@pytest.mark.parametrize(("other", "drawn"), [("old", ["old"]), ("metaspace", ["heap", "metaspace"])])
def test_the_whole_heap_is_drawn_only_where_its_generations_are_not(other, drawn):
    stats = [
        GenerationStat(*at(second), second, name, MIB) for second in (10, 20) for name in ("heap", other)
    ]
    assert list(values(charts_of(stats)["generations"])) == drawn


def test_an_upper_bound_is_not_called_a_floor():
    bounds = [HeapFloor(*at(second), second * MIB, None, "upper_bound") for second in range(10, 800, 10)]
    assert list(values(charts_of(bounds)["heap"])) == ["Floor, at most"]


def test_a_silence_is_a_gap():
    readings = [MemoryStat(*at(second), 5) for second in (0, 10, 20, 600, 610)]
    assert values(charts_of(readings)["resident"]) == {"Process": [5, 5, 5, None, 5, 5]}


def test_a_rate_is_over_the_time_since_the_last_report():
    reports = [AllocStat(*at(second), 600) for second in (0, 60, 90)]
    assert values(charts_of(reports)["allocation"]) == {"Allocated": [10, 20]}


def test_survival_counts_only_paired_ages():
    tables = [
        TenuringDistribution(*at(second), second, age, size, previous)
        for second, age, size, previous in [
            (1, 1, 800, None),
            (1, 2, 7000, None),
            (2, 1, 600, None),
            (2, 2, 400, 800),
            (2, 3, 700, 7000),
        ]
    ]
    charts = charts_of(tables)
    assert values(charts["survival"]) == {"Still alive": [1, 0.5, 0.05]}
    ages = values(charts["ages"])
    assert [ages[f"age {age}"] for age in (1, 2, 3, 4)] == [[700], [3700], [350], [None]]


def test_a_later_census_replaces_the_whole_of_an_earlier_one():
    samples = [(1, {"gone": 9, "kept": 1}), (2, {"kept": 2}), (11, {"kept": 3, "new": 1})]
    events = [HeapCensus(*at(second), second, *band) for second, bands in samples for band in bands.items()]
    assert values(charts_of(events, "ghc")["census"]) == {"kept": [2, 3], "new": [0, 1]}


def test_one_summary_of_sparks_is_drawn_as_bars():
    sparks = charts_of([SparkStat(*at(1), created=9, converted=2, fizzled=7)], "ghc")["sparks"]
    assert (sparks["kind"], sparks["series"][0]["y"]) == ("categories", [2, 7])


def test_carriers_add_up_over_instances_and_kinds():
    rows = [(0, "mbcs", 100, 10), (1, "mbcs", 100, 20), (1, "mbcs_pool", 300, 30)]
    events = [
        CarrierStat(*at(1), 1, "binary_alloc", number, kind, 1, held, 1, used)
        for number, kind, held, used in rows
    ]
    assert values(charts_of(events, "beam")["carriers"]) == {"Used": [60], "Unused": [440]}


def test_traced_carriers_stand_as_each_instance_was_last_seen():
    events = [
        CarrierStat(*at(second), 0, "ets_alloc", number, "mbcs", 1, held, 1, 10, lone_instance=number)
        for second, number, held in [(1, 0, 100), (11, 1, 200), (21, 0, 50)]
    ]
    assert values(charts_of(events, "beam")["unused"]) == {"ets_alloc": [90, 280, 230]}


def test_methods_are_ranked_by_their_own_time_and_an_overflow_is_said():
    events = [
        MethodStat(*at(1), 1, "outer", exclusive_ns=10, inclusive_ns=100, calls=1),
        MethodStat(*at(1), 1, "inner", exclusive_ns=90, inclusive_ns=90, calls=5),
        MethodTrace(*at(1), "wall", True, 12, 100, 2500),
    ]
    methods = charts_of(events, "art")["methods"]
    assert methods["series"][0]["x"] == ["inner", "outer"]
    assert list(values(methods).values()) == [[90, 10], [0, 90]]
    assert "overflowed" in methods["note"]
    assert "2.5 µs" in methods["note"]
